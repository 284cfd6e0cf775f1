"""The machine or a peer misbehaves: a clear error, guards closed, and recovery without help."""

import contextlib
import socket
import sqlite3
import sys
import threading
from pathlib import Path

import psutil

from tests import needs
from tests.fakes.model import Gate, call
from tests.waiting import until


def test_a_full_disk(gateways, model, template):
    gateway = gateways()
    small_disk = [
        needs.program("bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--size",
        str(32 * 2**20),
        "--tmpfs",
        str(gateway.home),
    ]
    gateway.wrapper = [
        *small_disk,
        "--die-with-parent",
        "sh",
        "-c",
        f'cp -r {template}/. {gateway.home} && exec "$@"',
        "-",
    ]
    api = gateway.start().api
    filler = Path(f"/proc/{psutil.Process(gateway.process.pid).children()[0].pid}/root{gateway.home}/filler")
    model.will(gate := Gate(call("remember", text="kept")), call("remember", text="kept"))
    message = {"platform": "slack", "sender": "sam", "id": "1", "text": "hi"}
    api.post(
        "/api/contacts",
        json={"name": "Sam", "role": "friend", "identities": [{"platform": "slack", "identifier": "sam"}]},
    )
    run = api.post("/api/messages", json=message).json()["run"]
    gate.wait()
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(33 * 2**20))

    refused = api.post("/api/chat", json={"text": "x" * 90_000})
    assert refused.status_code == 503
    assert "database is not available" in refused.json()["error"]
    gate.open()
    until(lambda: "will go on from its last checkpoint" in gateway.output)
    assert api.get("/api/audit?action=tool.call").json()["results"] == []

    filler.unlink()
    until(lambda: api.get(f"/api/runs/{run}").json()["status"] == "done")
    assert len(api.get(f"/api/runs/{run}").json()["calls"]) == 1
    assert api.post("/api/chat", json={"text": "hi"}).json()["status"] == "done"


def test_a_locked_database_delays_a_message_and_loses_none(gateway, model):
    other = sqlite3.connect(
        gateway.home / "openspider.sqlite3", isolation_level=None, check_same_thread=False, timeout=60
    )
    other.execute("BEGIN IMMEDIATE")
    asked_meanwhile = []
    threading.Timer(1, lambda: (asked_meanwhile.extend(model.requests), other.close())).start()
    assert gateway.api.post("/api/chat", json={"text": "hi"}).json()["reply"] == "echo: hi"
    assert asked_meanwhile == []


def test_a_client_that_stops_reading_is_dropped_and_holds_up_nobody(gateways, model):
    gateway = gateways()
    hasty = "import sys, openspider.cli, openspider.transport as t; t.STALL_SECONDS = 1"
    gateway.wrapper = [sys.executable, "-c", f"{hasty}; del sys.argv[1:4]; openspider.cli.main()"]
    api = gateway.start().api
    model.otherwise = "word " * 200_000
    server = psutil.Process(gateway.process.pid)
    with socket.create_connection(("127.0.0.1", gateway.port)) as deaf:
        lines = [f"GET /?apiKey={gateway.key} HTTP/1.1", f"Host: 127.0.0.1:{gateway.port}", "Upgrade: websocket"]
        lines += ["Connection: Upgrade", "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==", "", ""]
        deaf.sendall("\r\n".join(lines).encode())
        assert b" 101 " in deaf.recv(200)

        def connected():
            return any(one.raddr and one.raddr.port == deaf.getsockname()[1] for one in server.net_connections())

        assert connected()
        for turn in range(12):
            assert api.post("/api/chat", json={"text": "hi", "conversation": str(turn)}).json()["status"] == "done"
        until(lambda: not connected(), 15)
