import json

import pytest

import streamparse as sp

from ..paths import RECORDINGS
from .cases import FOLDERS, bodies, each

NO_ECHO = ("llm-tools-parallel", "pydantic-web-search-text-first", "otel-bedrock-tools")
NO_ECHO += tuple(
    f"mirascope-{name}"
    for name in ("har-web-search", "web-search-two-turns", "structured-resume", "validation-retry")
)


def essence(value):
    """What every client echoes: some drop `caller` and nulls, or normalise typography."""
    if isinstance(value, dict):
        return {
            k: essence(v)
            for k, v in value.items()
            if v is not None and k not in ("caller", "cache_control")
        }
    if isinstance(value, str):
        return "".join(c for c in value if c.isalnum() and c.isascii())
    return [essence(item) for item in value] if isinstance(value, list) else value


def blocks(messages):
    contents = [message["content"] for message in messages]
    return [
        b for c in contents for b in ([{"type": "text", "text": c}] if isinstance(c, str) else c)
    ]


@each([f for f in FOLDERS if (f / "02.request.json").exists() and f.name not in NO_ECHO])
def test_our_next_request_has_the_recorded_blocks_and_results(folder):
    first, *later = [
        json.loads(path.read_bytes()) for path in sorted(folder.glob("*.request.json"))
    ]
    conversation, sent = sp.Conversation(first), len(first["messages"])
    for body, recorded in zip(bodies(folder), later, strict=False):
        list(sp.parse(body, conversation))
        last = recorded["messages"][-1]
        for block in blocks([last]):
            if block["type"] == "tool_result":
                conversation.add_result(block["tool_use_id"], block["content"])
        if conversation.end_reason:
            conversation.add_user(last["content"])
        ours = conversation.next_request()
        theirs = blocks(recorded["messages"][sent:])
        for block in theirs:
            block["is_error"] = block.get("is_error") or None
        assert essence(blocks(ours["messages"][sent:])) == essence(theirs)
        assert ours.get("container") == recorded.get("container")
        assert {problem.code for problem in sp.check_request(ours)} <= {"sampling_setting"}


@pytest.mark.parametrize(
    "path", sorted(RECORDINGS.glob("*/*.request.json")), ids=lambda p: p.parent.name
)
def test_no_recorded_request_draws_an_error_or_is_changed(path):
    request = json.loads(path.read_bytes())
    assert [problem for problem in sp.check_request(request) if problem.severity == "error"] == []
    assert sp.Conversation(request).messages == request["messages"]
