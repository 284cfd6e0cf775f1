from pathlib import Path

import click

from openspider.cli.base import action, note, show


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("-f", "--force", is_flag=True, help="Replace FILE if it exists.")
@action
def command(file: Path, force: bool) -> None:
    """Write the database, keys and files to one private FILE. The server may be running."""
    from openspider.backups import saving
    from security.actors import Actor

    packed = saving.save(Actor.owner(), file, force)
    if left := packed.left_out:
        note(f"Left out {len(left)} pipes, sockets, or unreadable or too deep paths, such as {left[0][:200]!r}.")
    size = file.expanduser().stat().st_size
    data = {"file": file, "bytes": size, "files": packed.files, "leftOut": left}
    show(data, f"Wrote {file} ({size / 1e6:,.1f} MB). It holds your keys: keep it as safe as the server.")
