"""Runs a command on a registered host, over SSH."""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from security.errors import Forbidden, Unavailable, require_extra
from security.models.remote_hosts import RemoteHost
from security.sandbox.box import SECONDS
from security.sandbox.run import TOO_LONG, TOO_MUCH, Outcome, fill

CONNECT_SECONDS = 15
# OpenSSH passes no signal to root's commands, so these kill their own group when we hang up and their input ends.
ENDS_WITH_INPUT = 'exec 3<&0; (cat <&3; kill -s KILL -- -$$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


async def run(host: RemoteHost, argv: Sequence[str], seconds: float = SECONDS) -> Outcome:
    asyncssh = await asyncio.to_thread(require_extra, "asyncssh", "ssh")
    try:
        async with asyncssh.connect(
            host.address,
            host.port,
            username=host.username,
            known_hosts=([asyncssh.import_public_key(key) for key in host.host_key.splitlines()], [], []),
            client_keys=[asyncssh.import_private_key(host.private_key)],
            preferred_auth="publickey",
            connect_timeout=CONNECT_SECONDS,
            # Nothing of the server's own SSH set-up takes part.
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
        ) as connection:
            if host.username == "root":
                line = shlex.join(["exec", "sh", "-c", ENDS_WITH_INPUT, "sh", *argv])
                remote = await connection.create_process(line, encoding=None)
            else:
                remote = await connection.create_process(shlex.join(argv), stdin=asyncssh.DEVNULL, encoding=None)
            return await _finish(remote, seconds)
    except asyncssh.HostKeyNotVerifiable:
        raise Forbidden(f"{host} did not show its pinned host key, so nothing was run.") from None
    except asyncssh.PermissionDenied:
        raise Unavailable(
            f"{host} refused our key: an admin must add it to {host.username}'s authorized_keys."
        ) from None
    except (OSError, asyncssh.Error) as error:
        raise Unavailable(f"The connection to {host} failed ({str(error) or 'timed out'}).") from None


async def _finish(remote: Any, seconds: float) -> Outcome:
    out, err, stopped = bytearray(), bytearray(), ""
    readers = [asyncio.create_task(fill(*pair)) for pair in ((remote.stdout, out), (remote.stderr, err))]
    try:
        async with asyncio.timeout(seconds):
            for reader in asyncio.as_completed(readers):
                if not await reader:
                    stopped = TOO_MUCH
                    break
            else:
                await remote.wait_closed()
    except TimeoutError:
        stopped = TOO_LONG.format(seconds)
    finally:
        for task in readers:
            task.cancel()
        if remote.returncode is None:
            with suppress(OSError):
                remote.kill()
    if remote.returncode is None:
        stopped = f"{stopped or 'the connection ended'}; the host did not confirm that the command has ended"
    code = None if stopped else remote.returncode
    return Outcome(code, out.decode(errors="replace"), err.decode(errors="replace"), stopped)
