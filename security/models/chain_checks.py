from datetime import timedelta
from typing import Any

from django.db import models
from django.dispatch import receiver
from django.utils import timezone

from security import signals


class ChainCheck(models.Model):
    """The last verification of the whole audit chain, which takes too long to repeat for each page view."""

    at = models.DateTimeField(default=timezone.now)
    rows = models.BigIntegerField()
    problem = models.CharField(max_length=200, blank=True)


@receiver(signals.hourly)
def check_daily(**_: Any) -> None:
    from security.audit import checking

    if not ChainCheck.objects.filter(at__gt=timezone.now() - timedelta(days=1)).exists():
        checking.check()
