"""No shape of tool input costs much more than a flat one. Bytes are counted, never time."""

import io
import json

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamparse as sp
from streamparse.bench._measuring import peak_bytes
from streamparse.cli import _printing, main
from streamparse.ui._terminal import _plain_lines, show
from streamparse.ui._transcript import Transcript

from .. import wire as w

SIZE = 10_000


def zeros(size):
    return ",".join("0" * (size // 2))


def under(key, size):
    return f'{{"{key}":[{zeros(size)}]}}'


SHAPES = {
    "deep and wide": lambda n: '{"a":' + "[" * 250 + zeros(n) + "]" * 250 + "}",
    "deep many times": lambda n: '{"a":[' + ",".join(["[" * 250 + "]" * 250] * (n // 500)) + "]}",
    "deep string": lambda n: '{"a":' * 250 + f'"{"x" * n}"' + "}" * 250,
    "long key, many values": lambda n: under("k" * (n // 2), n // 2),
    "long key, long string": lambda n: f'{{"{"k" * (n // 2)}":"{"x" * (n // 2)}"}}',
    "keys that add up": lambda n: f'{{"{"k" * 600}":' * 8 + f"[{zeros(n)}]" + "}" * 8,
    "many keys": lambda n: json.dumps({str(i): 0 for i in range(n // 10)}),
}


def arriving(text, how):
    if how == "start block":
        return w.reply(w.call(0, "t1", input=json.loads(text)), reason="tool_use")
    fragments = w.split(text, 3) if how == "fragments" else [text]
    return w.reply(w.call(0, "t1", *fragments), reason="tool_use")


@pytest.fixture(params=SHAPES)
def text(request):
    return SHAPES[request.param](SIZE)


@pytest.fixture(params=["one delta", "fragments", "start block"])
def body(request, text):
    return arriving(text, request.param)


def events_of(body):
    return list(sp.parse(body, sp.Parser(fields=True)))


def viewed(text):
    show([(None, events_of(arriving(text, "fragments")))], output := io.StringIO())
    return output.getvalue()


def test_partial_json_allocates_in_proportion(text):
    assert peak_bytes(lambda: sp.PartialJSON().feed(text)) < 100 * len(text)


def test_paths_are_in_proportion_and_the_call_is_whole(text, body):
    events = events_of(body)
    fields = [event for event in events if isinstance(event, (sp.FieldDelta, sp.FieldDone))]
    assert sum(len(str(event.path)) for event in fields) < 10 * len(text)
    [call] = [event.call for event in events if isinstance(event, sp.CallReady)]
    assert call.input == fields[-1].value == json.loads(text)


def test_coalescing_loses_no_value(text):
    events = events_of(arriving(text, "fragments"))

    async def source():
        for event in events:
            yield event

    async def merged():
        async with sp.coalesce(source(), 60) as found:
            return [event async for event in found if isinstance(event, sp.FieldDone)]

    assert anyio.run(merged) == [event for event in events if isinstance(event, sp.FieldDone)]


@pytest.mark.parametrize(("command", "most"), [(["events", "--fields"], 100), (["view"], 1)])
def test_commands_print_in_proportion(command, most, text, body, tmp_path, capsysbinary):
    (tmp_path / "s").write_bytes(body)
    assert main([*command, str(tmp_path / "s")]) == 0
    assert len(capsysbinary.readouterr().out) < most * len(text)


def test_events_does_not_hold_all_that_it_prints(tmp_path, monkeypatch):
    (tmp_path / "s").write_bytes(arriving(under("k" * 1024, 4 * SIZE), "one delta"))
    sizes = []
    monkeypatch.setattr(_printing, "write_json", lambda data: sizes.append(len(data)))
    assert main(["events", "--fields", str(tmp_path / "s")]) == 0
    assert max(sizes) < sum(sizes) / 10


def writing():
    transcript = Transcript()
    transcript.apply(sp.BlockStarted(0, sp.ToolCall("tool_use", "t1", "lookup", {}, "client")))
    return transcript


def draw_after(piece, transcript):
    transcript.apply(sp.FieldDelta(0, "t1", "lookup", ("a",), piece))
    return list(_plain_lines(transcript.entries[0]))


@pytest.mark.parametrize("piece", ["x", "x\n", "\n"])
def test_a_frame_does_not_read_a_long_field_again(piece):
    draw_after(piece * 1_000_000, transcript := writing())
    assert peak_bytes(lambda: draw_after(piece, transcript)) < 20_000


@given(st.lists(st.sampled_from(["a", "\r", "\n", "\n" * 5, "b" * 199, "c\n" * 3]), min_size=1))
def test_earlier_frames_do_not_change_what_is_shown(pieces):
    transcript = writing()
    frames = [draw_after(piece, transcript) for piece in pieces]
    assert frames[-1] == draw_after("".join(pieces), writing())


def test_view_shows_values_without_events_in_their_container():
    assert f"    a{'.0' * 31}: [[7]]\n" in viewed('{"a":' + "[" * 33 + "7" + "]" * 33 + "}")
    shown = viewed(f'{{"a":1,"{"k" * 1025}":"end"}}')
    assert "    a: 1\n    input: ...kkk" in shown
    assert 'kkk":"end"}\n' in shown
