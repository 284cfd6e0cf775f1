"""Takes in what a messenger translated: the rules that are the same on every platform."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from agents import outbox
from agents.messengers import groups
from agents.messengers.base import Event
from agents.messengers.mail import notices
from agents.models.messengers import Arrival, Messenger
from agents.runs import commands, intake
from security import identities, invitations, people
from security.actors import Actor
from security.admission import Admission
from security.api import limits
from security.audit.log import record
from security.errors import Refusal, TooMany
from security.incoming import Incoming
from security.prepared import Prepared

logger = logging.getLogger(__name__)

CLOCK_SLACK = 60  # Seconds by which the platform's clock may be behind ours.
MAILS_AN_HOUR = 30

_waiting = Prepared(lambda platform, key: Arrival.objects.filter(platform=platform, chat_key=key).values_list("id")[:1])


def store(row: Messenger, event: Event) -> bool:
    """Whether it was an admitted message. One that we cannot read is skipped, or it would block all after it."""
    try:
        with transaction.atomic():
            return _store(row, event)
    except (OperationalError, InterfaceError):
        raise
    except TooMany:
        if limits.count("chat", "dropped messages").count == 1:
            record("admit", verdict="deny", rule="rate", detail={"platform": row.platform})
    except Refusal as refusal:
        logger.warning("A message on %s was skipped: %s", row.platform, refusal)
    except Exception:
        logger.exception("A message on %s was skipped.", row.platform)
    return False


def link_owner(platform: str, spellings: Sequence[str], only_first: bool = False) -> None:
    """Whoever an admin paired the gateway with is the owner, unless they are listed as someone else."""
    actor = Actor.owner("pairing")
    if only_first and actor.person.identities.filter(platform=platform).exists():
        return
    known = [people.find(platform, spelling) for spelling in spellings]
    if not any(identity and identity.contact.listed for identity in known):
        for spelling in spellings:
            people.link(actor, actor.person, platform, spelling)


def _store(row: Messenger, event: Event) -> bool:
    if event.at and event.at < row.link.since.timestamp() - CLOCK_SLACK:
        return False
    if event.moved:
        groups.move(row, *event.moved)
    if event.mail:
        notices.announce(event.mail)
    if (message := event.message) is None:
        return False
    if message.group and event.group_name:
        groups.note(row, {message.group: event.group_name})
    if not (message.text or message.quoted or message.media):
        return False
    if event.own:
        link_owner(row.platform, (message.sender, *message.aliases))
    mentioned = message.mentioned or _calls_us(row, message.text) or bool(invitations.code_in(message))
    if not (mentioned or message.group or event.own) and _must_mention(row, message):
        return False
    name = "".join(filter(str.isprintable, message.name[:200]))
    reception = intake.receive(replace(message, mentioned=mentioned, name=name), partial(_limit, row.platform), _defer)
    return reception.decision in ("allow", "limited")


def _calls_us(row: Messenger, text: str) -> bool:
    named = row.nickname and re.search(rf"(?<!\w){re.escape(row.nickname)}(?!\w)", text, re.IGNORECASE)
    return bool(named or re.match(r"(?i)/(approve|deny) \w{6}\s*\Z", text))


def _must_mention(row: Messenger, message: Incoming) -> bool:
    if "*" in row.mention_only:
        return True
    spellings = {identities.canonical(row.platform, one) for one in (message.sender, *message.aliases)}
    for entry in row.mention_only:
        with suppress(Refusal):
            if identities.canonical(row.platform, entry) in spellings:
                return True
    return False


def _limit(platform: str, admission: Admission) -> None:
    """A contact's backlog is never dropped, except by mail, where two machines can answer each other for ever."""
    if not (admission.heard and (person := admission.person)):
        return
    if not person.listed:
        limits.count("chat", f"sender:{person.pk}").enforce()
    if platform == Messenger.Platform.EMAIL:
        recent = person.runs.filter(source=platform, created_at__gt=timezone.now() - timedelta(hours=1))
        if recent.count() >= MAILS_AN_HOUR:
            raise TooMany("Too many mails.")


def _defer(message: Incoming, admission: Admission) -> bool:
    """Downloads are slow, so they happen after the message is stored, and its chat's later ones wait their turn."""
    assert admission.person is not None
    key = outbox.chat_key(message.reply_to)
    is_command = message.text[:1] == "/" and message.text[1:].partition(" ")[0].lower() in commands.COMMANDS
    if not message.media and (is_command or not _waiting.first(message.platform, key)):
        return False
    where = {"person": admission.person, "group": admission.group, "ceiling": admission.ceiling}
    Arrival.objects.create(platform=message.platform, chat_key=key, message=asdict(message), **where)
    return True
