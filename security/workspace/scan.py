"""Lists what a workspace holds. Call it only under the workspace's lock, when no command can swap a folder."""

import os
import stat
from pathlib import Path

from security.workspace.space import DEEPEST, LONGEST
from security.workspace.watch import Watch

# Mode, size, inode and time of change, which unlike the time of modification cannot be set.
Signature = tuple[int, int, int, int]
EMPTY: Signature = (stat.S_IFDIR, 0, 0, 0)


def scan(root: Path, watch: Watch | None = None) -> dict[str, Signature]:
    """Every file and link, and each folder that is empty or too deep to enter: its name is text too."""
    found: dict[str, Signature] = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        folder = f"{root}/{prefix}"
        if prefix.count("/") >= DEEPEST or len(os.fsencode(prefix)) > LONGEST:
            # What is in there cannot be known, so it differs at every scan.
            found[prefix[:-1]] = (stat.S_IFDIR, 0, 0, int.from_bytes(os.urandom(7)))
            if watch:
                watch.distrust()
            continue
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # A command could hide its work that way.
            os.chmod(folder, 0o700)
        if watch:
            watch.add(folder)
        entries = list(os.scandir(folder))
        if prefix and not entries:
            found[prefix[:-1]] = EMPTY
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{prefix}{entry.name}/")
                continue
            status = entry.stat(follow_symlinks=False)
            if not status.st_mode & stat.S_IRUSR:
                os.chmod(entry.path, stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
                status = os.lstat(entry.path)
            found[prefix + entry.name] = (status.st_mode, status.st_size, status.st_ino, status.st_ctime_ns)
    return found
