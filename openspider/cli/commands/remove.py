import click

from openspider.cli.base import action, show


@click.command("remove")
@click.argument("identifier")
@click.option("-p", "--platform", default="whatsapp", show_default=True)
@action
def command(identifier: str, platform: str) -> None:
    """Take an identity away. Someone left with no way in is erased, with their conversations and files."""
    from security import people, wasp
    from security.actors import Actor

    platform = wasp.known_platform(platform)
    removed = people.remove(Actor.owner(), platform, identifier)
    data = {"identifier": identifier, "platform": platform, "removed": removed}
    show(data, f"{'Removed' if removed else 'Not found'}: {identifier}")
