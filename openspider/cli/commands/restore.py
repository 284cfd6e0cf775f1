from pathlib import Path

import click

from openspider.cli.base import json_option, note, plain_errors, show


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--accept-broken-chain", is_flag=True, help="Restore even if the audit log does not verify.")
@json_option
def command(file: Path, accept_broken_chain: bool) -> None:
    """Restore a backup into an empty OPENSPIDER_HOME."""
    from openspider.backups import restoring

    with plain_errors():
        home, chain = restoring.restore(file, accept_broken_chain)
    note("Stop the old server before you start this one. Runs and messages that were under way will go on from there.")
    state = chain.problem or f"The audit chain is whole: {chain.rows} rows."
    show({"home": home, "ok": chain.ok, "rows": chain.rows}, f"Restored {home}. {state}")
