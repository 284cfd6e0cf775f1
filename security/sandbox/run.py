"""Runs a command to its end, and keeps what it printed."""

import asyncio
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from security.errors import Unavailable
from security.sandbox import container, probe, process
from security.sandbox.box import MIB, OUTPUT_BYTES, SECONDS, Box
from security.sandbox.uncancelled import to_the_end

TOO_LONG = "it ran for more than {:g} seconds"
TOO_MUCH = f"it printed more than {OUTPUT_BYTES // MIB} MiB"


@dataclass(frozen=True)
class Outcome:
    code: int | None  # None if we stopped it.
    stdout: str
    stderr: str
    stopped: str = ""  # Why.

    @property
    def report(self) -> str:
        """For a model. How it ended comes first, where paging cannot cut it off."""
        ending = f"Stopped because {self.stopped}." if self.stopped else f"Exit code {self.code}."
        if self.code == 128 + signal.SIGXFSZ:
            ending += " A file grew past the limit on size."
        elif self.code == -signal.SIGKILL:
            ending = "It was killed from outside."
        parts = [ending if self.code != 0 else "", self.stdout, self.stderr and f"stderr:\n{self.stderr}"]
        return "\n".join(filter(None, parts)) or "Done, with no output."


async def in_bubblewrap(box: Box, argv: Sequence[str], *, label: str, seconds: float = SECONDS) -> Outcome:
    probe.require("bubblewrap")
    async with process.sandboxed(box, argv, label=label, stdin=process.DEVNULL) as child:
        return await finish(child, seconds)


async def in_container(
    box: Box, argv: Sequence[str], *, label: str, name: str, image: str = "", seconds: float = SECONDS
) -> Outcome:
    engine, image, env = (
        container.engine() or "podman",
        image or container.DEFAULT_IMAGE,
        container.client_environment(),
    )
    line = container.command(engine, box, argv, image=image, name=name, seconds=seconds)
    outcome = None
    try:
        async with process.trusted(line, label=label, env=env, stdin=process.DEVNULL) as child:
            outcome = await finish(child, seconds)
    finally:
        if outcome is None or outcome.code is None or outcome.code < 0:  # The client was killed, not the container.
            await to_the_end(remove_container, name)
    if outcome.code == 125 and (await asyncio.to_thread(process.call, [engine, "image", "inspect", image], env))[0]:
        raise Unavailable(f"The sandbox's image is missing: an admin must run `{engine} pull {image}`.")
    return outcome


def remove_container(name: str) -> None:
    process.call(container.removal(container.engine() or "podman", name), container.client_environment())


async def finish(child: process.Child, seconds: float) -> Outcome:
    """Wait for a child whose output is piped, within the limits on time and output."""
    out, err = bytearray(), bytearray()

    async def drain(stream: Any, kept: bytearray) -> None:
        if not await fill(stream, kept):
            child.kill(TOO_MUCH)

    readers = [asyncio.create_task(drain(*pair)) for pair in ((child.process.stdout, out), (child.process.stderr, err))]
    try:
        await asyncio.wait([child.exited], timeout=seconds)
        child.kill("" if child.exited.done() else TOO_LONG.format(seconds))
        await asyncio.wait(readers, timeout=2)
    finally:
        for reader in readers:
            reader.cancel()
    code = None if child.stopped else child.process.returncode
    return Outcome(code, out.decode(errors="replace"), err.decode(errors="replace"), child.stopped)


async def fill(stream: Any, kept: bytearray) -> bool:
    """Read a stream into `kept`, and say whether it ended within the limit."""
    while data := await stream.read(65536):
        kept += data
        if len(kept) > OUTPUT_BYTES:
            del kept[OUTPUT_BYTES:]
            return False
    return True
