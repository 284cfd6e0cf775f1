"""What a burst of strangers' messages does to a contact.

Two real servers each poll a fake Telegram of their own. One gets 10,000 messages at once, half from 50 strangers who
repeat themselves and half each from a new one, with a contact's message after every 200th. Each of those must be
answered, in order, and no stranger may be. Afterwards the contact's turn, from the update to the reply, is timed on
both servers in alternating rounds. The flooded one may take at most twice as long.
"""

import queue
import time
from functools import partial

from benchmarks.harness import OpenSpider, StubModel, alternate, check, median_ms, word
from tests.fakes.telegram import Telegram
from tests.waiting import until

STRANGERS, REPEATERS, EVERY = 10_000, 50, 200
CONTACT, ADMIN = "1", "2"


class Bot:
    def __init__(self, server: OpenSpider) -> None:
        self.server, self.telegram, self.replies = server, Telegram(), queue.Queue[str]()
        self.telegram.on_send = lambda sent: self.replies.put(sent.text) if sent.chat == CONTACT else None
        for identifier, role in ((CONTACT, "friend"), (ADMIN, "admin")):
            identities = [{"platform": "telegram", "identifier": identifier}]
            server.request("POST", "/api/contacts", {"name": role, "role": role, "identities": identities})
        server.request("POST", "/api/messengers", self.telegram.settings)
        until(lambda: server.request("GET", "/api/health")["components"]["telegram"] == "connected")

    def ask(self) -> str:
        self.telegram.write(CONTACT, f"[[say {(said := word())}]]")
        return said

    def expect(self, said: str) -> None:
        check(said in (reply := self.replies.get(timeout=120)), reply)

    def turn(self) -> None:
        self.expect(self.ask())

    def database_mib(self) -> float:
        return (self.server.home / "state" / "openspider.sqlite3").stat().st_size / 2**20


def flood(bot: Bot) -> None:
    size, began, owed = bot.database_mib(), time.perf_counter(), []
    for number in range(1, STRANGERS + 1):
        bot.telegram.write(str(10_000 + number if number % 2 else 100 + number // 2 % REPEATERS), "Buy now! " * 20)
        if number % EVERY == 0:
            owed.append(bot.ask())
    for said in owed:
        bot.expect(said)
    seconds = time.perf_counter() - began
    check({sent.chat for sent in bot.telegram.sent} == {CONTACT, ADMIN}, bot.telegram.sent)
    print(f"{STRANGERS:,} strangers' messages taken in {seconds:.1f} s ({STRANGERS / seconds:,.0f} a second)")
    print(f"The contact's {len(owed)} messages among them were all answered, in order")
    print(
        f"Notices to the admin: {len(bot.telegram.texts(ADMIN))}; database growth: {bot.database_mib() - size:.1f} MiB"
    )


def main() -> None:
    with StubModel() as model, OpenSpider(model) as one, OpenSpider(model) as other:
        flooded, calm = Bot(one), Bot(other)
        flood(flooded)
        for _ in range(STRANGERS // EVERY):  # So that both conversations are equally long.
            calm.turn()
        ms = alternate({name: partial(median_ms, bot.turn) for name, bot in {"flooded": flooded, "calm": calm}.items()})
    ratio = ms["flooded"] / ms["calm"]
    print(f"A contact's turn: {ms['flooded']:.1f} ms after the flood, {ms['calm']:.1f} ms with none: {ratio:.2f} times")
    check(ratio <= 2, ratio)


if __name__ == "__main__":
    main()
