"""A stand-in for the API that plays a turn and refuses illegal continuations.

Its rules are written apart from `check_request`, so that each can catch the other out.
"""

import json
import re
from itertools import pairwise

from . import wire as w
from .loopback import refusal

TOOLS = [
    {"name": "lookup", "input_schema": {"type": "object"}},
    {"type": "web_search_20250305", "name": "web_search"},
    {"type": "web_fetch_20250910", "name": "web_fetch"},
    {"type": "code_execution_20260120", "name": "code_execution"},
]
REQUEST = {
    "model": "model-a",
    "max_tokens": 99,
    "messages": [{"role": "user", "content": "Go"}],
    "tools": TOOLS,
    "mcp_servers": [{"type": "url", "name": "docs", "url": "https://docs.example"}],
}
DONE = w.text(1, "Do", "ne")
FROM_CODE = {"caller": w.from_code("c1")}
PREFILLED = {"type": "tool_use", "id": "t2", "name": "lookup", "input": {"q": 2}, **FROM_CODE}

TURNS = {
    "round trip": [
        w.reply(
            w.thinking(0, "Hm"), w.call(1, "t1", '{"q":1}'), w.call(2, "t2"), reason="tool_use"
        ),
        w.reply(w.text(0, "Done")),
    ],
    "double pause": [
        w.reply(w.text(0, "Looking"), w.server_call(1, "s1"), reason="pause_turn"),
        w.reply(w.result(0, "s1"), w.server_call(1, "s2"), reason="pause_turn"),
        w.reply(w.result(0, "s2"), DONE),
    ],
    "deferred fetch": [
        w.reply(w.server_call(0, "s1", name="web_fetch"), w.call(1, "t1"), reason="tool_use"),
        w.reply(w.result(0, "s1", type="web_fetch_tool_result"), DONE),
    ],
    "deferred MCP": [
        w.reply(
            w.call(0, "t1"),
            w.call(1, "m1", type="mcp_tool_use", server_name="docs"),
            reason="tool_use",
        ),
        w.reply(w.result(0, "m1", type="mcp_tool_result"), DONE),
    ],
    "from code": [
        w.reply(
            w.server_call(0, "c1", name="code_execution"),
            w.call(1, "t1", input={"q": 1}, **FROM_CODE),
            reason="tool_use",
            container={"id": "box_1"},
        ),
        w.sse(w.start(content=[PREFILLED], stop_reason="tool_use"), w.STOP),
        w.reply(w.result(0, "c1", type="code_execution_tool_result"), DONE),
    ],
    "invalid input": [
        w.reply(w.call(0, "t1", "{oops"), reason="tool_use"),
        w.reply(w.text(0, "Done")),
    ],
}


def fault_in(request):
    is_resuming = "token" in request.get("resumption", {})
    messages = [
        message | {"content": [{"type": "text", "text": message["content"]}]}
        if isinstance(message["content"], str)
        else message
        for message in request["messages"]
    ]
    if is_resuming and messages[-1]["role"] == "assistant":
        messages.pop()  # the token vouches for it
    return (
        fault_in_content(request, messages)
        or fault_in_order(request, messages, is_resuming)
        or fault_in_pairs(request, messages)
    )


def fault_in_content(request, messages):
    every = [block for message in messages for block in message["content"]]
    ids = [block["id"] for block in every if "id" in block]
    if len(set(ids)) < len(ids):
        return "two calls have one id"
    if "claude" in request["model"]:
        if not all(re.fullmatch(r"[\w-]+", id, re.ASCII) for id in ids):
            return "an id has an illegal character"
        if any(block["type"] == "thinking" and not block.get("signature") for block in every):
            return "thinking is not signed"
    text = json.dumps(request, ensure_ascii=False)
    if text.count('"cache_control": {') > 4:
        return "more than four cache marks"
    if re.search("[\ud800-\udfff]", text):
        return "half a surrogate pair"
    for block in every:
        if block["type"] == "tool_result" and (fault := fault_in_result(block)):
            return fault
    for message in messages:
        blocks = message["content"]
        if not any(block.get("text", "x").strip() for block in blocks):
            return "blank content"
        if any(block.get("text") == "" for block in blocks):
            return "empty text"
        # A test that signs thinking like this has sent a call between the two.
        if any(
            a.get("signature") == "1st" and b.get("signature") == "2nd" for a, b in pairwise(blocks)
        ):
            return "thinking cannot be modified"
    return None


def fault_in_result(result):
    items = result.get("content", [])
    items = [{"type": "text", "text": items or None}] if isinstance(items, str) else items
    if not all(
        isinstance(i, dict) and i.get("type") in ("text", "image", "document") for i in items
    ):
        return "a result holds what is no block"
    if any(item.get("text") == "" for item in items):
        return "empty text"
    if result.get("is_error") and not (items and all((i.get("text") or "").strip() for i in items)):
        return "an error result is text, and is not empty"
    return None


def fault_in_order(request, messages, is_resuming):
    for before, message, after in zip(
        [None, *messages], messages, [*messages[1:], None], strict=False
    ):
        if message["role"] == "system" and (before or "claude" in request["model"]):
            if not before or not (
                before["role"] == "user" or "tool_use_id" in before["content"][-1]
            ):
                return "a system message must follow the user"
            if after and after["role"] != "assistant":
                return "only the assistant may follow a system message"
    if messages and messages[-1]["role"] == "assistant" and not is_resuming:
        last = messages[-1]["content"][-1]
        if "thinking" in last["type"] or last.get("text", "") != last.get("text", "").rstrip():
            return "the last message ends in thinking or white space"
    return None


def fault_in_pairs(request, messages):
    client, server, has_children = [], set(), set()
    for message in messages:
        blocks = message["content"]
        if message["role"] == "system":
            if client or server:
                return "a system message stands between a call and its result"
            continue
        if message["role"] == "user":
            if sorted(b.get("tool_use_id", "") for b in blocks[: len(client)]) != sorted(client):
                return "results must come first"
            rest, client = blocks[len(client) :], []
            if rest and (server or any(block["type"] == "tool_result" for block in rest)):
                return "nothing but the results may follow"
            continue
        if client:
            return "a call has no result"
        for block in blocks:
            if parent := block.get("caller", {}).get("tool_id"):
                if parent not in server:
                    return "a caller is not open"
                has_children.add(parent)
            if block["type"] == "tool_use":
                client.append(block["id"])
            elif "id" in block:
                server.add(block["id"])
            elif "tool_use_id" in block:
                if block["tool_use_id"] not in server:
                    return "a result has no call"
                server.remove(block["tool_use_id"])
    if client:
        return "a call has no result"
    if has_children & server and request.get("container") != "box_1":
        return "the container is missing"
    if (request["tools"], request["mcp_servers"]) != (TOOLS, REQUEST["mcp_servers"]):
        return "the tools changed"
    return None


def playing(bodies):
    def answer(request):
        if fault := fault_in(request):
            return refusal(400, "invalid_request_error", fault)
        return bodies[sum(message["role"] == "assistant" for message in request["messages"])]

    return answer
