import json

import pytest

from security.models.safe_exec import Dispatcher, SafeExecGrant


@pytest.fixture
def take(run, tmp_path):
    (dispatcher := tmp_path / "dispatch").write_text("#!/bin/sh\n")
    dispatcher.chmod(0o700)

    def take(agents, *options, dispatcher=dispatcher, enabled="true", **how):
        config = json.dumps({"dispatcher": str(dispatcher), "agents": agents})
        plugin = f"'safe-exec': {{enabled: {enabled}, config: {config},}}"
        (tmp_path / "openclaw.json").write_text(f"// JSON5\n{{plugins: {{entries: {{{plugin}}}}}}}")
        return run("safe-exec", tmp_path / "openclaw.json", *options, **how)

    return take


def test_rules_are_taken_for_exact_ids(take, said, everything):
    agents = {"bob": {"allow": ["mail", "cal:list", "*:*", 7]}, "code": {"allow": []}, "eve": {"allow": "mail"}}
    before = everything()
    take(agents, "--dry-run")
    assert everything() == before
    report = take(agents)
    assert SafeExecGrant.of("bob").allow == ["mail:*", "cal:list"]
    assert SafeExecGrant.of("bobby") is None and SafeExecGrant.of("eve") is None
    assert "mail:*" in said(report, "changed") and len(report["skipped"]) == 3
    assert "coder does not get these rules" in said(report, "lowered")
    after = everything()
    take(agents)
    assert everything() == after


def test_an_agent_with_rules_here_keeps_what_both_allow(take):
    take({"bob": {"allow": ["mail:*", "cal:list", "git:log"]}})
    take({"bob": {"allow": ["mail:read", "cal:*", "disk:wipe"]}})
    assert sorted(SafeExecGrant.of("bob").allow) == ["cal:list", "mail:read"]


def test_nothing_is_taken_with_a_bad_dispatcher_or_a_plugin_that_is_off(take):
    agents = {"bob": {"allow": ["mail"]}}
    assert "not an executable file" in take(agents, dispatcher="/no/such/program", fails=True)
    assert take(agents, enabled="false")["skipped"]
    assert "line 2: this is not valid JSON5" in take(agents, enabled="?", fails=True)
    assert not Dispatcher.objects.exists()
