import json
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp

from .. import wire as w
from ..oracles import check_partial_json_agrees_with_a_whole_parse, read_partial

STRINGS = st.text(st.sampled_from('ab"\\/\n\x00é\xa0😀\ud83d\ude00'), max_size=6)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
VALUES = st.recursive(
    SCALARS | STRINGS,
    lambda inner: st.lists(inner) | st.dictionaries(STRINGS, inner),
    max_leaves=10,
)
TEXTS = st.builds(json.dumps, VALUES, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1]))


@settings(max_examples=400)
@given(TEXTS, st.integers(), st.integers(1, 9))
def test_valid_text_in_any_fragments(text, seed, most):
    check_partial_json_agrees_with_a_whole_parse(w.at_random(text, seed, most))


@settings(max_examples=600)
@given(TEXTS, st.integers(0, 60), st.sampled_from(["", *'"\\,:[]{}-.e0u \nx٣']), st.integers(0, 1))
def test_damaged_text(text, at, insert, removed):
    at %= len(text)
    check_partial_json_agrees_with_a_whole_parse(list(text[:at] + insert + text[at + removed :]))


@given(VALUES)
def test_every_beginning_of_a_valid_text_is_unfinished(value):
    text = json.dumps([value])
    for end in range(len(text)):
        assert read_partial([text[:end]])[2] == (True, end)


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        *[
            ('{"a": oops}', 6),
            ('{"a":1}{', 7),
            ('"a\nb"', 2),
            (r'"\d"', 2),
            (r'"\u12x', 5),
            ("[01]", 2),
        ],
        *[
            ("[1,]", 3),
            ('{"a" 1', 5),
            ("[1.]", 3),
            ("[tru]", 4),
            ("[nope", 2),
            ("[}", 1),
            ("[" * 300, 256),
        ],
    ],
)
def test_invalid_text_is_told_with_its_offset(text, offset):
    assert read_partial(list(text))[2] == read_partial([text])[2] == (False, offset)


@pytest.mark.parametrize(
    "inside",
    [r"a\\", r"a\\u00e9", r"\\\"\\\\", r"\u0416\u0436\n", r"é\ud83d\ude00\ud83d", r"a\u12", r"\ux"],
)
def test_escapes_cut_in_any_two_places(inside):
    text = f'{{"{inside}": ["{inside}", "b"]}}'
    for first, second in combinations(range(len(text)), 2):
        fragments = [text[:first], text[first:second], text[second:]]
        check_partial_json_agrees_with_a_whole_parse(fragments)


@pytest.mark.parametrize("fragment", [r'a\u12"', r"a\u1x", r"a\u 1", "a\\u1\\"])
def test_a_bad_escape_is_not_held_back(fragment):
    parser = sp.PartialJSON()
    parser.feed('"')
    assert [event.text for event in parser.feed(fragment)] == ["a"]
    assert parser.error and not parser.error.unfinished


def test_nothing_is_reported_once_finish_has_raised():
    parser = sp.PartialJSON()
    parser.feed('"a')
    with pytest.raises(sp.JSONError):
        parser.finish()
    assert (parser.feed("b"), parser.value) == ([], "a")


def test_halves_and_numbers_are_held_back():
    parser = sp.PartialJSON()
    steps = [
        ('{"a', {}),
        ('":["x\\', {"a": ["x"]}),
        ("ud83d", {"a": ["x"]}),
        ('\\ude00",1', {"a": ["x😀"]}),
        ("2,{", {"a": ["x😀", 12, {}]}),
    ]
    assert parser.value is None
    for fragment, value in steps:
        parser.feed(fragment)
        assert parser.value == value


def test_paths_and_repeated_keys():
    done, _, _ = read_partial(['{"a":[1,{"b":null}],"a":2}'])
    assert [path for path, _ in done] == [("a", 0), ("a", 1, "b"), ("a", 1), ("a",), ("a",), ()]
    assert done[-1][1] == {"a": 2}


def test_a_whole_input_gives_the_same_values_as_a_streamed_one():
    given = {"path": "é.txt", "lines": ["a", 2.5]}
    streamed = w.read(w.reply(w.call(0, "t1", *w.split(json.dumps(given), 3))), fields=True)
    whole = w.read(w.reply(w.call(0, "t1", input=given)), fields=True)
    assert streamed.of(sp.FieldDone) == whole.of(sp.FieldDone)
    assert whole.of(sp.FieldDone)[0] == sp.FieldDone(0, "t1", "lookup", ("path",), "é.txt")


def test_invalid_input_spoils_that_call_alone():
    body = w.reply(w.call(0, "t1", '{"a":"x"}', "}"), w.call(1, "t2", '{"b":1}'), reason="tool_use")
    got = w.read(body, fields=True)
    assert (got.dropped, got.ids(sp.CallReady)) == ([("t1", "invalid")], ["t2"])
    assert got.of(sp.FieldDone)[-1].value == {"b": 1}


def values_within_the_limits(value, path=()):
    if len(path) > 32 or sum(len(step) for step in path if isinstance(step, str)) > 1024:
        return
    if isinstance(value, (dict, list)):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_within_the_limits(inner, (*path, step))
    yield path, value


@given(
    st.recursive(
        st.sampled_from([1, "", "a\n😀"]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from([0, 1, 512, 1024, 1025]).map("k".__mul__), inner)
        ),
        max_leaves=8,
    ),
    st.sampled_from([0, 30, 31, 32, 33]),
    st.integers(),
)
def test_values_with_long_paths_come_only_in_their_containers(value, depth, seed):
    for _ in range(depth):
        value = [value, "after"]
    text = json.dumps(value)
    done, _, error = read_partial(w.at_random(text, seed, 40))
    assert (done, error) == (list(values_within_the_limits(value)), None)
    assert read_partial([text])[0] == done


@pytest.mark.parametrize(("length", "depth"), [(1, 32), (1, 33), (1024, 1), (1025, 3)])
def test_snapshots_go_past_the_limits(length, depth):
    parser, opening = sp.PartialJSON(), f'{{"{"k" * length}":' * depth
    events = parser.feed(opening + '"x') + parser.feed("y")
    assert parser.value == json.loads(opening + '"xy"' + "}" * depth)
    assert [event.text for event in events] == (["x", "y"] if depth in (1, 32) else [])
