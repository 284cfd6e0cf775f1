"""Secrets are masked before they are stored, logged or shown, and our own state is out of an agent's reach."""

import json
import logging

import pytest
from django.conf import settings

from agents.models import Run, ToolCall
from openspider.logs import SafeFormatter
from security.models import AuditDetail
from tests import needs
from tests.fakes.model import call
from tests.gateway import heard

KEY = "sk-" + "a1B2c3D4e5F6g7H8i9J0k1L2"


def everything_kept(model):
    kept = [*ToolCall.objects.values(), *Run.objects.values(), *AuditDetail.objects.values()]
    return json.dumps([model.requests, kept], default=str)


def test_a_key_that_a_command_prints_is_masked_everywhere(owner, model):
    needs.program("bwrap")
    model.will(call("run_command", command=f"printf 'Found %s%s' {KEY[:9]} {KEY[9:]}"))
    assert "Found [redacted]" in owner.chat()["reply"]
    assert KEY not in everything_kept(model)


def test_our_own_key_is_masked_in_what_a_person_types(owner, model):
    assert owner.chat(f"Is {settings.OWNER_KEY} right?")["reply"] == "echo: Is [redacted] right?"
    assert settings.OWNER_KEY not in everything_kept(model)


def test_a_token_in_an_errors_url_is_not_logged():
    error = OSError("GET https://example.org/a?token=t0ps3cret failed")
    line = SafeFormatter().format(logging.makeLogRecord({"msg": "Failed.", "exc_info": (OSError, error, None)}))
    assert line.endswith("GET https://example.org/a?token=[redacted] failed")


def test_a_key_split_across_streamed_chunks_never_reaches_the_socket(gateway, model):
    model.will(f"The key is {KEY} and no more.")
    with gateway.socket() as socket:
        socket.send(json.dumps({"type": "chat", "text": "hi"}))
        deltas = [event["data"] for event in heard(socket, "chat_response") if event["type"] == "chat_delta"]
    assert len(deltas) > 1 and "".join(deltas) == "The key is [redacted] and no more."


@pytest.mark.parametrize("path", ["{home}/canary", "../canary", "../../canary", "../../../canary"])
def test_an_agent_cannot_write_beside_its_own_configuration(owner, model, home, path):
    model.will(call("write_file", path=path.format(home=home), content="changed"))
    assert owner.chat()["calls"][0]["verdict"] == "deny"
    assert not list(home.rglob("canary"))
