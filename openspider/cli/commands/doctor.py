from dataclasses import asdict

import click

from openspider.cli.base import action, show


@click.command("doctor")
@action
def command() -> int:
    """Look for unsafe settings, and say how to fix each. Exits 1 on a serious finding."""
    from openspider import doctor

    report = doctor.examine()
    lines = [f"{'ok':9}{title}" for title in report.passed]
    for found in report.findings:
        lines += ["", f"{found.severity:9}{found.problem}", f"{'':9}Fix: {found.fix}"]
    show({"ok": report.ok, **asdict(report)}, "\n".join(lines))
    return 0 if report.ok else 1
