"""Making a whole history legal, once, when it is given or restored. Nothing here raises."""

from collections.abc import Iterator
from itertools import cycle, groupby, pairwise
from typing import Any

from .._model.rules import as_text, is_blank, mended_blocks, why_malformed, with_text_only
from .._model.wire import (
    JSONObject,
    answered_id,
    blocks_of,
    call_kind,
    objects_in,
    role_of,
    unanswered_ids,
    without_blocks,
    without_voided,
)
from .call_ids import rename_calls
from .check_messages import ROLES, check_pairs
from .history import History, open_server_ids, speaks

_NOTHING_SAID = "(no content)"
_RESPONSE_FIELDS = frozenset(
    ("id", "type", "model", "usage", "stop_reason", "stop_sequence", "stop_details", "container")
) | {"context_management", "diagnostics", "input_transformations", "incomplete_content"}


def mend(history: History, is_resuming: bool) -> None:
    """Calls that have no result stay open. What a token continues stays as it is."""
    before = None
    while before != history.messages:  # one mend may leave work for another
        before = history.messages.copy()
        _mend_once(history, is_resuming)
    if history.results:
        due = unanswered_ids(_every_block(history.messages))
        history.results = {id: result for id, result in history.results.items() if id in due}
    for waiting in (history.results, history.updates):
        waiting |= {id: mended_blocks([result])[0] for id, result in waiting.items()}


def _mend_once(history: History, is_resuming: bool) -> None:
    messages, for_claude = history.messages, history.for_claude
    end = history.reply_start() if is_resuming else len(messages)
    messages[:end] = [mended_message(message, for_claude) for message in messages[:end]]
    blocks = _every_block(messages)
    types = [block.get("type") for block in blocks]
    # Most histories give most passes nothing to do, and a request waits for them all.
    if types.count("text") < len(types):
        if "fallback" in types or not _takes_turns(messages):
            messages[:] = _with_replies_joined(messages)
        history.remove_calls(rename_calls(messages, for_claude, is_given=not is_resuming))
        _pair_results(history)
    messages[:] = _without_empty(messages)
    if set(map(call_kind, blocks)) - {None, "client"}:
        history.remove_calls(_spoken_over(messages))


def _every_block(messages: list[JSONObject]) -> list[JSONObject]:
    return [block for message in messages for block in objects_in(message.get("content"))]


def _takes_turns(messages: list[JSONObject]) -> bool:
    """Whether the user begins, and then the assistant and the user alternate."""
    roles = zip(messages, cycle(("user", "assistant")))
    return all(message.get("role") == role for message, role in roles)


def mended_message(message: JSONObject, for_claude: bool = True) -> JSONObject:
    role, content = role_of(message), message.get("content")
    if role not in ROLES and not for_claude:
        return message
    role = role if role in ROLES else "user"
    if not _RESPONSE_FIELDS.isdisjoint(message):
        message = {key: value for key, value in message.items() if key not in _RESPONSE_FIELDS}
    message = {**message, "role": role}
    if is_blank(content):
        return {**message, "content": []} if "content" in message else message
    if isinstance(content, str):
        return message
    items: list[Any] = content if isinstance(content, list) else [content]
    blocks = [as_text(item) if why_malformed(item, role) else item for item in items]
    return {**message, "content": mended_blocks(blocks, for_claude)}


def _with_replies_joined(messages: list[JSONObject]) -> list[JSONObject]:
    """Only where a fallback voids something, or a client call would be far from its result."""
    kept: list[JSONObject] = []
    for _, group in groupby(messages, key=lambda m: role_of(m) in ("assistant", "system")):
        turn = list(group)
        replies = [message for message in turn if role_of(message) == "assistant"]
        blocks = [block for message in replies for block in blocks_of(message)]
        has_early_call = any(call_kind(b) == "client" for m in replies[:-1] for b in blocks_of(m))
        if (rest := without_voided(blocks)) != blocks or has_early_call:
            first = turn.index(replies[0])
            systems = [message for message in turn[first:] if role_of(message) == "system"]
            turn[first:] = [{"role": "assistant", "content": rest}, *systems]
        kept += turn
    return kept


def _pair_results(history: History) -> None:
    """Take out the results that the check finds astray, and put back those that have a call."""
    messages, astray = history.messages, dict[int, set[int]]()
    for problem in list(check_pairs(messages)):
        if problem.code != "call_without_result":
            position, at = map(int, problem.path.split(".")[1::2])
            content = messages[position]["content"]
            if problem.code == "result_not_text":
                content[at] = with_text_only(content[at])
            elif problem.code == "running_from_code":
                content[at] = {**content[at], "status": "completed"}
            else:
                astray.setdefault(position, set()).add(at)
    for position, at in () if _takes_turns(messages) else _in_a_second_message(messages):
        astray.setdefault(position, set()).add(at)
    lifted: list[JSONObject] = []
    for position, gone in astray.items():
        content = messages[position]["content"]
        lifted += [content[at] for at in sorted(gone) if content[at]["type"] == "tool_result"]
        messages[position] = {**messages[position], "content": without_blocks(content, gone)}
    due = unanswered_ids(_every_block(messages)) - open_server_ids(messages) if lifted else set()
    if results := {b["tool_use_id"]: b for b in lifted[::-1] if b["tool_use_id"] in due}:
        History(messages, results, for_claude=history.for_claude).place_results()


def _in_a_second_message(messages: list[JSONObject]) -> Iterator[tuple[int, int]]:
    """A call's first result belongs in the first of the user's neighbouring messages."""
    seen: set[str | None] = {None}
    for position, message in enumerate(messages):
        for at, call_id in enumerate(map(answered_id, objects_in(message.get("content")))):
            if call_id not in seen:
                seen.add(call_id)
                is_second = position and role_of(messages[position - 1]) != "assistant"
                if is_second and role_of(message) == "user":
                    yield position, at


def _spoken_over(messages: list[JSONObject]) -> set[str]:
    """The server calls that were still open when the user said more than results."""
    ends = [0, *(at for at, message in enumerate(messages) if speaks(message))]
    return {id for start, end in pairwise(ends) for id in open_server_ids(messages[start:end])}


def _without_empty(messages: list[JSONObject]) -> list[JSONObject]:
    """A user's only message keeps its place, or the assistant's around it would become one."""
    kept: list[JSONObject] = []
    for role, group in groupby(messages, key=role_of):
        said = [m for m in group if m.get("content") or m.get("output_config") or role not in ROLES]
        kept += said or ([{"role": role, "content": _NOTHING_SAID}] if role == "user" else [])
    return kept
