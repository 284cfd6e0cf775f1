"""The owner's console account, and one-time links into the console."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction

from security import changes
from security.actors import Actor
from security.models import Contact


@transaction.atomic
def owner_account() -> Any:
    """It has no password until its first link is used."""
    if Contact.owner().user is None:
        taken = User.objects.filter(username__startswith="owner").count()
        User.objects.create_superuser(f"owner{taken or ''}", password=None)
    return Contact.owner().user


def console_url() -> str:
    last = settings.HOME / "server.url"
    return settings.PUBLIC_URL or (last.read_text() if last.exists() else "http://127.0.0.1:4001")


def login_link(actor: Actor, user: Any) -> str:
    """It lapses after an hour, or as soon as the account logs in or changes its password."""
    changes.note(actor, "login-link", user)
    return f"{console_url()}/admin/welcome/{user.pk}/{default_token_generator.make_token(user)}/"
