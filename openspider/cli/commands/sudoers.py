import getpass
from pathlib import Path

import click

from openspider.cli.base import action, show


@click.command("sudoers")
@click.option("--user", default=getpass.getuser, help="The user that OpenSpider runs as; by default you.")
@click.option("--install", is_flag=True, help="Write the rules, once visudo has checked them.")
@click.option("--file", type=click.Path(path_type=Path), default="/etc/sudoers.d/openspider", show_default=True)
@action
def command(user: str, install: bool, file: Path) -> None:
    """Print or install the sudoers rules that safe_exec needs."""
    from security.actors import Actor
    from security.sandbox import sudoers

    if install:
        sudoers.install(Actor.owner(), user, file)
        show({"installed": str(file)}, f"Installed {file}.")
    else:
        rules = sudoers.rules(user)
        show({"rules": rules.splitlines()[1:]}, rules.rstrip())
