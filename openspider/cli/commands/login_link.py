import click

from openspider.cli.base import action, show


@click.command("login-link")
@click.argument("username", required=False)
@action
def command(username: str | None) -> None:
    """Print a one-time link into the console, by default for the owner."""
    from django.contrib.auth.models import User

    from openspider import accounts
    from security.actors import Actor

    user = User.objects.filter(username=username).first() if username else accounts.owner_account()
    if user is None:
        raise click.ClickException(f"There is no console account called {username!r}.")
    link = accounts.login_link(Actor.owner(), user)
    show({"url": link}, link)
