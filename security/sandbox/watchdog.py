"""Caps what a bubblewrap sandbox uses as a whole.

The kernel's limits are per process, and it does not count the processes of a sandbox that root started.
"""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from security.sandbox.box import MIB, Limits

_thread = ThreadPoolExecutor(2, "watchdog")  # Its own, so that no slow search can hold it up.

_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_SHARE = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
_WRITTEN = re.compile(rb"^write_bytes:\s+(\d+)", re.MULTILINE)


async def first_excess(init: int, limits: Limits) -> str:
    """Wait until the sandbox whose first process is `init` passes a limit, and say which."""
    pause = 0.025
    while True:
        await asyncio.sleep(pause)
        if found := await asyncio.get_running_loop().run_in_executor(_thread, _excess, init, limits):
            return found
        pause = min(pause * 1.01, 0.5)  # A program that has behaved for minutes is a server, and is mostly idle.


def _excess(init: int, limits: Limits) -> str | None:
    own = f"/proc/{init}/root/proc"
    try:
        if os.path.samefile(own, "/proc"):  # Not yet inside.
            return None
        processes = [Path(own, name) for name in os.listdir(own) if name.isdigit()]
    except OSError:
        return None
    if len(processes) > limits.processes or _total(processes, "status", _THREADS) > limits.processes:
        return f"it started more than {limits.processes} processes"
    # The first count is quick, but counts a page once for each fork that shares it.
    kilobytes = limits.memory // 1024
    if _total(processes, "status", _MEMORY) > kilobytes and _shares(processes) > kilobytes:
        return f"it used more than {limits.memory // MIB} MiB of memory"
    if _total(processes, "io", _WRITTEN) > limits.written:
        return f"it wrote more than {limits.written // MIB} MiB"
    return None


def _shares(processes: list[Path]) -> int:
    """A process can hide its shares, and is then charged in full."""
    return sum(_total([each], "smaps_rollup", _SHARE) or _total([each], "status", _MEMORY) for each in processes)


def _total(processes: list[Path], file: str, numbers: re.Pattern[bytes]) -> int:
    total = 0
    for process in processes:
        with suppress(OSError):
            total += sum(map(int, numbers.findall((process / file).read_bytes())))
    return total
