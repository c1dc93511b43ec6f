"""What the compiled build could break. CI runs these on both builds."""

import copy
import inspect
import math
import pickle
import subprocess
import sys
import weakref
from unittest import mock

import httpx
import pytest

import streamparse as sp

from .. import wire

REQUEST = {"model": "model-a", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
BODY = wire.reply(
    wire.thinking(0, "Hm", "m."),
    wire.text(1, "Let me ", "\ud83d", "\ude00 look."),
    wire.server_call(2, "srv_1", '{"query": "x"}'),
    wire.result(3, "srv_1"),
    wire.whole(4, {"type": "novel"}),
    wire.call(5, "call_1", '{"city": "Pa', 'ris", "days": [1', ", 2]}"),
    reason="tool_use",
)
TEXT = '{"a": [1.5, {"b": "x\\n\\ud83d\\ude00"}], "c": true}'
# For each class with state: its arguments, and a whole input.
FED = {
    sp.Parser: ((), BODY),
    sp.Conversation: ((REQUEST,), BODY),
    sp.PartialJSON: ((), TEXT),
    sp.SSEDecoder: ((), BODY),
}
COPIERS = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "oldest pickle": lambda value: pickle.loads(pickle.dumps(value, 0)),
}

each_class = pytest.mark.parametrize("cls", FED)
each_parser = pytest.mark.parametrize("cls", [sp.Parser, sp.Conversation])
each_copier = pytest.mark.parametrize("duplicate", COPIERS.values(), ids=COPIERS)


class Loud(str):
    """Like `markupsafe.Markup`, it changes what it is joined to."""

    def __radd__(self, other):
        return (other + str(self)).upper()


def new(cls, **options):
    return cls(*FED[cls][0], **options)


def read(reader, data):
    return reader.feed(data) + reader.finish()


def with_open_call(cls):
    parser = new(cls)
    read(parser, BODY)
    return parser


@each_class
def test_a_subclass_overrides_and_extends(cls):
    class Counting(cls):
        size = 0

        def feed(self, data):
            self.size += len(data)
            return super().feed(data)

    arguments, data = FED[cls]
    reader = Counting(*arguments)
    assert read(reader, data) == read(new(cls), data)
    assert reader.size == len(data)


@each_class
def test_attributes_patches_and_weak_references(cls):
    reader, data = new(cls), FED[cls][1]
    reader.label = "mine"
    assert weakref.ref(reader)() is reader
    for target in reader, cls:
        with mock.patch.object(target, "feed", autospec=True, return_value="patched"):
            assert reader.feed(data) == "patched"
    for duplicate in copy.copy, *COPIERS.values():
        assert duplicate(reader).label == "mine"
    assert read(copy.copy(reader), data) == read(new(cls), data)


@each_class
def test_signatures_and_docstrings(cls):
    assert cls.__doc__ and cls.feed.__doc__ and cls.finish.__doc__
    assert inspect.signature(cls).parameters
    assert inspect.signature(cls.feed).return_annotation is not inspect.Signature.empty


@pytest.mark.parametrize("name", sp.__all__)
def test_nothing_public_is_compiled(name):
    public = getattr(sp, name)
    assert not hasattr(public, "__mypyc_attrs__") and not inspect.isbuiltin(public)


@each_copier
@pytest.mark.parametrize(
    ("cls", "options"),
    [(cls, {}) for cls in FED] + [(cls, {"fields": True}) for cls in (sp.Parser, sp.Conversation)],
)
def test_a_copy_carries_on_by_itself_from_anywhere(cls, options, duplicate):
    data = FED[cls][1]
    chunks = list(data) if data is TEXT else wire.by_event(data[:-9]) + wire.split(data[-9:], 4)
    for at in range(len(chunks) + 1):
        original = new(cls, **options)
        for chunk in chunks[:at]:
            original.feed(chunk)
        twin = duplicate(original)
        got, expected = (wire.Outcome([chunks[at:]], reader) for reader in (twin, original))
        assert (got.events, got.error) == (expected.events, None)
        if cls is sp.Conversation:
            assert len(twin.responses) == 1
            assert twin.state() == original.state()


