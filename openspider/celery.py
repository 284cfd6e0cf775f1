"""The Celery app. Its messages carry only ids and ticks: rows are the truth, so a lost message loses nothing."""

import threading

from celery import Celery
from django.conf import settings
from django.db import connection
from django.dispatch import Signal

from security import signals

# Without Celery's Django fix-up, which would run the system checks and reconnect to the database for each task.
app = Celery("openspider", broker=settings.REDIS_URL or "memory://localhost", fixups=[])
app.conf.update(
    broker_transport_options={} if settings.REDIS_URL else {"polling_interval": 0.1},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,
    beat_schedule={
        "tick": {"task": "openspider.tick", "schedule": 1},
        "hourly": {"task": "openspider.hourly", "schedule": 3600},
    },
)
app.set_default()

_ticking, _tidying = threading.Lock(), threading.Lock()


@app.task(name="openspider.tick")
def tick() -> None:
    _send(signals.tick, _ticking)


@app.task(name="openspider.hourly")
def hourly() -> None:
    _send(signals.hourly, _tidying)


def _send(signal: Signal, lock: threading.Lock) -> None:
    """A slow round makes the next ones skip, instead of piling up. One receiver's failure stops no other."""
    if lock.acquire(blocking=False):
        try:
            signal.send_robust(None)
            if connection.errors_occurred:
                connection.close_if_unusable_or_obsolete()
        finally:
            lock.release()


def embed() -> None:
    """Run a worker and beat on threads of this process."""
    from celery.beat import Service

    worker = app.WorkController(
        pool_cls="threads", concurrency=4, without_gossip=True, without_mingle=True, without_heartbeat=True
    )
    beat = Service(app, max_interval=1, scheduler_cls="celery.beat:Scheduler")
    for name, target in (("worker", worker.start), ("beat", beat.start)):
        threading.Thread(target=target, name=name, daemon=True).start()
    hourly.apply_async(countdown=60)  # A gateway that is restarted often still gets tidied.
