import json
import random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp
from streamparse._decoding import strict_json

from .. import wire as w
from ..oracles import check_both_paths_agree, general_path_only
from ..wire import Outcome, reply

RICH = reply(
    w.thinking(0, "Hm, ", "é"),
    w.text(1, "a", "", '"}}', "\\", "\ud83d", "\ude00", "b\n", "c"),
    w.server_call(2, "s1", '{"q"', ':"x"}'),
    w.result(3, "s1"),
    w.call(4, "t1", "", '{"a": "', "\\n", '", "b"', ": 12", "}"),
    reason="tool_use",
)
DIALECTS = {
    "plain": lambda body: body,
    "padded": lambda body: body.replace(b"}\n\n", b"   }\n\n"),
    "CRLF": lambda body: body.replace(b"\n", b"\r\n"),
    "no space": lambda body: body.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
    "no names": lambda body: b"\n".join(s for s in body.split(b"\n") if s[:6] != b"event:"),
    "spaced": lambda body: b"\n".join(
        b"data: " + json.dumps(json.loads(s[6:])).encode() if s[:5] == b"data:" else s
        for s in body.split(b"\n")
    ),
}
DAMAGE = [
    b"",
    b'"',
    b"\\",
    b"\n",
    b"\r",
    b"\t",
    b" ",
    b"}",
    b"\n\n",
    b"\xff",
    b'" "',
    b'","x":"',
    b"0",
]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("cut", [w.by_event, lambda body: [body]])
def test_deltas_take_the_fast_path_unless_it_is_turned_off(dialect, cut):
    def deltas_on_the_general_path():
        decode = strict_json.decode_keeping_surrogates
        with mock.patch.object(strict_json, decode.__name__, wraps=decode) as spy:
            got = Outcome([cut(DIALECTS[dialect](reply(w.text(0, "Hel", "lo"))))], sp.Parser())
        assert got.text == "Hello"
        return str(spy.mock_calls).count("text_delta")

    assert deltas_on_the_general_path() == 0
    with general_path_only():
        assert deltas_on_the_general_path() == 2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_paths_agree_on_damage_around_strings(dialect):
    body, rng = DIALECTS[dialect](RICH), random.Random(dialect)
    ends = [at for at in range(len(body)) if body[at : at + 2] == b'"}']
    for _ in range(300):
        at = rng.choice(ends) + rng.randint(-5, 6)
        damaged = body[:at] + rng.choice(DAMAGE) + body[at + rng.randint(0, 1) :]
        check_both_paths_agree([damaged])
        check_both_paths_agree(w.by_event(damaged))


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, len(RICH)), st.sampled_from(DAMAGE)), max_size=3),
    st.integers(),
)
def test_the_paths_agree_on_damage_anywhere(edits, seed):
    body = RICH
    for at, insert in edits:
        body = body[:at] + insert + body[at + 1 :]
    check_both_paths_agree(w.at_random(body, seed, most=600))


@pytest.mark.parametrize("dialect", ["plain", "CRLF"])
def test_a_cut_at_any_byte_gives_the_whole_message_or_a_truncated_error(dialect):
    body = DIALECTS[dialect](RICH)
    whole = Outcome([[body]], sp.Parser()).message
    for at in range(len(body)):
        got = Outcome([[body[:at]]], sp.Parser())
        if got.error is None:
            assert got.message == whole
        else:
            assert isinstance(got.error, sp.TruncatedError), body[:at]
            assert not got.of(sp.MessageDone)
            assert "t1" not in got.ids(sp.CallReady)
            assert got.pending == []
