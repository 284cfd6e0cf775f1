"""Appends to the audit chain."""

from datetime import UTC
from typing import Any

import orjson
from django.db import connection, transaction
from django.db.models import Max
from django.utils import timezone

from security import crypto, events, prepared
from security.audit import head
from security.audit.head import Link
from security.models import AuditDetail, AuditEntry

COLUMNS = ("action", "verdict", "rule", "target", "person_id", "agent", "run_id", "digest")


def record(
    action: str,
    *,
    person_id: int | None = None,
    agent: str = "",
    run_id: int | None = None,
    verdict: str = "",
    rule: str = "",
    target: str = "",
    detail: dict[str, Any] | None = None,
    about: int | None = None,
) -> AuditEntry:
    """Call inside the transaction that makes the change, so that neither happens without the other.

    Text, names and numbers go in `detail`, which is erased along with the contact `about` (by default the person).
    """
    with transaction.atomic(savepoint=False):
        previous = _previous()
        entry = AuditEntry(
            previous.id + 1, timezone.now(), action, verdict, rule, target[:128], person_id, agent, run_id, "", ""
        )
        if detail:
            entry.digest = digest(detail)
            prepared.insert(AuditDetail(entry_id=entry.id, about=about or person_id, data=detail))
        entry.mac = mac(previous.mac, entry)
        prepared.insert(entry)
        transaction.on_commit(lambda: _committed(Link(entry.id, entry.mac)))
    return entry


def digest(detail: dict[str, Any]) -> str:
    return crypto.keyed_hash("audit detail", orjson.dumps(detail))


def mac(previous: str, entry: AuditEntry) -> str:
    fields = [previous, entry.id, entry.at.astimezone(UTC), *(getattr(entry, column) for column in COLUMNS)]
    return crypto.keyed_hash("audit chain", orjson.dumps(fields))


def _previous() -> Link:
    with connection.cursor() as cursor:
        cursor.execute("SELECT id, mac FROM security_auditentry ORDER BY id DESC LIMIT 1")
        last = Link(*(cursor.fetchone() or head.START))
    known = head.read()
    if known:
        # The head is ahead only if the tail was cut. Going on from the head keeps that gap in the chain for good.
        return max(known, last, key=lambda link: link.id)
    if last == head.START:
        head.advance(last)
        return last
    # Without the head nobody can say where the chain ended, and a new head must not vouch for it. Leave a gap.
    newest = AuditDetail.objects.aggregate(id=Max("entry_id"))["id"] or 0
    return Link(max(last.id, newest) + 1, last.mac)


def _committed(link: Link) -> None:
    head.advance(link)
    events.emit(events.Event("audited", link.id))
