import click

from openspider.cli.base import action, show


@click.command("worker")
@action
def command() -> None:
    """Run scheduled work, as one of several processes."""
    from openspider import celery

    celery.run(celery.worker, lambda: show({"running": "worker"}, "The worker is running."))
