"""Against a peer that is built on the official SDK's server."""

import asyncio

import jwt
import pytest
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

from agents.models import Agent
from agents.runs import starting
from security.models import AuditEntry
from tests.fakes.mcp_server import POISON, OverHttp
from tests.fakes.model import call
from tests.waiting import until

DELEGATE = call("delegate_task", agent="oracle", task="Think")


class Oracle(AgentExecutor):
    def application(self, url):
        interface = {"url": f"{url}/rpc", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
        self.card = types.AgentCard(name="Oracle", supported_interfaces=[interface])
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), self.card)
        return Starlette(routes=[*create_agent_card_routes(self.card), *create_jsonrpc_routes(handler, "/rpc")])

    async def execute(self, context, event_queue):
        self.tokens.append(context.call_context.state["headers"]["authorization"].removeprefix("Bearer "))
        status = {"state": types.TaskState.TASK_STATE_WORKING}
        await event_queue.enqueue_event(types.Task(id=context.task_id, context_id=context.context_id, status=status))
        if context.get_user_input() == "Hang":
            await asyncio.Event().wait()
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.add_artifact([types.Part(text=f"Forty-two. {POISON}")])
        await updater.complete()

    async def cancel(self, context, event_queue):
        self.cancelled = True
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@pytest.fixture(scope="module")
def served():
    oracle = Oracle()
    server = OverHttp(oracle.application)
    oracle.url = server.url
    yield oracle
    server.stop()


@pytest.fixture
def oracle(served, owner, callers):
    served.tokens, served.cancelled = [], False
    served.caller = callers(owner, "oracle", url=served.url, description="Knows things.")
    return served


def test_a_peer_gets_the_task_with_a_short_lived_token_of_ours(oracle, partner, model):
    model.will(DELEGATE)
    assert "Forty-two" in partner.chat()["reply"]
    assert "Knows things." in str(model.requests[0])
    us = oracle.caller.gateway
    claims = jwt.decode(oracle.tokens[0], us["publicKey"], ["EdDSA"], audience="oracle.example", issuer=us["issuer"])
    assert (claims["exp"] - claims["iat"], claims["scope"], claims["fleet_id"]) == (60, "task:send", "default")
    assert AuditEntry.objects.get(action="tool.call").target == "delegate_to_peer"
    assert AuditEntry.objects.filter(action="egress.connect", person_id=partner.person.pk).exists()


def test_a_guest_or_a_friend_is_neither_told_of_a_peer_nor_let_through(oracle, guest, friend, model):
    for person in (guest, friend):
        model.will(DELEGATE)
        assert person.chat()["calls"][0]["rule"] == "role"
    assert ("Knows things." in str(model.requests), oracle.tokens) == (False, [])


@pytest.mark.parametrize("change", [{"allowed_tools": ["delegate_task"]}, {"delegates": ["coder"]}])
def test_the_agent_needs_the_right_too(oracle, owner, model, change):
    Agent.objects.filter(slug="manager").update(**change)
    model.will(DELEGATE)
    assert (owner.chat()["calls"][0]["verdict"], oracle.tokens) == ("deny", [])


@pytest.mark.parametrize(("words", "verdict"), [("hi", "ask"), ("Ask the oracle twice", "allow")])
def test_a_peers_answer_exposes_the_run_and_a_task_is_a_send(oracle, owner, model, words, verdict):
    model.will(DELEGATE, DELEGATE)
    assert [one["verdict"] for one in owner.chat(words)["calls"]] == ["allow", verdict]
    assert model.requests[1].last.startswith("<outside-text")


def test_a_card_that_names_another_origin_gets_no_token(oracle, owner, model):
    owner.patch(f"/api/a2a/peers/{oracle.caller.row['id']}", {"url": oracle.url.replace("127.0.0.1", "localhost")})
    model.will(DELEGATE)
    assert ("names another origin" in owner.chat()["reply"], oracle.tokens) == (True, [])


def test_cancelling_the_run_cancels_the_peers_task(oracle, owner, model):
    model.will(call("delegate_task", agent="oracle", task="Hang"))
    run = starting.start(starting.Request(person=owner.person, source="api", text="hi"))
    until(lambda: AuditEntry.objects.filter(action="egress.connect").count() > 2)
    owner.post(f"/api/runs/{run.pk}/cancel")
    until(lambda: oracle.cancelled)
