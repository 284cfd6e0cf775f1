"""The Celery side: each tick takes the jobs that are due, and sends a task for each firing that can go on."""

import logging
from datetime import timedelta

from celery import current_task, shared_task
from django.db import DatabaseError
from django.utils import timezone

from cron import firing, progress
from cron.models import Firing, Job
from security import loop
from security.alerts import alert
from security.models import Installation
from security.prepared import Prepared

logger = logging.getLogger(__name__)

RESEND = timedelta(seconds=5)  # A task that a dead worker took, or that the broker lost, is sent again after this.

_due = Prepared(
    lambda now: (
        Job.objects.filter(next_run_at__lte=now).exclude(firings__state="running").order_by("next_run_at").values("id")
    )
)
_ready = Prepared(lambda now: Firing.objects.filter(ready_at__lte=now).order_by("id").values("id"))


@shared_task(name="cron.advance")
def advance(firing_id: int) -> None:
    loop.wait(loop.db(progress.advance, firing_id))


def tick() -> None:
    due = _due.all(timezone.now())
    if not (due or _ready.first(timezone.now())) or Installation.load().paused:
        return
    _send_ready()
    for job in due:
        try:
            firing.fire(job["id"])
        except DatabaseError:
            raise
        except Exception:  # Such as a time zone that the system no longer knows. The other jobs must not wait for it.
            logger.exception("Job %s cannot fire.", job["id"])
            Job.objects.filter(pk=job["id"]).update(status=Job.Status.DISABLED, next_run_at=None, failures=1)
            alert(f"Job {job['id']} cannot fire, and is paused; the server's log has the cause.")
        _send_ready()


def _send_ready() -> None:
    now = timezone.now()
    for ready in _ready.all(now):
        if Firing.objects.filter(pk=ready["id"], ready_at__lte=now).update(ready_at=now + RESEND):
            # A tick that Celery did not send has no worker behind it.
            (advance.delay if current_task else advance)(ready["id"])
