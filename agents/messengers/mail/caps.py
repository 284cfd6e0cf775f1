"""Bounds the runs that mail starts, since anyone can send it and two machines can answer each other for ever."""

from datetime import datetime, timedelta

from django.utils import timezone

from security.audit.log import record
from security.models import AuditEntry, Contact


def runs_this_hour(person: Contact, source: str) -> int:
    return person.runs.filter(source=source, parent=None, created_at__gt=_an_hour_ago()).count()


def leave_unread(person: Contact, source: str) -> bool:
    """Audit a mail that is over the cap. Returns whether to say so, which is once an hour."""
    told = AuditEntry.objects.filter(action="mail.cap", person_id=person.pk, rule=source, at__gt=_an_hour_ago())
    first = not told.exists()
    for action in ("mail.cap", "mail.unread") if first else ("mail.unread",):
        record(action, person_id=person.pk, rule=source, verdict="deny")
    return first


def _an_hour_ago() -> datetime:
    return timezone.now() - timedelta(hours=1)
