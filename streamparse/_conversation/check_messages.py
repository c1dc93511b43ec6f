"""Checks on a request's history: its blocks one by one, then the pairing of calls and results."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .._model.rules import (
    ACCUMULATOR_KEYS,
    broken_rule,
    holds_more_than_text,
    is_blank,
    is_claude,
    why_malformed,
    why_not_last,
)
from .._model.wire import (
    RESULT_BLOCKS,
    JSONObject,
    answered_id,
    call_kind,
    is_result_block,
    nested,
    nested_text,
    objects_in,
    role_of,
    text_block,
    unanswered_ids,
)
from .call_ids import is_legal_id
from .check_tools import brings_code_execution
from .problems import Problem, error, newer_version
from .system_messages import misplaced

ROLES = ("user", "assistant", "system")
_EXCUSED_BY_TOKEN = ("empty_text", "unsigned_thinking", "illegal_id")
_RENAME = "Rename the call and its result."
_FROM_CODE = "Code made this call."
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


def check_pairs(messages: list[JSONObject]) -> Iterator[Problem]:
    """Only the problems of results and of client calls, whatever else the request holds."""
    turns = list(_turns(messages))
    yield from _check_client_calls(turns, is_resuming=False)
    yield from _check_server_results(turns)


def is_late_summary(block: JSONObject, path: str) -> bool:
    is_signed = block.get("type") == "compaction" and bool(block.get("signature"))
    return is_signed and path != "messages.0.content.0"


def _check_history(messages: list[JSONObject], request: JSONObject) -> Iterator[Problem]:
    turns, for_claude = list(_turns(messages)), is_claude(request.get("model"))
    is_resuming = bool(nested(request, "resumption", "token"))
    ending = turns[-1].blocks if turns and turns[-1].role == "assistant" else []
    excused = {path for path, _ in ending} if is_resuming else set()
    of_blocks = [
        problem
        for role, blocks in turns
        if role in ROLES
        for path, block in blocks
        for problem in _check_block(path, block, role, request, for_claude)
        if not (problem.code in _EXCUSED_BY_TOKEN and path in excused)
    ]
    of_pairs: list[Problem] = []
    if nested(request, "thread", "type") != "continue":  # else the calls are on the server
        of_pairs += _check_client_calls(turns, is_resuming)
        of_pairs += [*_check_server_results(turns), *_check_server_calls(turns, request)]
    not_text = {problem.path for problem in of_pairs if problem.code == "result_not_text"}
    yield from _check_each_message(messages)
    yield from (p for p in of_blocks if p.code != "result_not_blocks" or p.path not in not_text)
    for path, block in ending[-1:] if not is_resuming else ():
        if code := why_not_last(block):
            what = "thinking" if code == "final_thinking" else "white space"
            yield error(code, path, f"The history ends in {what}.", "Remove it.")
    yield from _check_ids(turns)
    for position in misplaced(messages, for_claude):
        text = "A system message follows the user's, and only the assistant's may follow it."
        mend = "Move it, or put its text in the request's `system`."
        yield error("misplaced_system", f"messages.{position}", text, mend)
    yield from of_pairs


def _check_each_message(messages: list[JSONObject]) -> Iterator[Problem]:
    for position, message in enumerate(messages):
        path, content = f"messages.{position}.content", message.get("content")
        if (role := role_of(message)) not in ROLES:
            continue
        is_prefill = position == len(messages) - 1 and role == "assistant"
        has_empty_text = any(block.get("text") == "" for block in objects_in(content))
        if is_blank(content) and not (is_prefill or has_empty_text or message.get("output_config")):
            yield error("empty_message", path, "The message has no content.", "Remove it.")
        for at, item in enumerate(content if isinstance(content, list) else ()):
            if why := why_malformed(item, role):
                yield error("not_a_block", f"{path}.{at}", f"It is no block: {why}.", "Mend it.")


def _check_ids(turns: list[_Turn]) -> Iterator[Problem]:
    seen: set[str] = set()
    for path, block in (placed for turn in turns for placed in turn.blocks):
        if call_kind(block):
            if block["id"] in seen:
                yield error("repeated_id", path, f"Two calls have the id {block['id']!r}.", _RENAME)
            seen.add(block["id"])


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
                placed.append(_Placed(path, text_block(content)))
        yield _Turn(role, placed)


def _check_block(
    path: str, block: JSONObject, role: str | None, request: JSONObject, for_claude: bool
) -> Iterator[Problem]:
    kind = block.get("type")
    if rule := broken_rule(block, for_claude):
        if rule.code == "extra_key":
            for key in filter(block.__contains__, ACCUMULATOR_KEYS):
                yield error(rule.code, f"{path}.{key}", rule.text, rule.advice)
        elif rule.code == "result_not_blocks" and _may_be_new_blocks(block["content"]):
            yield Problem("warning", rule.code, path, rule.text, rule.advice)
        else:
            yield error(rule.code, path, rule.text, rule.advice)
    if call_kind(block) and not is_legal_id(block["id"], for_claude):
        yield error("illegal_id", path, "An id is made of letters, digits, `_` and `-`.", _RENAME)
    if is_late_summary(block, path):
        mend = "Remove the messages that it summarises."
        yield error("late_compaction", path, "A signed summary must be the first block.", mend)
    if for_claude and (role, kind) == ("assistant", "document"):
        yield newer_version("assistant_document", path, "a document in an assistant message")
    if for_claude and (role, kind) == ("user", "text") and block.get("citations"):
        yield newer_version("user_citations", f"{path}.citations", "citations on a user's text")
    if kind == "tool_result" and block.get("status") == "running":
        types = [nested_text(tool, "type") or "" for tool in objects_in(request.get("tools"))]
        if not any(name.startswith("wait_") for name in types):
            mend = "Declare the wait_20261101 tool."
            yield error("running_without_wait", path, "A running call needs the wait tool.", mend)


def _may_be_new_blocks(content: object) -> bool:
    items = content if isinstance(content, list) else [None]
    return all(
        is_result_block(i) or nested_text(i, "type") not in (None, *RESULT_BLOCKS) for i in items
    )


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
                if nested(call.block, "caller", "tool_id"):
                    if holds_more_than_text(block):
                        yield error("result_not_text", path, _FROM_CODE, "Send text only.")
                    if block.get("status") == "running":
                        yield error("running_from_code", path, _FROM_CODE, "Send its last result.")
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


def _check_server_results(turns: list[_Turn]) -> Iterator[Problem]:
    due: set[str] = set()
    for path, block in (p for role, blocks in turns if role == "assistant" for p in blocks):
        if call_kind(block) not in (None, "client"):
            due.add(block["id"])
        elif (call_id := answered_id(block)) in due:
            due.remove(call_id)
        elif call_id is not None:
            text = f"No server call {call_id!r} waits for this result."
            yield error("result_without_call", path, text, "Remove it, or restore its call.")


def _check_server_calls(turns: list[_Turn], request: JSONObject) -> Iterator[Problem]:
    every = [block for turn in turns for _, block in turn.blocks]
    never_answered = unanswered_ids(every)
    parents = {nested_text(block, "caller", "tool_id") for block in every}
    waiting: list[_Placed] = []
    for role, blocks in turns:
        for path, block in blocks:
            if call_kind(block) not in (None, "client") and block["id"] in never_answered:
                waiting.append(_Placed(path, block))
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
