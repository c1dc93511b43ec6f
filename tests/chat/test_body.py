"""A client sends the whole chat each time, so a body may be far larger than what is used of it."""

import json
import random

import pytest

from streamparse.chat._asks import Refused
from streamparse.chat._body import Trimmer

from .. import wire as w
from .browser import Browser, file, said, text_of
from .replies import HELLO, asked
from .serving import on_one_store


def trimmed(body, limit, seed):
    trimmer = Trimmer(limit)
    for piece in w.at_random(json.dumps(body, indent=seed % 2 or None).encode(), seed, most=30):
        trimmer.add(piece)
    kept = trimmer.finish()
    assert len(kept) <= limit
    return json.loads(kept)


def test_only_the_oldest_messages_are_lost():
    for seed in range(100):
        rng = random.Random(seed)
        texts = ["".join(rng.choices('a"\\[]{},é', k=rng.choice([1, 40, 900]))) for _ in range(9)]
        messages = [{"parts": [{"messages": [{"text": text}]}]} for text in texts] + [{}, {"a": 1}]
        body = {"tools": [{}, {}], "messages": messages, "resume": [{}, {}]}
        kept = trimmed(body, 700, seed)
        assert kept == body | {"messages": messages[-len(kept["messages"]) :]}
        assert trimmed(body, 100_000, seed) == body


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [{}, {"text": "x" * 999}]},
        {"messages": [{}], "state": [{"text": "x" * 999}, {}]},
        {"state": "x" * 999, "messages": [{}, {}]},
    ],
)
def test_what_is_used_must_fit(body):
    with pytest.raises(Refused) as refusal:
        trimmed(body, 700, 0)
    assert refusal.value.status == 413


@on_one_store
def test_a_chat_goes_on_after_a_file_that_was_too_large(start_chat, upstream):
    ann, upstream.replies = Browser(start_chat()), [HELLO]
    large = said("Look", parts=[file("image/png", bytes(25 * 2**20))])
    assert ann.post(large).status_code == 413
    assert (text_of(ann.send(large, said("Two", "u2"))), asked(upstream)) == ("Hello", ["Two"])
