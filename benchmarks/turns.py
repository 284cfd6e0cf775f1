"""Times whole turns through OpenSpider and nanobot, side by side.

Both are real server processes that answer `POST /v1/chat/completions` from the same client, against the same instant
stub model, so what is timed is the gateway alone. OpenSpider runs with its guards, sandbox and durable commits on, and
only its rate limits and budgets raised; nanobot runs with its defaults, which do not sandbox commands. Every reply
must contain a random word that only the model, the file or the command could have supplied.

Each figure is the median of rounds in which the two take turns. A round of turns is the median of 20 in a new
conversation. Memory is the proportional set size one second after the first turn of a restarted server. A restart is
timed from the launch of the process, on a home that has been used, to its first answer.
"""

import argparse
import secrets
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import peers
from benchmarks.harness import Gateway, OpenSpider, StubModel, alternate, call, median_ms, milliseconds

TURNS = 20
CONVERSATIONS = 8


def word() -> str:
    return secrets.token_hex(4)


def plain(gateway: Gateway) -> float:
    return median_ms(partial(gateway.plain_turn, word()), TURNS)


def file_read(gateway: Gateway) -> float:
    # A new file for each turn, since nanobot answers a repeated read with a note instead of the text.
    files, conversation = {f"{word()}.txt": word() for _ in range(TURNS)}, word()
    script = "; ".join(f"echo {content} > {name}" for name, content in files.items())
    gateway.chat(call(gateway.command_tool, command=script), word())
    return statistics.median(
        milliseconds(partial(gateway.expect, content, call("read_file", path=name), conversation))
        for name, content in files.items()
    )


def command(gateway: Gateway) -> float:
    conversation = word()

    def turn() -> None:
        # Only a shell that really ran joins the halves.
        left, right = word(), word()
        gateway.expect(left + right, call(gateway.command_tool, command=f"printf %s%s {left} {right}"), conversation)

    return median_ms(turn, TURNS)


def throughput(gateway: Gateway) -> float:
    def converse(conversation: str) -> None:
        for _ in range(TURNS // 2):
            gateway.plain_turn(conversation)

    with ThreadPoolExecutor(CONVERSATIONS) as pool:
        taken = milliseconds(lambda: list(pool.map(converse, [word() for _ in range(CONVERSATIONS)])))
    return CONVERSATIONS * (TURNS // 2) / taken * 1000


def request_size(model: StubModel, gateway: Gateway) -> float:
    gateway.expect("Hello.", "hi", word())
    return model.stats()["last_bytes"] / 1000


def restart(gateway: Gateway) -> float:
    gateway.stop()
    return (milliseconds(gateway.start) + milliseconds(partial(gateway.plain_turn, word()))) / 1000


def idle_memory(gateway: Gateway) -> float:
    time.sleep(1)
    return gateway.memory_mib()


def compare(rounds: int) -> None:
    with StubModel() as model, OpenSpider(model) as ours, peers.Nanobot(model) as theirs:
        # Each target is the highest that our figure may be as a share of theirs, or for a rate the lowest.
        rows: list[tuple[str, Callable[[Gateway], float], str, float, int]] = [
            ("Plain turn", plain, "ms", 1 / 4, rounds),
            ("Turn with a file read", file_read, "ms", 1 / 2, rounds),
            ("Turn with a command (theirs unsandboxed)", command, "ms", 1 / 2, rounds),
            (f"Turns a second, {CONVERSATIONS} conversations", throughput, "/s", 4, min(rounds, 3)),
            ('Model request for "hi"', partial(request_size, model), "KB", 1 / 3, 1),
            ("Restart to first answer", restart, "s", 1.25, min(rounds, 3)),
            ("Idle memory (PSS) after a turn", idle_memory, "MiB", 1.1, 1),
        ]
        for gateway in (ours, theirs):
            gateway.plain_turn("warm-up")
        print(f"| | OpenSpider | nanobot {peers.VERSION} | Ours / theirs | Target | |\n|---|---|---|---|---|---|")
        for title, measure, unit, target, times in rows:
            figures = alternate({gateway: partial(measure, gateway) for gateway in (ours, theirs)}, times)
            ratio = figures[ours] / figures[theirs]
            bound, met = ("at least", ratio >= target) if unit == "/s" else ("at most", ratio <= target)
            cells = [f"{figures[gateway]:.1f} {unit}" for gateway in (ours, theirs)]
            verdict = "met" if met else "missed"
            print(f"| {title} | {' | '.join(cells)} | {ratio:.2f} | {bound} {target:.2f} | {verdict} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(peers.INSIDE, action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        compare(options.rounds)
    else:
        print(peers.offline("benchmarks.turns", "--rounds", str(options.rounds)), end="")
