"""Each folder of fixtures/cases holds consecutive responses and their right outcome."""

import json

import pytest

import streamparse as sp

from ..oracles import request_problems_after
from ..paths import CASES
from ..wire import read


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    expected = json.loads((case / "expected.json").read_bytes())
    got = read(*[path.read_bytes() for path in sorted(case.glob("*.sse"))])
    messages = [event.message.to_dict() for event in got.of(sp.MessageDone)]
    finished = got.of(sp.CallFinished)
    facts = {
        "about": expected["about"],
        "error": got.error and type(got.error).__name__,
        "partial": got.error and got.error.partial and got.error.partial.to_dict()["content"],
        "content": [message["content"] for message in messages],
        "fields": {key: messages[-1].get(key) for key in expected.get("fields", ())},
        "text": got.text,
        "ready": got.ids(sp.CallReady),
        "dropped": got.ids(sp.CallDropped),
        "paired": [[event.call.id, event.call.name] for event in finished],
        "failed_results": [event.call.id for event in finished if event.result.is_error],
        "pending": got.pending,
        "failures": len(got.of(sp.Failed)),
        "notice": bool(got.notices),
        "unknown": bool(got.of(sp.Unknown)),
    }
    assert {key: facts[key] for key in expected} == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_conversation_goes_on_legally(case):
    assert request_problems_after((case / "01.sse").read_bytes()) == []
