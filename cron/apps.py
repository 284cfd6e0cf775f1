from importlib import import_module

from django.apps import AppConfig


class CronConfig(AppConfig):
    name = "cron"
    verbose_name = "Schedules"

    def ready(self) -> None:
        import_module("cron.receivers")
