"""Runs schemathesis over the whole OpenAPI schema of a real server, with the owner's key. Exits 1 on any 500.

The fuzzer configures messengers, model servers and MCP servers with addresses that it makes up. So that nothing is
dialled, all of it runs in a network namespace that has only loopback, with the file system read-only but for a fresh
temporary folder. Needs bubblewrap. The argument is the number of examples for each operation.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import OpenSpider, StubModel, call

CONFINED = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/var/tmp", "--tmpfs", "/run"]
CONFINED += ["--unshare-net", "--unshare-pid", "--die-with-parent", "--setenv", "TMPDIR", "/var/tmp"]
CONFINED += ["--setenv", "OPENSPIDER_FUZZ", "confined"]
# 502 and 503 are the right answers about a model or a messenger that is not there.
CONFIG = """
[checks]
enabled = false
not_a_server_error = { enabled = true, expected-statuses = ["2xx", "3xx", "4xx", 502, 503] }
"""


def fuzz(examples: str) -> int:
    with StubModel() as model, OpenSpider(model) as server:
        identities = [{"platform": "bridge", "identifier": "sam"}]
        server.request("POST", "/api/contacts", {"name": "Sam", "identities": identities})
        for sender in ("sam", "stranger"):
            message = {"platform": "bridge", "sender": sender, "id": "1", "text": "hi", "wait": True}
            server.request("POST", "/api/messages", message)
        server.chat(call("write_file", path="note.txt", content="walrus"))
        schema = server.request("GET", "/api/schema")
        (server.home / "schema.json").write_text(json.dumps(schema))
        (server.home / "schemathesis.toml").write_text(CONFIG)
        command = [str(Path(sys.executable).with_name("schemathesis")), "run", "schema.json", "--url", server.url]
        command += ["--max-examples", examples, "--seed", "1", "--generation-database", "none"]
        command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
        failed = 0
        # The routes that can pause the gateway or revoke the key come last.
        for choice in (
            ["--exclude-path-regex", "^/api/(keys|installation)"],
            ["--include-path-regex", "^/api/installation"],
            ["--include-path-regex", "^/api/keys"],
        ):
            done = subprocess.run([*command, *choice, "-H", f"X-API-Key: {server.key}"], cwd=server.home, check=False)
            failed |= done.returncode
        log = (server.home / "server.log").read_text()
        if "Traceback" in log:
            print(log[log.index("Traceback") :][:200_000])
    return failed or "Traceback" in log


if __name__ == "__main__":
    if os.environ.get("OPENSPIDER_FUZZ") == "confined":
        sys.exit(fuzz(sys.argv[1] if sys.argv[1:] else "25"))
    os.execvp("bwrap", ["bwrap", *CONFINED, sys.executable, "-m", "benchmarks.fuzz", *sys.argv[1:]])
