import click

from openspider.cli.base import action, show


@click.command("beat")
@action
def command() -> None:
    """Send the workers their ticks, as one of several processes."""
    from openspider import celery

    celery.run(celery.beat, lambda: show({"running": "beat"}, "Beat is running."))
