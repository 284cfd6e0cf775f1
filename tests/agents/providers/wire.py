"""What each provider sends over the wire for the same answer: some text, then one signed tool call if asked."""

import json

SIGNATURE = "c2lnbmVk"
ARGUMENTS = {"path": "a.txt"}
PIECES = ["Hel", "lo."]


def events(chunks, named=False):
    return [(f"event: {c['type']}\n" if named else "") + f"data: {json.dumps(c)}\n\n" for c in chunks]


def completion(message, finish="stop", **more):
    return {"choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}], **more}


def delta(finish=None, **piece):
    return {"choices": [{"index": 0, "delta": piece, "finish_reason": finish}]}


def custom(stream, tool):
    usage = {"prompt_tokens": 11, "completion_tokens": 7}
    call = {"index": 0, "id": "c1", "type": "function", "extra_content": {"google": {"thought_signature": SIGNATURE}}}
    text = json.dumps(ARGUMENTS)
    if not stream:
        calls = [{**call, "function": {"name": "read_file", "arguments": text}}] if tool else None
        return completion({"content": "Hello.", "tool_calls": calls}, usage=usage)
    chunks = [delta(content=piece) for piece in PIECES]
    if tool:
        chunks.append(delta(tool_calls=[{**call, "function": {"name": "read_file", "arguments": text[:5]}}]))
        chunks.append(delta(tool_calls=[{"index": 0, "function": {"arguments": text[5:]}}]))
    return [*events([*chunks, delta("stop"), {"choices": [], "usage": usage}]), "data: [DONE]\n\n"]


def anthropic(stream, tool):
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": SIGNATURE}
    use = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": ARGUMENTS}
    text = {"type": "text", "text": "Hello."}
    stop = "tool_use" if tool else "end_turn"
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-6"}
    usage = {"input_tokens": 11, "output_tokens": 7}
    if not stream:
        return {**message, "content": [thinking, text, use] if tool else [text], "stop_reason": stop, "usage": usage}
    blocks = [({**text, "text": ""}, [{"type": "text_delta", "text": piece} for piece in PIECES])]
    if tool:
        thoughts = [{"type": "thinking_delta", "thinking": "Hmm."}, {"type": "signature_delta", "signature": SIGNATURE}]
        blocks.insert(0, ({**thinking, "thinking": "", "signature": ""}, thoughts))
        blocks.append(({**use, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}]))
    chunks = [{"type": "message_start", "message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}}}]
    for index, (block, changes) in enumerate(blocks):
        chunks.append({"type": "content_block_start", "index": index, "content_block": block})
        chunks += [{"type": "content_block_delta", "index": index, "delta": change} for change in changes]
        chunks.append({"type": "content_block_stop", "index": index})
    chunks.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}})
    return events([*chunks, {"type": "message_stop"}], named=True)


def google(stream, tool):
    def candidate(parts, **more):
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, **more}],
            "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18},
            "modelVersion": "gemini-3.8-flash",
        }

    calls = [{"functionCall": {"name": "read_file", "args": ARGUMENTS}, "thoughtSignature": SIGNATURE}] if tool else []
    if not stream:
        return candidate([{"text": "Hello."}, *calls], finishReason="STOP")
    chunks = [candidate([{"text": piece}]) for piece in PIECES]
    return events([*chunks, candidate(calls or [{"text": ""}], finishReason="STOP")])


def openai(stream, tool):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    content = [{"type": "output_text", "text": "Hello.", "annotations": []}]
    text = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read_file", "status": "completed"}
    call["arguments"] = json.dumps(ARGUMENTS)
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "gpt-6.1-terra",
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": [reasoning, text, call] if tool else [text],
        "usage": {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18, **details},
    }
    if not stream:
        return response
    chunks = [
        {"type": "response.created", "response": {**response, "status": "in_progress", "output": [], "usage": None}}
    ]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        chunks.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if item is text:
            chunks += [{"type": "response.output_text.delta", **at, "content_index": 0, "delta": p} for p in PIECES]
        if item is call:
            chunks.append({"type": "response.function_call_arguments.delta", **at, "delta": call["arguments"]})
        chunks.append({"type": "response.output_item.done", "output_index": index, "item": item})
    chunks.append({"type": "response.completed", "response": response})
    return events([{**chunk, "sequence_number": number} for number, chunk in enumerate(chunks)], named=True)
