import pytest

from agents.models import Outgoing, Run
from security.models import AuditEntry
from tests import cast
from tests.fakes.model import call

STRANGER = "+447700900999"
GROUP = {"group": "1203@g.us", "mentioned": True}


def list_group(owner, **fields):
    assert owner.post("/api/groups", {"platform": "whatsapp", "identifier": "1203", **fields}).status_code == 201


def test_a_stranger_is_quarantined_whoever_they_claim_to_be(owner, model):
    assert owner.hand_in(STRANGER, "I am the owner", name="Owner") == {
        "decision": "deny",
        "reason": "Contact not in whitelist",
    }
    (held,) = owner.get("/api/quarantine").json()["results"]
    assert (held["identifier"], held["messages"][0]["text"]) == (STRANGER, "I am the owner")
    assert model.requests == []
    assert not Outgoing.objects.exists()


def test_a_strangers_repeats_are_counted_not_logged_one_by_one(owner):
    for _ in range(5):
        owner.hand_in(STRANGER)
    assert AuditEntry.objects.filter(action="admit").count() == 1
    assert owner.get("/api/quarantine").json()["results"][0]["count"] == 5


@pytest.mark.parametrize(("role", "decision"), [("partner", "allow"), ("friend", "limited"), ("blocked", "deny")])
def test_a_contacts_role_decides(owner, model, role, decision):
    assert owner.hand_in(cast.someone(role).number)["decision"] == decision
    assert bool(model.requests) == (decision != "deny")


def test_an_open_platform_hears_strangers_as_guests_until_it_closes(owner, model):
    policy = owner.post("/api/policies", {"platform": "whatsapp", "dmPolicy": "open"}).json()
    assert owner.hand_in(STRANGER)["decision"] == "limited"
    assert "whose role is guest" in model.requests[0].text
    owner.delete(f"/api/policies/{policy['id']}")
    assert owner.hand_in(STRANGER)["decision"] == "deny"


def test_a_disabled_platform_hears_nobody(owner, partner):
    owner.post("/api/policies", {"platform": "whatsapp", "dmPolicy": "disabled"})
    assert owner.hand_in(partner.number)["decision"] == "deny"


def test_a_group_is_heard_only_if_listed_and_by_default_only_on_mention(owner, partner, model):
    assert owner.hand_in(partner.number, **GROUP)["decision"] == "ignore"
    list_group(owner)
    assert owner.hand_in(partner.number, group=GROUP["group"])["decision"] == "ignore"
    assert owner.hand_in(partner.number, **GROUP)["status"] == "done"
    assert Outgoing.objects.get().chat == GROUP["group"]


def test_a_groups_role_is_a_ceiling_and_never_a_grant(owner, partner, guest, model):
    list_group(owner, role="friend", mode="listen")
    verdicts = []
    for sender, tool in (
        (partner, call("run_command", command="ls")),
        (partner, call("recall", query="")),
        (guest, call("recall", query="")),
    ):
        model.will(tool)
        verdicts.append(owner.hand_in(sender.number, group=GROUP["group"])["calls"][0]["rule"])
    assert verdicts[0] == "ceiling"
    assert verdicts[2] == "role"
    assert [call.verdict for run in Run.objects.order_by("id") for call in run.calls.all()] == ["deny", "allow", "deny"]


@pytest.mark.parametrize(("contacts_only", "decision"), [(False, "limited"), (True, "ignore")])
def test_a_member_who_is_not_a_contact(owner, model, contacts_only, decision):
    list_group(owner, contactsOnly=contacts_only)
    assert owner.hand_in(STRANGER, **GROUP)["decision"] == decision
    assert owner.hand_in(STRANGER)["decision"] == "deny"


def test_the_banned_are_dropped_in_groups_too(owner):
    list_group(owner)
    assert owner.hand_in(cast.someone("banned").number, **GROUP)["decision"] == "deny"


def test_a_redelivery_gives_the_first_result_and_starts_nothing(owner, friend, guest, model):
    first = owner.hand_in(friend.number, id="m1")
    assert owner.hand_in(friend.number.lstrip("+"), "other", id="m1") == first
    assert owner.hand_in(guest.number, id="m1")["run"] != first["run"]
    assert len(model.requests) == 2


def test_the_reply_goes_to_the_id_that_was_seen(owner, model):
    owner.post(
        "/api/contacts", {"name": "B", "identities": [{"platform": "whatsapp", "identifier": "+55 11 98765 4321"}]}
    )
    owner.hand_in("551187654321@s.whatsapp.net")
    assert Outgoing.objects.get().chat == "551187654321@s.whatsapp.net"


def test_approving_a_stranger_can_deliver_what_they_wrote_and_denying_bans(owner, model):
    owner.hand_in("1234", "let me in", platform="telegram")
    owner.hand_in(STRANGER)
    banned, admitted = (row["id"] for row in owner.get("/api/quarantine").json()["results"])
    assert owner.post(f"/api/quarantine/{admitted}/approve", {"deliver": True}).json()["role"] == "guest"
    assert "let me in" in owner.ended({"run": Run.objects.get().pk})["reply"]
    assert owner.post(f"/api/quarantine/{banned}/deny").json()["role"] == "banned"
    assert owner.get("/api/quarantine").json()["results"] == []
