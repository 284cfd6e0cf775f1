"""An instant Chat Completions server, run as `python -m benchmarks.stub_model PORT`.

It obeys orders in the last user message:

    [[say WORDS]]             answer with those words (the default is "Hello.")
    [[call TOOL {JSON}]]      call the tool, then answer with the start of its result; several are called side by side
    [[wait SECONDS]]          be that slow

`GET /stats` gives the number of requests so far and the size of the last.
"""

import asyncio
import re
import sys
from typing import Any

import orjson
from aiohttp import web

ORDER = re.compile(r"\[\[(say|call|wait) (.*?)\]\](?!\])", re.DOTALL)
QUOTED = 1000
stats = {"requests": 0, "last_bytes": 0}


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


async def answer(messages: list[dict[str, Any]]) -> dict[str, Any]:
    asked = max(place for place, message in enumerate(messages) if message["role"] == "user")
    # A gateway may add a user message of its own, with context, after the one that gives the orders.
    if not ORDER.search(text_of(messages[asked])):
        for place in reversed(range(asked)):
            if messages[place]["role"] == "assistant" and not messages[place].get("tool_calls"):
                break
            if messages[place]["role"] == "user" and ORDER.search(text_of(messages[place])):
                asked = place
                break
    if results := [text_of(message)[:QUOTED] for message in messages[asked:] if message["role"] == "tool"]:
        return {"content": "\n".join(results)}
    words, calls = "Hello.", []
    for verb, rest in ORDER.findall(text_of(messages[asked])):
        if verb == "say":
            words = rest
        elif verb == "wait":
            await asyncio.sleep(float(rest))
        else:
            function = dict(zip(("name", "arguments"), rest.split(" ", 1), strict=True))
            identifier = f"call_{stats['requests']}_{len(calls)}"
            calls.append({"index": len(calls), "id": identifier, "type": "function", "function": function})
    return {"content": None, "tool_calls": calls} if calls else {"content": words}


async def completions(request: web.Request) -> web.Response:
    raw = await request.read()
    stats.update(requests=stats["requests"] + 1, last_bytes=len(raw))
    body = orjson.loads(raw)
    message = {"role": "assistant", **await answer(body["messages"])}
    streamed = body.get("stream")
    finish = "tool_calls" if "tool_calls" in message else "stop"
    reply = orjson.dumps(
        {
            "id": "stub",
            "object": "chat.completion.chunk" if streamed else "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": len(raw) // 4, "completion_tokens": 8, "total_tokens": len(raw) // 4 + 8},
        }
    )
    if streamed:
        return web.Response(body=b"data: " + reply + b"\n\ndata: [DONE]\n\n", content_type="text/event-stream")
    return web.Response(body=reply, content_type="application/json")


async def statistics(request: web.Request) -> web.Response:
    return web.json_response(stats)


if __name__ == "__main__":
    app = web.Application(client_max_size=2**27)
    app.add_routes([web.post("/v1/chat/completions", completions), web.get("/stats", statistics)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, backlog=1024)
