"""Unpacks a backup. Each entry goes into a folder that an earlier entry made, so none can land outside."""

import gzip
import os
import shutil
import tarfile
import zlib
from pathlib import Path

from openspider.backups import layout
from security.errors import Refusal

CHUNK = 1024 * 1024


class Stream(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """`tarfile` reads a header's extension whole, however large it claims to be."""
        if size is None or not 0 <= size <= CHUNK:
            raise tarfile.ReadError("a header is too large")
        return super().read(size)


def unpack(file: Path, target: Path) -> None:
    try:
        with Stream(file) as stream, tarfile.TarFile(fileobj=stream) as archive:
            if (first := archive.next()) is None or first.name != layout.MANIFEST:
                raise Refusal(f"{file} is not an OpenSpider backup.")
            folders = {""}
            for entry in archive:
                if problem := _problem(entry, folders):
                    raise Refusal(f"{file} is not safe to restore: {entry.name[:80]!r} {problem}.")
                _write(archive, entry, target / entry.name)
                if entry.isdir():
                    folders.add(entry.name)
            while stream.read(CHUNK):  # The checksum is at the very end.
                pass
    except (
        *(tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, FileExistsError),
        *(ValueError, OverflowError, RecursionError),
    ):
        raise Refusal(f"{file} is damaged, or is not an OpenSpider backup.") from None
    if not (target / layout.END).is_file():
        raise Refusal(f"{file} is damaged: its end is missing.")


def _problem(entry: tarfile.TarInfo, folders: set[str]) -> str:
    parts = entry.name.split("/")
    if {"", ".", ".."} & set(parts) or "/".join(parts[:-1]) not in folders:
        return "is outside the folders that it holds"
    if len(parts) > layout.DEEPEST or len(os.fsencode(entry.name)) > layout.LONGEST:
        return "is nested too deep"
    if entry.issym():
        return "" if layout.is_sandboxed(entry.name) else "is a link outside a workspace"
    return "" if entry.isdir() or (entry.isreg() and not entry.issparse()) else "is neither a file nor a folder"


def _write(archive: tarfile.TarFile, entry: tarfile.TarInfo, path: Path) -> None:
    """Nothing here replaces what exists."""
    if entry.isdir():
        path.mkdir(0o700)
    elif entry.issym():
        path.symlink_to(entry.linkname)
    elif entry.size > CHUNK and entry.size > shutil.disk_usage(path.parent).free:
        raise Refusal(f"There is no room on this disk for {entry.name[:80]!r} ({entry.size:,} bytes).")
    elif content := archive.extractfile(entry):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file, CHUNK)
        path.chmod(0o600 | entry.mode & 0o100)
        os.utime(path, (entry.mtime, entry.mtime))
