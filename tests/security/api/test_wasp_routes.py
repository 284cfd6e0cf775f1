import re
from unittest.mock import ANY

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from security.models import AuditEntry, Group, HeldMessage, PlatformPolicy
from tests import cast

STRANGER = "+447700900999"
DENIED = {"allowed": False, "trust": None, "name": None, "reason": "Contact not in whitelist"}


def check(api, identifier, **fields):
    return api.post("/check", {"identifier": identifier, **fields}).json()


def test_check_gives_wasps_bodies(owner, partner, friend):
    trusted = {"allowed": True, "trust": "trusted", "name": "Partner", "reason": "Contact is trusted"}
    assert check(owner, partner.number) == check(owner, f"{partner.number[1:]}:7@s.whatsapp.net") == trusted
    assert check(owner, friend.number, platform=None) == {
        "allowed": True,
        "trust": "limited",
        "name": "Friend",
        "reason": "Limited trust - agent may view but should not act",
    }
    assert check(owner, STRANGER) == check(owner, partner.number, platform="signal") == DENIED


def test_an_identifier_that_could_be_nobodys_is_denied_and_audited(owner):
    found = check(owner, "@alice", platform="telegram")
    assert "numeric id" in found.pop("hint") and found == DENIED
    assert owner.get("/audit").json()["entries"][0]["identifier"] == "@alice"


@pytest.mark.parametrize(
    "body", ["{", "[]", {}, {"identifier": ""}, {"identifier": {}}, {"identifier": "1", "platform": "myspace"}]
)
def test_a_bad_check_is_a_400(owner, body):
    response = owner.post("/check", body)
    assert response.status_code == 400 and isinstance(response.json()["error"], str)


def test_a_platform_with_a_policy_is_known(owner):
    PlatformPolicy.objects.create(platform="matrix")
    assert check(owner, "@a:example.org", platform="matrix") == DENIED


def test_a_platform_that_a_key_is_bound_to_is_known(owner):
    bound = cast.client_for(owner.person, ["guard"], platforms=["matrix"])
    assert check(bound, "@a:example.org", platform="matrix") == DENIED
    assert owner.post("/contacts", {"identifier": "@a:example.org", "platform": "matrix"}).status_code == 200


def test_check_needs_a_guard_key_for_that_platform(owner, partner):
    bound = cast.client_for(owner.person, ["guard"], platforms=["telegram"])
    body = {"identifier": partner.number}
    assert [api.post("/check", body).status_code for api in (cast.Api(), partner, bound)] == [401, 403, 403]
    assert check(bound, "1234", platform="telegram") == DENIED


def test_only_a_strangers_text_is_quarantined(owner, partner):
    check(owner, STRANGER, text="let me in")
    check(owner, partner.number, text="hello")
    assert [held.text for held in HeldMessage.objects.all()] == ["let me in"]


def test_a_group_must_be_listed_and_caps_trust(owner, partner):
    assert not check(owner, partner.number, group="1@g.us")["allowed"]
    Group.objects.create(platform="whatsapp", identifier="1@g.us")
    assert check(owner, partner.number, group="1@g.us")["trust"] == "limited"


def test_check_is_a_handful_of_queries_and_one_commit(owner, partner):
    check(owner, partner.number)
    before = AuditEntry.objects.count()
    with CaptureQueriesContext(connection) as queries:
        check(owner, partner.number)
    verbs = [query["sql"].split()[0] for query in queries if "advisory" not in query["sql"]]
    assert verbs.count("COMMIT") == 1 and len(verbs) <= 8
    assert AuditEntry.objects.count() == before + 1


def test_check_has_wasps_rate_headers_and_body(owner, settings, time_machine):
    time_machine.move_to("2027-01-01 12:00:00+00:00", tick=False)
    settings.RATES = settings.RATES | {"check": "2/m"}
    first, _, third = (owner.post("/check", {"identifier": STRANGER}) for _ in range(3))
    assert (first["X-RateLimit-Limit"], first["X-RateLimit-Remaining"]) == ("2", "1")
    assert third.status_code == 429 and third.json()["retryAfterMs"] == int(third["X-RateLimit-Reset"]) * 1000 > 0


def test_contacts_are_upserted_listed_and_removed(owner):
    added = owner.post("/contacts", {"identifier": "44 7700 900555", "name": "Al", "notes": "met once"}).json()
    assert added["contact"]["trust"] == "limited"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", added["contact"]["addedAt"])
    raised = owner.post("/contacts", {"identifier": "+447700900555", "trust": "trusted"}).json()["contact"]
    assert raised == added["contact"] | {"trust": "trusted", "role": "partner"}
    newest = owner.post("/contacts", {"identifier": "a@example.org", "platform": "email"}).json()["contact"]
    assert newest["name"] is None
    assert owner.get("/contacts").json() == {"contacts": [newest, raised]}
    assert owner.get("/contacts?trust=trusted").json() == owner.get("/contacts?platform=whatsapp").json()
    assert [owner.delete("/contacts/%2B447700900555").json()["removed"] for _ in range(2)] == [True, False]
    assert owner.delete("/contacts/07700900555").json() == {"removed": False, "hint": ANY}
    assert owner.delete("/contacts/a@example.org?platform=email").json() == {"removed": True}
    assert owner.post("/contacts", {"identifier": STRANGER, "trust": "friendly"}).status_code == 400
    assert owner.get("/contacts?platform=myspace").status_code == 400


def test_only_admins_manage_contacts_and_read_the_log(owner, partner):
    for api, status in ((cast.Api(), 401), (partner, 403), (cast.client_for(owner.person, ["guard"]), 403)):
        tries = [api.get("/contacts"), api.get("/audit"), api.post("/contacts", {"identifier": STRANGER})]
        assert {one.status_code for one in [*tries, api.delete(f"/contacts/{partner.number}")]} == {status}
    assert cast.Api().get("/health").json()["ok"] is True


def test_the_audit_route_lists_admissions_newest_first(owner, partner, guest):
    for number in (partner.number, guest.number, STRANGER):
        check(owner, number)
    entries = owner.get("/audit").json()["entries"]
    assert [one["decision"] for one in entries] == ["deny", "limited", "allow"]
    assert (entries[0]["identifier"], entries[0]["reason"]) == (STRANGER, DENIED["reason"])
    assert owner.get("/audit?decision=allow").json()["entries"] == entries[2:]
    assert owner.get("/audit?limit=1").json()["entries"] == entries[:1]
    assert {owner.get(f"/audit?{bad}").status_code for bad in ("limit=0", "limit=1001", "decision=x")} == {400}