@each_copier
@each_parser
def test_a_copy_of_a_failed_parser_fails_too(cls, duplicate):
    parser = new(cls)
    parser.feed(wire.sse(wire.start(), wire.OVERLOADED))
    with pytest.raises(sp.APIError, match="Overloaded"):
        duplicate(parser).finish()


@each_copier
def test_a_copy_leaves_the_connection_and_its_credentials_behind(duplicate):
    first, *rest = wire.by_event(BODY)
    request = httpx.Request("POST", "http://localhost", headers={"x-api-key": "secret-123456"})
    chunks = (chunk for chunk in (first, *rest))
    response = httpx.Response(200, headers={"request-id": "req_1"}, content=chunks, request=request)
    parser = sp.Parser()
    events = sp.parse(response, parser)
    next(events)
    assert b"secret-123456" not in pickle.dumps(parser)
    assert read(duplicate(parser), b"".join(rest)) == list(events)


def test_partial_json_takes_a_subclass_of_str_as_plain_text():
    loose, plain = sp.PartialJSON(), sp.PartialJSON()
    for char in TEXT:
        assert loose.feed(Loud(char)) == plain.feed(char)
    assert loose.value == plain.value


@pytest.mark.parametrize("fragment", [b"1", b"", bytearray(b"1"), None, 1, ["1"]])
def test_partial_json_refuses_what_is_not_text_and_goes_on(fragment):
    parser = sp.PartialJSON()
    parser.feed('"a')
    with pytest.raises(TypeError, match="a fragment must be str"):
        parser.feed(fragment)
    assert read(parser, 'b"')[-1].value == "ab"


def test_partial_json_passes_any_labels_on():
    [done] = sp.PartialJSON("first", 7, None).feed("[]")
    assert done == sp.FieldDone("first", 7, None, (), [])


@each_parser
@pytest.mark.parametrize("kind", [bytearray, memoryview, type("Chunk", (bytes,), {})])
def test_chunks_may_be_like_bytes(cls, kind):
    chunks = map(kind, wire.by_event(BODY))
    assert wire.Outcome([chunks], new(cls)).events == read(new(cls), BODY)


@each_parser
def test_options_may_be_truthy(cls):
    assert read(new(cls, fields=1, strict=None), BODY) == read(new(cls, fields=True), BODY)


@each_parser
@pytest.mark.parametrize("name", sp.Limits.__struct_fields__)
def test_limits_may_be_floats(cls, name):
    for roomy in 1e6, math.inf, 10**30:
        assert read(new(cls, limits=sp.Limits(**{name: roomy})), BODY) == read(new(cls), BODY)
    with pytest.raises(sp.LimitError, match=name):
        read(new(cls, limits=sp.Limits(**{name: 0.0})), BODY)
    with pytest.raises(TypeError):
        new(cls, limits=sp.Limits(**{name: None}))


@each_parser
@pytest.mark.parametrize("flag", [1, "yes", 0, None])
def test_is_error_may_be_truthy(cls, flag):
    [finished] = with_open_call(cls).add_result(Loud("call_1"), "text", is_error=flag)
    assert finished.result.is_error is bool(flag)
    assert finished.result.to_dict().get("is_error", False) is bool(flag)


@each_parser
@pytest.mark.parametrize(
    ("method", "arguments", "error"),
    [
        ("add_result", (1, "text"), ValueError),
        ("add_result", (None, "text"), ValueError),
        ("add_result", (b"call_1", "text"), ValueError),
        ("add_result", ([], "text"), TypeError),
        ("add_result", ("call_1", 5), TypeError),
        ("feed", ("text",), TypeError),
        ("feed", (None,), TypeError),
        ("feed_event", (object(),), TypeError),
        ("fail", ("text",), TypeError),
        ("fail", (OSError(),), TypeError),
        ("finish", ("text",), TypeError),
    ],
)
def test_a_wrong_argument_raises_and_does_no_harm(cls, method, arguments, error):
    parser = with_open_call(cls)
    with pytest.raises(error):
        getattr(parser, method)(*arguments)
    assert parser.add_result("call_1", "text")
    assert isinstance(read(parser, wire.reply(wire.text(0, "Hi")))[-1], sp.MessageDone)


def test_importing_loads_no_other_package_but_msgspec():
    script = "import sys, msgspec; old = {*sys.modules}; import streamparse; "
    script += "print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"streamparse"}
