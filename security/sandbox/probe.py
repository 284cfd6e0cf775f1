"""Finds out, by trying, whether a sandbox works here, and if not, what would fix it."""

import sys
from functools import cache
from pathlib import Path

from security.errors import Unavailable
from security.sandbox import bubblewrap, container, process
from security.sandbox.box import Box

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
USE_CONTAINER = "set each agent's sandbox to container"


def problem(backend: str = "bubblewrap") -> str | None:
    """None if it works. The first call for a back end blocks while it tries; the answer holds until a restart."""
    return _container() if backend == "container" else _bubblewrap()


def require(backend: str = "bubblewrap") -> None:
    if found := problem(backend):
        raise Unavailable(found)


@cache
def _bubblewrap() -> str | None:
    if sys.platform != "linux":
        return f"Commands are off, since bubblewrap needs Linux: install Podman or Docker, and {USE_CONTAINER}."
    if not bubblewrap.program():
        return "Commands are off, since bubblewrap is missing: run `sudo apt install bubblewrap` (or dnf), and restart."
    code, said = process.call(bubblewrap.command(Box(), ["true"]))
    return diagnose(said, APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1") if code else None


def diagnose(said: str, apparmor: bool) -> str:
    if "Unknown option" in said:
        return f"Commands are off, since bubblewrap is too old: install 0.8 or later, or {USE_CONTAINER}."
    if apparmor:
        profile = f"profile bwrap {bubblewrap.program()} flags=(unconfined) {{ userns, }}"
        return (
            f"Commands are off, since AppArmor blocks bubblewrap: run `echo 'abi <abi/4.0>, {profile}' | "
            "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`, and restart."
        )
    return (
        f"Commands are off, since bubblewrap cannot start ({_last_line(said)}): allow user namespaces with "
        "`sudo sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1` (under Docker, with "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined`), and restart."
    )


@cache
def _container() -> str | None:
    if not (engine := container.engine()):
        return "Commands are off for agents set to a container: install Podman or Docker, and restart."
    code, said = process.call([engine, "ps", "--quiet"], container.client_environment(), seconds=10)
    if code:
        return (
            f"Commands are off for agents set to a container, since `{engine} ps` fails ({_last_line(said)}): "
            "start the engine (`podman machine start`, or Docker's service), and restart."
        )
    caps = _last_line(process.call(container.caps_query(engine), container.client_environment(), seconds=10)[1])
    if "memory" not in caps or "pids" not in caps:
        return (
            f"Commands are off for agents set to a container, since {engine} cannot cap memory and processes for this "
            "user: use bubblewrap, or cgroups v2 with those controllers delegated, and restart."
        )
    return None


def _last_line(said: str) -> str:
    return said.rpartition("\n")[2][:200].rstrip(".")
