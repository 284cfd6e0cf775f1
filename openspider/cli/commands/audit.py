import sys

import click

from openspider.cli.base import action, show


@click.group("audit")
def command() -> None:
    """Verify or export the audit log."""


@command.command()
@action
def verify() -> int:
    """Check the chain. Exits 1 and names the first bad row if it is broken."""
    from security.audit import chain

    found = chain.verify()
    data = {"ok": found.ok, "rows": found.rows, "badRow": found.bad_row, "problem": found.problem}
    show(data, found.problem or f"The chain is whole: {found.rows} rows.")
    return 0 if found.ok else 1


@command.command()
@click.option("--format", "format_", type=click.Choice(["jsonl", "csv", "safe-exec"]), default="jsonl")
@click.option("--after", type=click.IntRange(0, 2**62), default=0, help="Only rows after this id.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new rows, for a log collector.")
@action
def export(format_: str, after: int, follow: bool) -> None:
    """Print the rows, oldest first."""
    from security.audit import chain
    from security.audit.export import FORMATS
    from security.models import AuditEntry

    entries = chain.following(after) if follow else chain.in_order(AuditEntry.objects.all(), after)
    for line in FORMATS[format_](entries):
        sys.stdout.write(line)
        if follow:
            sys.stdout.flush()
