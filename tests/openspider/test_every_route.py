"""Walks the URL configuration, so that a new route is covered without anyone remembering to."""

import re
from itertools import product

import pytest
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex

from openspider.urls import urlpatterns
from security.models import Scope
from tests import cast

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
PUBLIC = {
    "/",
    "/admin",
    "/admin/login/",
    "/admin/welcome/1/1/",
    "/api/health",
    "/health",
    "/.well-known/agent-card.json",
}
PATHS = sorted(
    {re.sub(r"<[^>]*>", "1", simplify_regex(regex)) for _, regex, *_ in extract_views_from_urlpatterns(urlpatterns)}
)
API = [path for path in PATHS if not path.startswith("/admin") and path not in PUBLIC]


def statuses(client, paths, methods=METHODS):
    return {
        (method, path): client.generic(method, path, "{}", "application/json").status_code
        for path, method in product(paths, methods)
    }


def test_the_walk_finds_the_routes():
    assert {"/api/chat", "/api/contacts/1", "/admin/security/contact/", *PUBLIC} <= set(PATHS)


def test_every_route_needs_a_credential(home):
    assert {key: status for key, status in statuses(cast.Api(), API).items() if status not in (401, 403, 405)} == {}


def test_every_console_page_needs_a_login_and_a_key_is_none(owner):
    for path in set(PATHS) - set(API) - PUBLIC:
        for response in (owner.get(path), owner.post(path)):
            assert (response.status_code, response.get("Location", "")[:7]) == (302, "/admin/"), path
            assert response["Location"] == "/admin/" or response["Location"].startswith("/admin/login/"), path


def test_every_route_needs_its_scope(owner):
    relay_only = cast.client_for(owner.person, [Scope.RELAY])
    assert {key: status for key, status in statuses(relay_only, API).items() if status not in (401, 403, 405)} == {}


def test_a_key_that_may_only_read_writes_nowhere(owner):
    reader = cast.client_for(owner.person, [Scope.READ])
    allowed = {key for key, status in statuses(reader, API, METHODS[1:]).items() if status not in (401, 403, 405)}
    assert allowed <= {("POST", "/api/cron/preview")}


@pytest.mark.parametrize(
    "path", ["/api/messages", "/api/outbox", "/api/outbox/1/ack", "/api/authorize", "/api/observe", "/check"]
)
def test_speaking_for_others_needs_a_scope_that_only_an_admin_issues(partner, path):
    assert set(statuses(partner, [path]).values()) == {403}
