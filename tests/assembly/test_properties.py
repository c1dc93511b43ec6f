import json
import random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp
from streamparse._decoding import fast_path, strict_json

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


def respelled(reorder, **options):
    def line(text):
        if not text.startswith(b"data:"):
            return text
        return b"data: " + json.dumps(reorder(json.loads(text[6:])), **options).encode()

    return lambda body: b"\n".join(map(line, body.split(b"\n")))


DIALECTS = {
    "plain": lambda body: body,
    "padded": lambda body: body.replace(b"}\n\n", b"   }\n\n"),
    "CRLF": lambda body: body.replace(b"\n", b"\r\n"),
    "no space": lambda body: body.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
    "no names": lambda body: b"\n".join(s for s in body.split(b"\n") if s[:6] != b"event:"),
    "spaced": respelled(lambda event: event),
    "sorted": respelled(lambda event: event, sort_keys=True, separators=(",", ":")),
    "index last": respelled(
        lambda event: dict(sorted(event.items(), key=lambda p: p[0] == "index"))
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
            got = Outcome([cut(DIALECTS[dialect](reply(w.text(0, "He", "l", "lo"))))], sp.Parser())
        assert got.text == "Hello"
        return str(spy.mock_calls).count("text_delta")

    # Another spelling than the API's is learnt from the block's first delta.
    assert deltas_on_the_general_path() == (dialect not in ("plain", "padded", "CRLF"))
    with general_path_only():
        assert deltas_on_the_general_path() == 3


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("cut", [w.by_event, lambda body: [body]])
def test_frames_that_never_vary_are_decoded_once(dialect, cut):
    chunks = cut(DIALECTS[dialect](reply(w.text(0, "a"), w.text(1, "b"))))
    first = Outcome([chunks], sp.Parser())
    decode = strict_json.decode_keeping_surrogates
    with mock.patch.object(strict_json, decode.__name__, wraps=decode) as spy:
        again = Outcome([chunks], sp.Parser())
    assert again.events == first.events
    decoded = {json.loads(call.args[0])["type"] for call in spy.mock_calls}
    assert decoded - {"content_block_delta"} == {"message_start", "message_delta"}


def test_remembered_frames_are_few_and_hold_nothing_of_a_message():
    Outcome([[reply(*(w.text(index, "secret") for index in range(2500)))]], sp.Parser())
    assert 0 < len(fast_path.FIXED) <= 4096
    assert "secret" not in repr(fast_path.FIXED)


@pytest.mark.parametrize("last", ["?", "!"])
def test_a_spelling_is_not_learnt_from_a_key_that_a_later_one_replaces(last):
    deltas = w.sse(w.text(0, "a", "b")).replace(b'a"}', b'a","text":"%b"}' % last.encode())
    deltas = deltas.replace(b'b"}', b'b","text":"%b"}' % last.encode())
    assert Outcome([[w.sse(w.start(), deltas, w.end())]], sp.Parser()).text == last * 2


def test_two_messages_share_no_block():
    body = reply(w.text(0))
    for _ in range(3):
        [block] = Outcome([[body]], sp.Parser()).message.content
        assert block.extra == {}
        block.extra["mine"] = True


def test_a_delta_whose_type_is_empty_fits_no_block():
    delta = w.sse([{"type": "content_block_delta", "index": 1, "delta": {"type": "", "": "x"}}])
    frames = w.by_event(reply(w.server_call(0, "s1", "{}"), w.result(1, "s1")))
    got = Outcome([[*frames[:-3], delta, *frames[-3:]]], sp.Parser())
    assert got.error is None and len(got.of(sp.Unknown)) == 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_paths_agree_on_damage_around_strings(dialect):
    body, rng = DIALECTS[dialect](RICH), random.Random(dialect)
    ends = [at for at in range(len(body)) if body[at : at + 2] in (b'"}', b'",')]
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
