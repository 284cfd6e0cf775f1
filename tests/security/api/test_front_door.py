from ipaddress import ip_network

import pytest
import time_machine

from security.api.door import caller
from tests import cast


@pytest.fixture
def limited(home, settings):
    settings.RATES = {"api": "3/m", "chat": "2/m", "check": "3/m"}
    with time_machine.travel(1_800_000_000, tick=False):
        yield


@pytest.mark.parametrize(
    "path", ["/api/health", "/api/contacts", "/nowhere", "/admin/login/", "/static/admin/css/base.css"]
)
def test_every_reply_has_the_headers(home, path):
    headers = cast.Api().get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-src 'none'" in policy and "unsafe" not in policy
    assert (headers["X-Frame-Options"], headers["X-Content-Type-Options"]) == ("SAMEORIGIN", "nosniff")
    assert headers["Referrer-Policy"] == "no-referrer"
    assert "max-age" in headers["Strict-Transport-Security"]


def test_a_key_is_needed_in_either_header(owner):
    assert cast.Api().get("/api/contacts").status_code == 401
    assert cast.Api("0" * 64).get("/api/contacts").status_code == 401
    assert cast.Api().get("/api/contacts", headers={"Authorization": f"Bearer {owner.key}"}).status_code == 200


def test_health_is_public_and_its_detail_is_not(owner, guest):
    assert cast.Api().get("/api/health").json() == guest.get("/api/health").json() == {"status": "green"}
    assert "llm" in owner.get("/api/health").json()["components"]


def test_the_rate_is_counted_for_each_key_and_for_keyless_callers_by_address(owner, guest, limited):
    replies = [owner.get("/api/runs") for _ in range(4)]
    assert [(one.status_code, one["RateLimit-Remaining"]) for one in replies] == [
        (200, "2"),
        (200, "1"),
        (200, "0"),
        (429, "0"),
    ]
    assert int(replies[-1]["Retry-After"]) > 0
    assert replies[0]["RateLimit-Policy"] == "3;w=60"
    assert guest.get("/api/runs").status_code == 200
    guesses = [cast.Api(f"guess{n}").get("/api/runs", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(4)]
    assert [one.status_code for one in guesses] == [401, 401, 401, 429]


def test_chat_has_a_lower_rate(owner, limited):
    assert [owner.post("/api/chat", {"text": "/help"}).status_code for _ in range(3)] == [200, 200, 429]


def test_a_bridge_is_limited_for_each_sender_and_strangers_share_a_bucket(owner, friend, guest, limited):
    def hand_in(sender, id):
        return owner.post(
            "/api/messages", {"platform": "whatsapp", "sender": sender, "id": id, "text": "/help"}
        ).status_code

    assert [hand_in(friend.number, n) for n in range(3)] == [200, 200, 429]
    assert [hand_in(f"+1555010000{n}", n) for n in range(3)] == [200, 200, 429]
    assert hand_in(guest.number, 0) == 200


def test_forwarding_headers_count_only_from_a_configured_proxy(settings):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    assert caller("127.0.0.1", "198.51.100.1, 192.0.2.7") == "192.0.2.7"
    assert caller("192.0.2.9", "192.0.2.7") == "192.0.2.9"
    assert caller("127.0.0.1", "") == "127.0.0.1"


def test_an_unknown_host_is_refused(owner):
    assert owner.get("/api/health", headers={"Host": "rebound.test"}).status_code == 400


@pytest.mark.parametrize(
    ("origin", "allowed"), [("http://localhost:5173", True), ("http://localhost.evil.test", False), ("null", False)]
)
def test_cors_is_for_localhost_and_never_with_cookies(owner, origin, allowed):
    headers = owner.get("/api/runs", headers={"Origin": origin}).headers
    assert ("Access-Control-Allow-Origin" in headers) == allowed
    assert "Access-Control-Allow-Credentials" not in headers


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b"{", 400, id="cut"),
        pytest.param(b"[]", 400, id="list"),
        pytest.param(b"\xff\xfe", 400, id="not text"),
        pytest.param(b'{"text": "\\ud800"}', 400, id="surrogate"),
        pytest.param(b'{"text": "a\\u0000"}', 400, id="nul"),
        pytest.param(b'{"text": {"a": 1}}', 400, id="type"),
        pytest.param(b'{"text": "  "}', 400, id="blank"),
        pytest.param(b'{"text": "a", "agent": "nobody"}', 404, id="agent"),
        pytest.param(b'{"a":' * 100_000 + b"1" + b"}" * 100_000, 400, id="deep"),
        pytest.param(b'{"text": "' + b"a" * 200_000 + b'"}', 413, id="long"),
        pytest.param(b" " * 3_000_000, 413, id="large"),
    ],
)
def test_bad_input_gets_a_sentence(owner, body, status):
    response = owner.post("/api/chat", body)
    assert response.status_code == status
    assert response.json()["error"].endswith(".")
