"""Checks on a request's history: its blocks one by one, then the pairing of calls and results."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .._model.wire import (
    THINKING_TYPES,
    JSONObject,
    answered_id,
    call_kind,
    nested,
    nested_text,
    objects_in,
    unanswered_ids,
    why_refused,
)
from .check_tools import brings_code_execution
from .problems import Problem, error

_ACCUMULATOR_KEYS = ("index", "partial_json", "parsed_output", "family")
_CODE_TOOLS = ("code_execution", "bash_code_execution", "text_editor_code_execution")
_OTHER_SERVER_TOOLS = ("web_search", "web_fetch", "advisor", "tool_search_tool_")


class _Placed(NamedTuple):
    path: str
    block: JSONObject


class _Turn(NamedTuple):
    """Neighbouring messages of one role, which the API reads as one."""

    role: str | None
    blocks: list[_Placed]


def check_messages(messages: list[JSONObject], request: JSONObject) -> Iterator[Problem]:
    every = [block for message in messages for block in objects_in(message.get("content"))]
    problems = _check_history(messages, request)
    if any(block.get("type") == "tool_addition" or block.get("tool_changes") for block in every):
        # Tools that the history declares are not followed here.
        return (p for p in problems if p.code not in ("tool_gone", "running_without_wait"))
    return problems


def _check_history(messages: list[JSONObject], request: JSONObject) -> Iterator[Problem]:
    turns = list(_turns(messages))
    is_resuming = bool(nested(request, "resumption", "token"))
    for position, message in enumerate(messages):
        is_prefill = position == len(messages) - 1 and message.get("role") == "assistant"
        if (
            message.get("content") in ("", [])
            and message.get("role") != "system"
            and not is_prefill
        ):
            path = f"messages.{position}.content"
            yield error("empty_message", path, "The message has no content.", "Remove it.")
    for turn in turns:
        for path, block in turn.blocks:
            yield from _check_block(path, block, request)
    if turns and turns[-1].role == "assistant" and not is_resuming:
        for path, block in turns[-1].blocks[-1:]:
            if block.get("type") in THINKING_TYPES:
                yield error("final_thinking", path, "The history ends in thinking.", "Remove it.")
    if nested(request, "thread", "type") != "continue":  # else the calls are on the server
        yield from _check_client_calls(turns, is_resuming)
        yield from _check_server_calls(turns, request)


def _turns(messages: list[JSONObject]) -> Iterator[_Turn]:
    spoken = [pair for pair in enumerate(messages) if pair[1].get("role") != "system"]
    for role, group in groupby(spoken, key=lambda pair: nested_text(pair[1], "role")):
        placed = []
        for position, message in group:
            path, content = f"messages.{position}.content", message.get("content")
            if isinstance(content, list):
                numbered = [
                    (at, block) for at, block in enumerate(content) if isinstance(block, dict)
                ]
                placed += [_Placed(f"{path}.{at}", block) for at, block in numbered]
            elif content:
                placed.append(_Placed(path, {"type": "text", "text": content}))
        yield _Turn(role, placed)


def _check_block(path: str, block: JSONObject, request: JSONObject) -> Iterator[Problem]:
    kind = block.get("type")
    if code := why_refused(block):
        yield error(code, path, f"The API refuses an {code.replace('_', ' ')} block.", "Remove it.")
    if kind == "compaction" and block.get("signature") and path != "messages.0.content.0":
        mend = "Remove the messages that it summarises."
        yield error("late_compaction", path, "A signed summary must be the first block.", mend)
    if call_kind(block) and not isinstance(block.get("input"), dict):
        yield error("input_not_object", path, "The input is no object.", "Send it parsed.")
    if kind == "tool_result" and block.get("status") and block.get("is_error"):
        yield error("status_with_error", path, "It has status and is_error.", "Keep one.")
    if kind == "tool_result" and block.get("status") == "running":
        types = [nested_text(tool, "type") or "" for tool in objects_in(request.get("tools"))]
        if not any(name.startswith("wait_") for name in types):
            mend = "Declare the wait_20261101 tool."
            yield error("running_without_wait", path, "A running call needs the wait tool.", mend)
    if kind in ("text", *THINKING_TYPES) or call_kind(block):
        for key in filter(block.__contains__, _ACCUMULATOR_KEYS):
            yield error("extra_key", f"{path}.{key}", "The API refuses this key.", "Remove it.")


def _check_client_calls(turns: list[_Turn], is_resuming: bool) -> Iterator[Problem]:
    waiting: dict[str, _Placed] = {}
    running: set[str] = set()
    for role, blocks in turns:
        if role == "assistant":
            waiting |= {p.block["id"]: p for p in blocks if call_kind(p.block) == "client"}
            continue
        follows_other_content = False
        for path, block in blocks:
            call_id = answered_id(block)
            if call_id is None or block["type"] != "tool_result":
                follows_other_content = True
                continue
            if call := waiting.pop(call_id, None):
                if follows_other_content:
                    mend = "Move the results to the front of the message."
                    yield error(
                        "result_after_text", path, "The result follows other content.", mend
                    )
                kinds = [item.get("type") for item in objects_in(block.get("content"))]
                if nested(call.block, "caller", "tool_id") and kinds != ["text"] * len(kinds):
                    yield error("result_not_text", path, "Code made this call.", "Send text only.")
            elif call_id not in running:
                text = f"No client call {call_id!r} waits in the message before."
                yield error("result_without_call", path, text, "Remove it, or restore its call.")
            (running.add if block.get("status") == "running" else running.discard)(call_id)
        yield from map(_unanswered, waiting.values())
        waiting = {}
    if not is_resuming:
        yield from map(_unanswered, waiting.values())


def _unanswered(call: _Placed) -> Problem:
    text = f"The call {call.block['id']!r} has no result in the next user message."
    return error("call_without_result", call.path, text, "Add its tool_result, or remove the call.")


def _check_server_calls(turns: list[_Turn], request: JSONObject) -> Iterator[Problem]:
    every = [block for turn in turns for _, block in turn.blocks]
    never_answered = unanswered_ids(every)
    parents = {nested_text(block, "caller", "tool_id") for block in every}
    seen: set[str] = set()
    waiting: list[_Placed] = []
    for role, blocks in turns:
        for path, block in blocks:
            if call_kind(block):
                seen.add(block["id"])
                if call_kind(block) != "client" and block["id"] in never_answered:
                    waiting.append(_Placed(path, block))
            elif role == "assistant" and (call_id := answered_id(block)) and call_id not in seen:
                text = f"No call {call_id!r} comes before this result."
                yield error("result_without_call", path, text, "Remove it, or restore its call.")
        others = [path for path, block in blocks if block.get("type") != "tool_result"]
        if role == "user" and waiting and others:
            yield from _orphaned(waiting, others[0], has_results=len(others) < len(blocks))
            waiting = []
    for call in waiting:
        yield from _check_waiting(call, request, call.block["id"] in parents)


def _orphaned(waiting: list[_Placed], path: str, has_results: bool) -> Iterator[Problem]:
    if has_results:
        text = f"The server call {waiting[0].block['id']!r} waits, so only results may follow."
        yield error("text_beside_results", path, text, "Send this after the turn has ended.")
        return
    for call in waiting:
        text = f"The server call {call.block['id']!r} never got its result."
        mend = "Send the history up to it again with no user message, or remove the call."
        yield error("call_without_result", call.path, text, mend)


def _check_waiting(call: _Placed, request: JSONObject, has_children: bool) -> Iterator[Problem]:
    name, tools = nested_text(call.block, "name") or "", objects_in(request.get("tools"))
    types = [nested_text(tool, "type") or "" for tool in tools]
    if call_kind(call.block) == "mcp":
        servers = [server.get("name") for server in objects_in(request.get("mcp_servers"))]
        is_declared = call.block.get("server_name") in servers
    elif name in _CODE_TOOLS:
        is_declared = any(map(brings_code_execution, tools))
    else:
        is_known = name.startswith(_OTHER_SERVER_TOOLS)
        is_declared = not is_known or any(kind.startswith(name) for kind in types)
    if not is_declared:
        text = f"The call {call.block['id']!r} waits, but the request no longer has {name!r}."
        yield error("tool_gone", call.path, text, "Send the same tools and MCP servers as before.")
    container = request.get("container")
    if has_children and not (isinstance(container, str) or nested(container, "id")):
        text = f"The code of {call.block['id']!r} waits, but the request names no container."
        yield error("container_gone", "container", text, "Send the last response's container id.")
