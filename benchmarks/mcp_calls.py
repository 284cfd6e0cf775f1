"""What OpenSpider adds to a warm MCP call. The target is at most the SDK's own time for that call, plus 5 ms.

The server is the real `mcp-server-time`. The SDK's client calls it directly, with no sandbox. OpenSpider calls it in
the sandbox, in a turn that is sent over HTTP and answered by the stub model. Such a turn asks the model twice, so the
call's cost is that turn, less a plain turn, less one more request to the stub. The overhead is that cost less the
SDK's time. It holds the decision, the audit rows, their commits, redaction, and our share of the second request.
Each figure is the median of alternating rounds.
"""

import sys
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.harness import OpenSpider, StubModel, alternate, call, check, median_ms, word

PROGRAM = str(Path(sys.executable).with_name("mcp-server-time"))
TOOL, ARGUMENTS, ANSWER = "get_current_time", {"timezone": "Asia/Tokyo"}, "+09:00"
ALLOWANCE_MS = 5


def main() -> None:
    with (
        StubModel() as model,
        OpenSpider(model) as ours,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(StdioServerParameters(command=PROGRAM))) as client,
    ):
        server = ours.request("POST", "/api/mcp/servers", {"name": "time", "command": PROGRAM})
        listing = ours.request("POST", f"/api/mcp/servers/{server['id']}/refresh")
        check(listing["tools"], listing)
        for tool in listing["tools"]:
            ours.request("POST", f"/api/mcp/tools/{tool['id']}/confirm", {"kind": "read"})

        def directly() -> None:
            result = portal.call(client.call_tool, TOOL, ARGUMENTS)
            check(ANSWER in result.content[0].text, result)

        def stub() -> None:
            messages = [{"role": "user", "content": "[[say a]]"}]
            model.request("POST", "/v1/chat/completions", {"model": "stub", "messages": messages})

        # Each turn opens a conversation, so that all carry the same history.
        works = {
            "sdk": directly,
            "stub": stub,
            "plain": lambda: ours.plain_turn(word()),
            "turn": lambda: ours.expect(ANSWER, call(f"mcp__time__{TOOL}", **ARGUMENTS), word()),
        }
        for work in works.values():
            work()
        ms = alternate({name: partial(median_ms, work) for name, work in works.items()}, rounds=9)

    overhead, target = ms["turn"] - ms["plain"] - ms["stub"] - ms["sdk"], ms["sdk"] + ALLOWANCE_MS
    print(f"The SDK's own call         {ms['sdk']:6.2f} ms")
    print(f"A request to the stub      {ms['stub']:6.2f} ms")
    print(f"A plain turn               {ms['plain']:6.2f} ms")
    print(f"A turn with the MCP call   {ms['turn']:6.2f} ms")
    print(f"Our overhead               {overhead:6.2f} ms, {overhead / target:.2f} of the {target:.2f} ms allowed")
    sys.exit(overhead > target)


if __name__ == "__main__":
    main()
