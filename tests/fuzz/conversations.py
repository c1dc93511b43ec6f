"""Any saved state or request gives a documented error, or a conversation with legal requests."""

import copy
import json
import re
import traceback
from contextlib import contextmanager, suppress

import httpx

import streamparse as sp
from streamparse._conversation.history import speaks

from .. import wire as w
from ..paths import FIXTURES
from ..strict_api import REQUEST

# These are about what the caller declares, which a conversation sends as it is.
_THE_CALLERS = ("tool_gone", "container_gone", "running_without_wait", "both_domain", "domain_")
_TEXT = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
_REPLY = [
    {"type": "thinking", "thinking": "Hm", "signature": "sig"},
    {"type": "fallback", "to": {"model": "claude-b"}},
    {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
    {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
    {"type": "server_tool_use", "id": "c1", "name": "code_execution", "input": {}},
    {"type": "tool_use", "id": "t1", "name": "lookup", "input": {}, "caller": w.from_code("c1")},
    {"type": "tool_use", "id": "t2", "name": "lookup", "input": {}},
]
_RESULTS = [
    {"type": "tool_result", "tool_use_id": "t1", "content": "No.", "is_error": True},
    {"type": "tool_result", "tool_use_id": "t2", "content": [_TEXT, _IMAGE], "status": "running"},
]
_REQUEST = REQUEST | {
    "model": "claude-a",
    "system": [_TEXT],
    "tool_choice": {"type": "any"},
    "container": {"id": "box_1"},
    "extra_headers": {"x-a": "b"},
    "extra_body": {"resumption": {"type": "enabled", "token": ""}},
    "messages": [
        {"role": "user", "content": [{"type": "compaction", "content": "So far"}, _TEXT]},
        {"role": "system", "content": [{"type": "tool_removal", "tool": {"name": "lookup"}}]},
        {"role": "assistant", "content": _REPLY},
        {"role": "user", "content": _RESULTS},
    ],
}
_STATES = [path.read_bytes() for path in sorted(FIXTURES.glob("state-v*.json"))]
_STATES += [sp.Conversation(_REQUEST | {"timeout": httpx.Timeout(5)}).state().encode()]
_REQUESTS = [json.dumps(_REQUEST).encode()]
_ODD_VALUES = [None, True, -1, 1.5, "", " ", "\ud800", "a:b", [], [None], [{}], {}, {"a": []}]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def _text_of(data, seeds):
    """Changed bytes are seldom JSON, so what does not begin as JSON is read as edits to a seed."""
    if data[:1] in b"{":
        return data
    document = json.loads(seeds[data[0] % len(seeds)])
    for act, here, there in zip(data[1:49:3], data[2::3], data[3::3], strict=False):
        if not (places := list(_places(document))):
            break
        holder, key = places[(here + (act & 64) * 4) % len(places)]
        source, its_key = places[(there + (act & 128) * 2) % len(places)]
        other = copy.deepcopy(source[its_key])
        if act % 4 == 0:
            del holder[key]
        elif act % 4 == 1:
            holder[key] = copy.deepcopy(_ODD_VALUES[there % len(_ODD_VALUES)])
        elif act % 4 == 2:
            holder[key] = other
        elif isinstance(holder, list):
            holder.insert(key, other)
        else:
            holder[str(its_key)] = other
    return json.dumps(document).encode()


@contextmanager
def _may_refuse(*kinds):
    """An error of the right class is not enough: the library must have meant to raise it."""
    try:
        yield
    except kinds as error:
        if not traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise "):
            raise


def _can_be_legal(request):
    """Not if no word of the user's gives a system message a place."""
    messages = request["messages"]
    is_stranded = (
        messages and messages[0].get("role") == "system" and not any(map(speaks, messages))
    )
    return not is_stranded


def _check_next_request(conversation, must_be_legal):
    for call in conversation.calls_to_run:
        conversation.add_result(call.id, "Done")
    if (request := conversation.next_request()) and must_be_legal and _can_be_legal(request):
        errors = [p for p in sp.check_request(request) if p.severity == "error"]
        ours = [(p.code, p.path) for p in errors if not p.code.startswith(_THE_CALLERS)]
        assert not ours, ours
        json.dumps(request["messages"], ensure_ascii=False).encode()


def _carry_on(conversation, must_be_legal=True):
    """What a made-up token continues stays as it is given, so it may be illegal."""
    must_be_legal &= not re.search(r'"token":(?!""|null)', conversation.state())
    assert sp.Conversation.restore(conversation.state()).messages == conversation.messages
    assert isinstance(conversation.usage["input_tokens"], int)
    _check_next_request(conversation, must_be_legal)
    conversation.interrupt()
    conversation.add_user("Go on", cancel_calls=True)
    _check_next_request(conversation, must_be_legal)
    with suppress(sp.LimitError, sp.ProtocolError):  # a state has its own `limits` and `strict`
        list(sp.parse(w.reply(w.call(0, "t1"), reason="tool_use"), conversation))
    _check_next_request(conversation, must_be_legal)


def restore(data):
    """A history is trusted, and not mended, where the state says whose rules it keeps."""
    text, conversation = _text_of(data, _STATES), None
    with _may_refuse(ValueError):
        conversation = sp.Conversation.restore(text)
    if conversation:
        _carry_on(conversation, must_be_legal=False)
        _carry_on(sp.Conversation.restore(json.dumps(json.loads(text) | {"for_claude": None})))


def request(data):
    try:
        given, conversation = json.loads(_text_of(data, _REQUESTS)), None
    except (ValueError, RecursionError):
        return
    assert all(problem.text for problem in sp.check_request(given, zdr=True))
    with _may_refuse(ValueError, TypeError):
        conversation = sp.Conversation(given)
    if conversation:
        _carry_on(conversation)


_EDITS = [bytes([seed, act, 40 + act, 60]) for seed in range(3) for act in range(4)]
TARGETS = {"restore": (restore, _STATES + _EDITS), "request": (request, _REQUESTS + _EDITS)}
