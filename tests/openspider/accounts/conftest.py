import pytest
from django.test import Client

from openspider import accounts
from security.actors import Actor


@pytest.fixture
def staff(home):
    """Makes a logged-in browser for a new account of some level, or for the first owner's."""

    def make(level="", name="", person=None):
        user = accounts.create(Actor.owner(), name or level, level, person) if level else accounts.owner_account()
        user.set_password("a walrus with a long tusk")
        user.save()
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        client.user, client.password = user, "a walrus with a long tusk"
        return client

    return make


@pytest.fixture
def console(staff):
    return staff()
