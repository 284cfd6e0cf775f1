"""Live events. They are hints for whoever is watching; nothing depends on one arriving."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
from django.conf import settings
from django.db import transaction

from security import loop

logger = logging.getLogger(__name__)

PROCESS = secrets.token_hex(8)
GROUP = "events"


@dataclass(frozen=True)
class Event:
    type: str
    data: Any
    person_id: int | None = None  # Whom it concerns. With none, it is for admins.
    run_id: int | None = None


Listener = Callable[[Event], None]
_listeners: dict[int | None, set[Listener]] = {}


def publish(type: str, data: Any, person_id: int | None = None, run_id: int | None = None) -> None:
    """Emit once the current transaction commits."""
    transaction.on_commit(lambda: emit(Event(type, data, person_id, run_id)))


def emit(event: Event) -> None:
    """Emit now, from any thread."""
    if settings.REDIS_URL:
        loop.spawn(_share(event))
    if None in _listeners or event.run_id in _listeners:
        loop.soon(_deliver, event)


@contextmanager
def listening(listener: Listener, run_id: int | None = None) -> Iterator[None]:
    """Enter on the loop. The listener is called there with every event, or with those of one run."""
    if settings.REDIS_URL:
        _receiver()
    _listeners.setdefault(run_id, set()).add(listener)
    try:
        yield
    finally:
        _listeners[run_id].discard(listener)
        if not _listeners[run_id]:
            del _listeners[run_id]


def _deliver(event: Event) -> None:
    for key in {None, event.run_id}:
        for listener in list(_listeners.get(key, ())):
            listener(event)


def _layer() -> Any:
    from channels.layers import get_channel_layer

    return get_channel_layer()


_in_order = asyncio.Lock()


async def _share(event: Event) -> None:
    try:
        async with _in_order, asyncio.timeout(2):
            await _layer().group_send(GROUP, {"from": PROCESS, "event": orjson.dumps(event)})
    except Exception as error:
        logger.warning("An event did not reach the other processes: %r", error)


@cache
def _receiver() -> asyncio.Task[None]:
    async def receive() -> None:
        while True:
            try:
                channel = await _layer().new_channel()
                await _layer().group_add(GROUP, channel)
                while message := await _layer().receive(channel):
                    if message["from"] != PROCESS:
                        _deliver(Event(**orjson.loads(message["event"])))
            except Exception as error:
                logger.warning("Events from other processes are interrupted: %r", error)
                await asyncio.sleep(1)

    return loop.start(receive())
