import re

import pytest
from django.test import Client

from openspider import accounts
from security.actors import Actor
from tests.fakes.web import Site
from tests.gateway import Gateway
from tests.waiting import until

PASSWORD = "a walrus with a long tusk"


@pytest.fixture
def login(home):
    """Makes a logged-in client for the owner, or for a new account of some level."""

    def make(level=""):
        client = Client()
        client.user = accounts.create(Actor.owner(), level, level) if level else accounts.owner_account()
        client.force_login(client.user, "django.contrib.auth.backends.ModelBackend")
        return client

    return make


@pytest.fixture
def console(login):
    return login()


@pytest.fixture(scope="module")
def site():
    with Site() as made:
        yield made


@pytest.fixture(scope="module")
def server(tmp_path_factory, template, model_server, site):
    """One real gateway for all of a module's walks."""
    home = tmp_path_factory.mktemp("console") / "home"
    gateway = Gateway(home, model_server, template, OPENSPIDER_PRIVATE_HOSTS=site.host).start()
    yield gateway
    gateway.kill()


@pytest.fixture(scope="module")
def enter(chromium):
    """Follows a gateway's one-time link, by keyboard, and gives the browser context that is then logged in."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)

    def follow(gateway):
        context = chromium.new_context(base_url=gateway.url)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(until(lambda: re.search(r"/admin/welcome/\S+", gateway.output))[0])
        page.locator("input[type=password]").first.focus()
        page.keyboard.type(PASSWORD)
        page.keyboard.press("Tab")
        page.keyboard.type(f"{PASSWORD}\n")
        page.wait_for_url("/admin/")
        page.close()
        return context

    return follow


@pytest.fixture(scope="module")
def context(enter, server):
    return enter(server)


@pytest.fixture
def watched():
    """Opens pages, and fails the test on any script error, CSP violation, dialog or request to another origin."""
    pages, faults = [], []

    def open_page(context, gateway):
        pages.append(page := context.new_page())
        page.faults = faults
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(gateway.url) or faults.append(request.url))
        return page

    yield open_page
    found = list(faults)
    for page in pages:
        page.close()
    assert found == []


@pytest.fixture
def page(watched, context, server, model):
    server.api.post("/api/chat", json={"text": "/new"})
    return watched(context, server)
