from importlib import import_module

from django.apps import AppConfig


class CronConfig(AppConfig):
    name = "cron"
    verbose_name = "Schedules"

    def ready(self) -> None:
        from agents.tools import registry

        registry.PACKAGES.append("cron.tools")
        import_module("cron.chat")
        import_module("cron.receivers")
