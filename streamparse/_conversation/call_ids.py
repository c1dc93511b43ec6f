"""The ids of calls: each is used once, and Claude takes only some characters."""

from collections.abc import Iterator

from msgspec import Struct

from .._assembly.naming import ILLEGAL_IN_ID
from .._model.wire import JSONObject, answered_id, call_kind, nested_text, objects_in, role_of


class _Call(Struct):
    block: JSONObject
    turn: int
    mentions: list[tuple[int, int]]
    """The message and the block of the call itself, of its results and of what it called."""
    has_result: bool = False
    is_open: bool = True


def is_legal_id(call_id: str, for_claude: bool) -> bool:
    return not for_claude or (bool(call_id) and not ILLEGAL_IN_ID.search(call_id))


def rename_calls(
    messages: list[JSONObject], for_claude: bool, start: int = 0, is_given: bool = False
) -> set[str]:
    """Give the calls from `start` on legal ids. Returns the new ids of stray repeats.

    An open call keeps its id until it is answered, since that is the one its result comes under.
    In a history that `is_given`, only a client call must: a server answers to the id that it gets.
    """
    calls, strays = _calls_in(messages, start), set()
    taken = set(calls)
    for old, namesakes in calls.items():
        latest = next(call for call in namesakes if call.turn == namesakes[-1].turn)
        owner = latest if latest.is_open else namesakes[0]
        for call in namesakes:
            is_awaited = call.is_open and not (is_given and call_kind(call.block) != "client")
            if call is owner and (is_awaited or is_legal_id(old, for_claude)):
                continue
            # Its place makes the id unique, and the same each time, which the prompt cache needs.
            new = "{}_{}_{}".format(ILLEGAL_IN_ID.sub("_", old), *call.mentions[0])
            while new in taken:
                new += "_"
            taken.add(new)
            for position, at in call.mentions:
                content = messages[position]["content"].copy()
                content[at] = _renamed(content[at], old, new, (position, at) == call.mentions[0])
                messages[position] = {**messages[position], "content": content}
            is_parallel = call.turn == owner.turn and call.block != owner.block
            if call is not owner and not call.has_result and (owner.has_result or not is_parallel):
                strays.add(new)
    return strays


def _calls_in(messages: list[JSONObject], start: int) -> dict[str, list[_Call]]:
    calls: dict[str, list[_Call]] = {}
    for turn, place, block in _numbered(messages, start):
        if (parent := nested_text(block, "caller", "tool_id")) in calls:
            calls[parent][-1].mentions.append(place)
        if call_kind(block):
            calls.setdefault(block["id"], []).append(_Call(block, turn, [place]))
        elif (call_id := answered_id(block)) in calls:
            last = calls[call_id][-1]
            due = (c for c in calls[call_id] if c.turn == last.turn and not c.has_result)
            call = next(due, last)
            call.mentions.append(place)
            call.has_result, call.is_open = True, block.get("status") == "running"
    return calls


def _numbered(
    messages: list[JSONObject], start: int
) -> Iterator[tuple[int, tuple[int, int], JSONObject]]:
    turn = 0
    for position in range(start, len(messages)):
        turn += role_of(messages[position]) == "user"
        for at, block in enumerate(objects_in(messages[position].get("content"))):
            yield turn, (position, at), block


def _renamed(block: JSONObject, old: str, new: str, is_the_call: bool) -> JSONObject:
    if is_the_call:
        return {**block, "id": new}
    if answered_id(block) == old:
        return {**block, "tool_use_id": new}
    return {**block, "caller": {**block["caller"], "tool_id": new}}
