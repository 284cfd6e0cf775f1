"""Adds, changes and removes messengers, with their secrets, and lists their groups."""

import re
import secrets
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from agents.models.messengers import Arrival, Messenger
from security import changes, signals
from security.actors import Actor
from security.errors import require_extra
from security.models import Group, Secret
from security.models.base import blaming

Platform = Messenger.Platform

EXTRAS = {"whatsapp": "neonize", "discord": "discord"}
TOKENS = {
    "telegram": (r"[0-9]+:[\w-]+", "the token that BotFather gave you, such as 123456:ABC-DEF"),
    "discord": (r"[\w.-]+", "the bot's token from Discord's developer portal"),
    "email": (r"[^\0\r\n]+", "the mailbox's password, or an app password"),
}


@transaction.atomic
def save(actor: Actor, row: Messenger, token: str = "") -> Messenger:
    """An empty `token` keeps the stored one."""
    actor.require_admin()
    row.full_clean()
    check(row, token)
    if token and row.secret:
        changes.update(actor, row.secret, value=token)
    elif token and row.platform in TOKENS:
        row.secret = changes.save(actor, Secret(name=f"{row.platform}.{secrets.token_hex(4)}", value=token))
    return changes.save(actor, row)


def check(row: Messenger, token: str) -> None:
    if row.enabled and row.platform in EXTRAS and not find_spec(EXTRAS[row.platform]):
        with blaming("enabled"):
            require_extra(EXTRAS[row.platform], row.platform)
    if row.platform not in TOKENS:
        return
    pattern, wanted = TOKENS[row.platform]
    stored = Messenger.objects.filter(pk=row.pk).first()
    if not re.fullmatch(pattern, token, re.ASCII) and (token or not stored):
        raise ValidationError({"token": f"Enter {wanted}."})
    # Secrets are write-only, so a stored one must not follow an edit to another server.
    if stored and not token and (stored.url, stored.smtp_url) != (row.url, row.smtp_url):
        raise ValidationError({"token": "The server has changed, so enter this again."})


@transaction.atomic
def delete(actor: Actor, row: Messenger) -> None:
    changes.delete(actor, row)
    Arrival.objects.filter(platform=row.platform).delete()
    if row.secret:
        changes.delete(actor, row.secret)
    if row.platform == Platform.WHATSAPP:
        transaction.on_commit(forget_device)


@transaction.atomic
def reconnect(actor: Actor, row: Messenger) -> None:
    """Try again now, instead of after the pause that follows a failure."""
    actor.require_admin()
    changes.note(actor, "reconnect", row)
    signals.changed.send(Messenger, row=row, actor=actor, action="update")


def device_store() -> Path:
    return Path(settings.HOME, "whatsapp", "device.sqlite3")


def forget_device() -> None:
    """The store holds the linked device's keys. Without it, the next connection pairs anew."""
    for path in device_store().parent.glob("device.*"):
        path.unlink(missing_ok=True)


@transaction.atomic
def pick_groups(actor: Actor, row: Messenger, picked: Iterable[str]) -> None:
    """List these of the groups that the account is in, and unlist the rest of them."""
    wanted = set(picked)
    stored = {group.identifier: group for group in Group.objects.filter(platform=row.platform)}
    for identifier, name in row.link.groups.items():
        if group := stored.get(identifier):
            changes.update(actor, group, listed=identifier in wanted)
        elif identifier in wanted:
            changes.save(actor, Group(platform=row.platform, identifier=identifier, name=name, mode=row.group_mode))


def invitation_links(code: str) -> dict[str, str]:
    """For each messenger that has them, a link that opens its chat with the code filled in."""
    forms = {
        "telegram": "https://t.me/{name}?start={code}",
        "whatsapp": "https://wa.me/{id}?text={code}",
        "email": "mailto:{id}?subject={code}",
    }
    rows = Messenger.objects.filter(enabled=True, platform__in=forms).select_related("link")
    return {
        row.platform: forms[row.platform].format(code=code, **{k: quote(v, "@") for k, v in row.link.account.items()})
        for row in rows
        if row.link.account
    }
