"""How punctual a job is, and what waiting for it costs.

Punctuality: twenty one-off jobs are set, through the API, for instants that fall at different points between two ticks.
Each delay runs from a job's instant until its result arrives on a WebSocket, so it includes the whole run against a
stub model that answers at once. A burst of 200 jobs for one instant is timed the same way.

Idle cost: processor time over 30 seconds of a server that holds 20 jobs and has nothing due.

Exits with 1 if a lone job took 2 seconds or more, or the idle server 2% of a core or more.
"""

import json
import statistics
import sys
import time
from datetime import UTC, datetime

import psutil
from websockets.sync.client import connect

from benchmarks.harness import OpenSpider, StubModel, check

IDLE_SECONDS = 30


def delays(server: OpenSpider, offsets: list[float]) -> list[float]:
    with connect(f"ws://127.0.0.1:{server.port}/?apiKey={server.key}", proxy=None, max_queue=None) as socket:
        due, found, began = {}, [], time.time()
        for offset in offsets:
            instant = datetime.fromtimestamp(began + offset, UTC).isoformat()
            job = {"description": "Benchmark", "prompt": "[[say done]]", "runAt": instant}
            due[server.request("POST", "/api/cron", job)["job"]["id"]] = began + offset
        while due:
            if (event := json.loads(socket.recv(120)))["type"] == "cron_result":
                check(event["data"]["status"] == "done", event)
                found.append(time.time() - due.pop(event["data"]["jobId"]))
    return found


def idle_percent(server: OpenSpider) -> float:
    for _ in range(20):
        server.request("POST", "/api/cron", {"description": "Tomorrow", "prompt": "hi", "intervalHours": 24})
    time.sleep(3)
    return float(psutil.Process(server.process.pid).cpu_percent(IDLE_SECONDS))


def main() -> None:
    with StubModel() as model, OpenSpider(model, OPENSPIDER_MAX_JOBS="200") as server:
        lone = delays(server, [3 + number * 1.05 for number in range(20)])
        print(f"Instant to result: median {statistics.median(lone):.2f} s, worst {max(lone):.2f} s")
        print(f"200 jobs at one instant: the last result after {max(delays(server, [15] * 200)):.1f} s")
        print(f"Idle: {(idle := idle_percent(server)):.1f}% of a core")
    sys.exit(max(lone) >= 2 or idle >= 2)


if __name__ == "__main__":
    main()
