import sys
import time

import click

from openspider.cli.base import action, note, show


@click.command("pair")
@action
def command() -> None:
    """Link WhatsApp to the running server: show its QR code here until a phone has scanned it."""
    import segno

    from agents.messengers import accounts
    from agents.models.messengers import Messenger
    from security.actors import Actor

    row = Messenger.objects.filter(platform="whatsapp").first() or Messenger(platform="whatsapp")
    row.enabled = True
    accounts.save(Actor.owner(), row)
    if row.state == "failing":
        accounts.reconnect(Actor.owner(), row)
    shown = ""
    while (row := Messenger.objects.select_related("link").get(pk=row.pk)).state != "connected":
        if row.state in ("stopped", "failing", "off"):
            raise click.ClickException(f"WhatsApp is {row.status}")
        if row.link.pairing_code not in ("", shown):
            note("In WhatsApp, open Settings > Linked devices > Link a device, and scan this:")
            segno.make_qr(shown := row.link.pairing_code).terminal(sys.stderr, compact=True)
        time.sleep(0.5)
    show({"state": row.state, "number": row.link.account["name"]}, f"WhatsApp is {row.state} {row.detail}.")
