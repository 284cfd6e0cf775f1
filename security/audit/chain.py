"""Verifies the chain, and prunes its start behind a signed checkpoint."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from cryptography.exceptions import InvalidTag
from django.db import transaction
from django.db.models import QuerySet

from security.audit import head, log
from security.audit.head import Link
from security.models import AuditCheckpoint, AuditDetail, AuditEntry

BATCH = 2000


@dataclass(frozen=True)
class Verification:
    rows: int
    bad_row: int | None = None
    problem: str = ""

    @property
    def ok(self) -> bool:
        return not self.problem


def verify(through: int | None = None) -> Verification:
    """Check the whole chain, or its start up to one row. Safe while the gateway is writing."""
    known = head.read()  # Before the rows, since the head may only lag.
    previous, rows = head.START, 0
    if checkpoint := AuditCheckpoint.objects.order_by("id").last():
        previous = Link(checkpoint.id, checkpoint.mac)
        if checkpoint.signature != previous.signature("audit checkpoint"):
            return Verification(0, checkpoint.id, f"The checkpoint at row {checkpoint.id} is forged.")
    for entry in in_order(AuditEntry.objects.all(), previous.id):
        if entry.id != previous.id + 1:
            return Verification(rows, previous.id + 1, f"Row {previous.id + 1} is missing.")
        if entry.mac != log.mac(previous.mac, entry) or (known and known.id == entry.id and known.mac != entry.mac):
            return Verification(rows, entry.id, f"Row {entry.id} was changed.")
        if not _content_matches(entry):
            return Verification(rows, entry.id, f"The content of row {entry.id} was changed.")
        previous, rows = Link(entry.id, entry.mac), rows + 1
        if entry.id == through:
            return Verification(rows)
    if known is None and previous.id:
        return Verification(rows, previous.id, "The file audit.head is missing or forged, so the end may be cut.")
    if known and known.id > previous.id:
        return Verification(rows, previous.id + 1, f"Row {previous.id + 1} is missing: the end was cut.")
    return Verification(rows)


def in_order(entries: QuerySet[AuditEntry], after: int = 0) -> Iterator[AuditEntry]:
    """Each entry with its content, in short queries that hold no snapshot open."""
    while True:
        page = entries.filter(id__gt=after).order_by("id")[:BATCH]
        try:
            batch = list(page.select_related("detail"))
        except (InvalidTag, ValueError):
            batch = list(page)  # Some content does not decrypt; loading it row by row finds which.
        if not batch:
            return
        yield from batch
        after = batch[-1].id


def following(after: int) -> Iterator[AuditEntry]:
    """Each entry as it is written, without end."""
    while True:
        for entry in in_order(AuditEntry.objects.all(), after):
            yield entry
            after = entry.id
        time.sleep(1)


def _content_matches(entry: AuditEntry) -> bool:
    try:
        return entry.content is None or log.digest(entry.content) == entry.digest
    except (InvalidTag, ValueError):
        return False


def prune(before: datetime) -> int:
    """Remove entries older than `before`. A broken stretch is evidence, and is kept."""
    last = AuditEntry.objects.filter(at__lt=before).order_by("at").last()
    if last is None or not verify(through=last.id).ok:
        return 0
    link = Link(last.id, last.mac)
    with transaction.atomic():
        log.record("audit.prune", target=f"through:{link.id}")
        AuditCheckpoint.objects.all().delete()
        AuditCheckpoint.objects.create(id=link.id, mac=link.mac, signature=link.signature("audit checkpoint"))
        AuditDetail.objects.filter(entry_id__lte=link.id).delete()
        return AuditEntry.objects.filter(id__lte=link.id).delete()[0]
