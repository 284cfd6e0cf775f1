"""Reads, lists and searches files. None of it takes the workspace's lock."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from security.errors import Refusal
from security.sandbox.box import MIB
from security.workspace.globs import Globs
from security.workspace.paths import Place, open_regular, printable
from security.workspace.space import DEEPEST

READ_BYTES = MIB
SEARCHED_BYTES = 16 * MIB
SEARCH_SECONDS = 20
MOST_MATCHES = 200
SKIPPED = frozenset({".git", "node_modules", "__pycache__", ".venv"})  # Unless a search starts in one.


@dataclass(frozen=True)
class Item:
    name: str
    kind: str  # file, folder or link
    size: int


def text(place: Place) -> str:
    with place.open() as file:
        data = file.read(READ_BYTES + 1)
    if b"\0" in data[:8192]:
        raise Refusal("That file is not UTF-8 text; a command or a script can read it.")
    more = f"\n[Only the first {READ_BYTES // MIB} MiB is shown.]" if len(data) > READ_BYTES else ""
    return data[:READ_BYTES].decode("utf-8-sig", errors="replace") + more


def items(place: Place, globs: Globs) -> list[Item]:
    """What an agent may see of one folder, by name."""
    found = []
    with place.folder() as folder:
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    if not globs.denies(f"{place / entry.name}/"):
                        found.append(Item(entry.name, "folder", 0))
                elif not globs or globs.permits(str(place / entry.name)):
                    size = entry.stat(follow_symlinks=False).st_size
                    found.append(Item(entry.name, "link" if entry.is_symlink() else "file", size))
    return sorted(found, key=lambda item: item.name)


def compiled(pattern: str, regex: bool) -> Any:
    """RE2 takes linear time whatever the pattern. Case counts only in a pattern that has a capital."""
    import re2

    options = re2.Options()
    options.literal, options.never_nl, options.log_errors = not regex, True, False
    options.case_sensitive = pattern != pattern.lower()
    try:
        return re2.compile((f"(?m){pattern}" if regex else pattern).encode(), options)
    except re2.error:
        raise Refusal(
            "That is not a regular expression that RE2 accepts (no look-around, no back-references)."
        ) from None


def search(place: Place, pattern: Any, globs: Globs) -> tuple[list[tuple[str, str]], list[str]]:
    """Each match as its file and a line to show, and notes on what was not searched."""
    found: list[tuple[str, str]] = []
    large, deadline = 0, time.monotonic() + SEARCH_SECONDS
    for path, data in _contents(place, globs):
        if time.monotonic() > deadline:
            return found, [f"Stopped after {SEARCH_SECONDS} seconds; search a smaller folder."]
        if pattern.search(os.fsencode(path.rpartition("/")[2])):
            found.append((path, printable(path)))
        if len(data) > SEARCHED_BYTES:
            large += 1
        elif b"\0" not in data[:8192]:
            for number, line in _lines(pattern, data):
                found.append((path, f"{printable(path)}:{number}: {line}"))
                if len(found) > MOST_MATCHES:
                    break
        if len(found) > MOST_MATCHES:
            return found[:MOST_MATCHES], [f"Only the first {MOST_MATCHES} matches are shown."]
    return found, [f"Files over {SEARCHED_BYTES // MIB} MiB were not searched ({large})."] if large else []


def _lines(pattern: Any, data: bytes) -> Iterator[tuple[int, str]]:
    data = data.replace(b"\r\n", b"\n")
    number, position = 1, 0
    while position < len(data) and (match := pattern.search(data, position)):
        at = match.start()
        number += data.count(b"\n", position, at)
        start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
        end = len(data) if end < 0 else end
        yield number, data[max(start, at - 100) : min(end, at + 200)].decode(errors="replace").strip()
        number, position = number + 1, end + 1


def _contents(place: Place, globs: Globs) -> Iterator[tuple[str, bytes]]:
    try:
        listed = items(place, globs)
    except NotADirectoryError:
        if not globs.permits(str(place)):
            raise
        with place.open() as file:
            yield str(place), file.read(SEARCHED_BYTES + 1)
        return
    with place.folder() as folder:
        for item in listed:
            with suppress(OSError):  # Gone since it was listed, or not ours to read.
                if item.kind == "file":
                    with open_regular(item.name, folder) as file:
                        yield str(place / item.name), file.read(min(item.size, SEARCHED_BYTES) + 1)
                elif item.kind == "folder" and item.name not in SKIPPED and len(place.parts) < DEEPEST:
                    yield from _contents(place / item.name, globs)
