"""Whatever a conversation is given, its requests pass `check_request` and the strict API."""

import contextlib
import io
import os
import random

import pytest

import streamparse as sp

from .. import wire as w
from ..strict_api import REQUEST, fault_in
from .test_check import IMAGE, MARKED, SYSTEM, TEXT, answer, use
from .test_conversation import RESUMABLE, token
from .test_legal_requests import image, thought

SEEDS = range(*map(int, os.environ.get("STREAMPARSE_SEEDS", "0:400").split(":")))
ITEMS = [TEXT, MARKED, MARKED, IMAGE, image(io.BytesIO(b"a")), "a", "\ud83d"]
ITEMS += [TEXT | {"text": text} for text in ("", " ", "a\n")]
REASONS = ["tool_use", "tool_use", "end_turn", "pause_turn", "max_tokens", "refusal"]


def content(rng, *others):
    if rng.random() < 0.3:
        return rng.choice(["Hi", "Hi ", "", "\n"])
    return rng.choices([*ITEMS, *others], k=rng.randrange(4))


def given_message(rng):
    ids = rng.choices(["a", "b", "f.x:0"], k=3)
    role = rng.choice(["user", "user", "assistant", "assistant", "system"])
    if role == "user":
        results = [
            answer(id, content=content(rng, {"n": 1}), is_error=rng.random() < 0.3) for id in ids
        ]
        return {"role": role, "content": content(rng, *results * 3)}
    if role == "assistant":
        search = [
            use("s", "server_tool_use", "web_search"),
            answer("s", type="web_search_tool_result"),
        ]
        return {
            "role": role,
            "content": content(rng, *map(use, ids * 3), *search, {"type": "thinking"}),
        }
    return SYSTEM


def response(rng, number, conversation):
    open_ids = [call.id for call in conversation.pending if call.kind != "client"]
    parts = [w.result(at, id) for at, id in enumerate(open_ids)]
    for _ in range(rng.randrange(5)):
        at, id = len(parts), f"{number}_{len(parts)}"
        call = rng.choice([
            [w.call(at + 1, rng.choice(["t", "f:"]) + id, rng.choice(["{}", "{}", "{oops"]))],
            [w.server_call(at + 1, "s" + id, rng.choice(["{}", "{oops"]))],
            [w.server_call(at + 1, "s" + id), w.result(at + 2, "s" + id)],
        ])  # fmt: skip
        parts += rng.choice([
            [w.text(at, rng.choice(["", " ", "a", "a "]))],
            [thought(at, "")],
            [w.fallback(at)],
            [w.result(at, "none")],
            [w.text(at, "a"), *call],
            [thought(at, "1st"), *call, thought(at + 1 + len(call), "2nd")],
        ])  # fmt: skip
    reason = rng.choice(REASONS)
    details = token() if reason in ("pause_turn", "max_tokens") and rng.random() < 0.6 else None
    return w.flat(w.start(), *parts, w.end(reason, stop_details=details))


def play(rng):
    messages = [*REQUEST["messages"], *(given_message(rng) for _ in range(rng.randrange(6)))]
    settings = {
        "model": rng.choice(["claude-test", "other-v2"]),
        "system": [MARKED] * rng.randrange(3),
    }
    try:
        conversation = sp.Conversation(REQUEST | RESUMABLE | settings | {"messages": messages})
    except ValueError:
        return
    for number in range(8):
        if rng.random() < 0.3:
            before, conversation = conversation, sp.Conversation.restore(conversation.state())
            assert (conversation.messages, conversation.pending) == (
                before.messages,
                before.pending,
            )
        if conversation.end_reason or rng.random() < 0.1:
            with contextlib.suppress(ValueError):
                conversation.add_user(content(rng), cancel_calls=True)
        for call in conversation.calls_to_run:
            conversation.add_result(call.id, content(rng, {"n": 1}), is_error=rng.random() < 0.3)
        if request := conversation.next_request():
            yield request
            events = response(rng, number, conversation)
            if rng.random() < 0.2:
                conversation.feed(w.sse(events[: rng.randrange(len(events))]))
                rng.choice([conversation.interrupt, conversation.abort])()
            else:
                list(sp.parse(w.sse(events), conversation))


@pytest.mark.parametrize("part", range(4))
def test_every_request_is_legal(part):
    for seed in SEEDS[part::4]:
        for request in play(random.Random(seed)):
            assert (sp.check_request(request), fault_in(request)) == ([], None), seed
