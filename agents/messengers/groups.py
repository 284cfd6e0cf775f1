"""Keeps track of the groups that a messenger's account is in, for an admin to pick from."""

from django.db import transaction

from agents import outbox
from agents.models import Outgoing
from agents.models.messengers import Link, Messenger
from security.audit.log import record
from security.models import Group

MOST = 500


@transaction.atomic
def note(row: Messenger, names: dict[str, str], whole: bool = False) -> None:
    """With `whole`, they are all that there are. Anyone can add a bot to a group, so only the latest are kept."""
    names = {identifier: "".join(filter(str.isprintable, name[:200])) for identifier, name in names.items()}
    if whole or not names.items() <= row.link.groups.items():
        row.link.groups = dict(list((names if whole else row.link.groups | names).items())[-MOST:])
        Link.objects.filter(pk=row.pk).update(groups=row.link.groups)


@transaction.atomic
def move(row: Messenger, old: str, new: str) -> None:
    """The platform has given a group another id. Its listing and its unsent messages follow."""
    listings = Group.objects.filter(platform=row.platform)
    group = listings.filter(identifier=old).first()
    if group and not listings.filter(identifier=new).exists():
        listings.filter(pk=group.pk).update(identifier=new)
        record("group.move", target=f"group:{group.pk}", detail={"from": old, "to": new})
    waiting = Outgoing.objects.filter(platform=row.platform, status__in=outbox.UNSETTLED)
    waiting.filter(chat_key=outbox.chat_key(old)).update(chat=new, chat_key=outbox.chat_key(new))
    note(row, {new if known == old else known: name for known, name in row.link.groups.items()}, whole=True)
