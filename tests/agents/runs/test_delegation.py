import threading

from agents.models import Agent, Run
from security.models import Role
from tests.fakes.model import Gate, call


def delegate(agent="researcher", task="look"):
    return call("delegate_task", agent=agent, task=task)


def test_a_workers_reply_and_usage_come_back(guest, model):
    model.will(delegate(), "found it")
    run = guest.chat("secret plan")
    assert run["reply"] == "echo: found it"
    assert run["usage"]["totalTokens"] == 330
    assert "secret plan" not in model.requests[1].text


def test_a_guests_worker_has_the_guests_tools(guest, model):
    model.will(delegate(), call("write_file", path="a", content="x"))
    run = guest.chat()
    assert "write_file" not in model.requests[1].tools
    assert [(one["agent"], one["verdict"]) for one in run["calls"]] == [("manager", "allow"), ("researcher", "deny")]


def test_a_friends_worker_has_the_friends_tools(friend, model):
    model.will(delegate(), call("write_file", path="a", content="x"))
    assert [one["verdict"] for one in friend.chat()["calls"]] == ["allow", "allow"]


def test_an_agent_beyond_the_role_cannot_be_reached_by_either_path(guest, model):
    model.will(delegate("coder"))
    assert guest.chat()["calls"][0]["verdict"] == "deny"
    assert guest.post("/api/chat", {"text": "hi", "agent": "coder"}).status_code == 403
    assert not Run.objects.filter(agent="coder").exists()


def test_several_workers_run_side_by_side(owner, model):
    both = threading.Barrier(2, timeout=30)

    def meet(request):
        both.wait()
        return f"did {request.last}"

    model.will([delegate(task="a"), delegate("coder", "b")], meet, meet)
    assert owner.chat()["status"] == "done"
    assert [message["content"] for message in model.requests[-1]["messages"][-2:]] == ["did a", "did b"]


def test_delegation_stops_at_depth_three(owner, model):
    Agent.objects.update(delegates=["*"], allowed_tools=["delegate_task"])
    model.will(delegate("coder"), delegate("researcher"), delegate("coder"), delegate("researcher"))
    assert [one["verdict"] for one in owner.chat()["calls"]] == ["allow", "allow", "allow", "deny"]


def test_the_requests_budget_covers_its_workers(owner, model):
    Agent.objects.filter(slug="manager").update(budget_tokens=4000, max_output_tokens=100)
    Agent.objects.filter(slug="researcher").update(persona="Be thorough. " * 800)
    model.will(delegate())
    assert "budget of 4,000 tokens" in owner.chat()["reply"]
    assert Run.objects.get(agent="researcher").status == "stopped"


def test_cancelling_a_run_stops_its_workers(owner, friend, model):
    model.will(delegate(), gate := Gate())
    run = owner.hand_in(friend.number, wait=False)
    gate.wait()
    friend.post(f"/api/runs/{run['run']}/cancel")
    assert list(Run.objects.values_list("status", flat=True)) == ["stopped", "stopped"]


def test_a_business_contact_is_answered_by_the_agent_assigned_to_the_role(owner, model):
    Role.objects.filter(name="business").update(agents=["researcher"])
    owner.post(
        "/api/contacts", {"name": "B", "role": "business", "identities": [{"platform": "slack", "identifier": "b"}]}
    )
    assert owner.hand_in("b", platform="slack")["agent"] == "researcher"
