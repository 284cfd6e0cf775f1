"""What a sandbox holds and how much it may use, whichever back end builds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MIB = 1 << 20
OUTPUT_BYTES = MIB  # Kept of each stream.
SECONDS = 30
FILE_BYTES = 100 * MIB

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}

PROXY_SOCKET, FORWARDER, PROXY_PORT = "/run/proxy.sock", "/run/forwarder.py", 3128


@dataclass(frozen=True)
class Limits:
    memory: int = 1024 * MIB  # Of all its processes together.
    processes: int = 256  # Threads count.
    file_size: int = FILE_BYTES
    written: int = 2048 * MIB
    scratch: int = 256 * MIB  # Each of /tmp and /dev/shm.
    open_files: int = 1024


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str = ""  # By default the same path as on the host.
    writable: bool = False

    @property
    def inside(self) -> str:
        return self.target or str(self.source)


@dataclass(frozen=True)
class Box:
    """System programs, an empty /tmp and no network, plus what is named here."""

    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = "/tmp"
    limits: Limits | None = Limits()  # None for a program of ours that needs more, such as a browser.
    proxy: Path | None = None  # The Unix socket of the egress proxy, which is then the one way out.
    host_network: bool = False  # Only for a program of ours that is made to use the proxy in another way.
    nested: bool = False  # The program may make namespaces, as Chromium does for its own sandbox.

    @property
    def all_mounts(self) -> list[Mount]:
        if not self.proxy:
            return list(self.mounts)
        forwarder = Path(__file__).with_name("forwarder.py")
        return [*self.mounts, Mount(self.proxy, PROXY_SOCKET), Mount(forwarder, FORWARDER)]

    @property
    def environment(self) -> dict[str, str]:
        if not self.proxy:
            return {**ENVIRONMENT, **self.env}
        names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
        proxies = dict.fromkeys(names, f"http://127.0.0.1:{PROXY_PORT}")
        return {**ENVIRONMENT, **proxies, "NODE_USE_ENV_PROXY": "1", **self.env}

    def launch(self, argv: Sequence[str]) -> list[str]:
        """The command line that runs `argv` inside."""
        if not self.proxy:
            return list(argv)
        return ["python3", "-I", "-S", FORWARDER, PROXY_SOCKET, str(PROXY_PORT), *argv]
