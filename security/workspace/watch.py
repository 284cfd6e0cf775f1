"""Lets the kernel say that a folder has not changed, so that a command which wrote nothing costs no scan.

It is only ever a short cut: with no inotify, or too few watches, the folder counts as changed.
"""

import ctypes
import os
import sys
import weakref
from functools import cache
from typing import Any

# IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_MOVED_FROM and _TO, IN_CREATE, IN_DELETE, IN_DELETE_SELF, IN_MOVE_SELF
WRITES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
MOST_FOLDERS = 4096  # Watches are shared with the user's other programs.


@cache
def _libc() -> Any:
    return ctypes.CDLL(None)


class Watch:
    def __init__(self) -> None:
        self._events = _libc().inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._room = 0
        if self._events >= 0:
            weakref.finalize(self, os.close, self._events)

    def reset(self) -> None:
        """Forget what has happened. Each folder must then be added again, before it is read."""
        self._room = MOST_FOLDERS if self._events >= 0 else 0
        while self._room and self._read():
            pass

    def add(self, folder: str) -> None:
        watched = self._room and _libc().inotify_add_watch(self._events, os.fsencode(folder), WRITES) >= 0
        self._room = self._room - 1 if watched else 0

    def distrust(self) -> None:
        self._room = 0

    def quiet(self) -> bool:
        if self._room and self._read():
            self.distrust()
        return bool(self._room)

    def _read(self) -> bytes:
        try:
            return os.read(self._events, 65536)
        except BlockingIOError:
            return b""
