"""An agent's allowed and denied paths, written as in a .gitignore file."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from security.errors import Refusal


@dataclass(frozen=True)
class Globs:
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.allow or self.deny)

    def permits(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        return not self.denies(path) and (not self.allow or _matches(self.allow, path))

    def denies(self, path: str) -> bool:
        return bool(self.deny) and _matches(self.deny, path)


ANYWHERE = Globs()


def is_valid(pattern: str) -> bool:
    try:
        _compiled((pattern,))
    except Refusal:
        return False
    return True


def _matches(patterns: tuple[str, ...], path: str) -> bool:
    """Whatever matches a folder matches all that is in it."""
    path = _folded(path).lstrip("/").replace("\n", "?")
    folders = [path[: end + 1] for end, character in enumerate(path) if character == "/"]
    return any(map(_compiled(patterns).match_file, (path, *folders)))


@lru_cache(128)
def _compiled(patterns: Iterable[str]) -> Any:
    from pathspec import PathSpec

    anchored = (pattern.replace("./", "/", pattern.startswith("./")).removeprefix("/workspace") for pattern in patterns)
    try:
        return PathSpec.from_lines("gitignore", map(_folded, anchored), backend="simple")
    except ValueError:
        raise Refusal("This agent has a path glob that is not valid, so it can use no files.") from None


def _folded(text: str) -> str:
    """Some file systems open one file by any of these spellings."""
    return unicodedata.normalize("NFC", text).lower()
