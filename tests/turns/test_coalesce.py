import json

import anyio
import pytest
import trio
import trio.testing

import streamparse as sp

from .. import wire as w


async def playing(script):
    for step in script:
        if isinstance(step, Exception):
            raise step
        if isinstance(step, (int, float)):
            await anyio.sleep(step)
        else:
            yield sp.TextDelta(0, step) if isinstance(step, str) else step


def timeline(script, pause=0):
    """What comes out and when, on a virtual clock, with an interval of 10."""

    async def main():
        seen = []
        async with sp.coalesce(playing(script), 10) as events:
            async for event in events:
                seen.append((trio.current_time(), getattr(event, "text", event.type)))
                await anyio.sleep(pause)
        return seen

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


def test_the_first_goes_at_once_and_a_timer_flushes_the_rest():
    assert timeline(["a", 1, "b", 1, "c", 50, "d", 1, "e", 50]) == [
        (0, "a"),
        (10, "bc"),
        (52, "d"),
        (62, "e"),
    ]


def test_other_events_and_other_blocks_flush_first():
    script = ["a", "b", "c", sp.Ping(), 1, "d", sp.TextDelta(1, "x"), 1, "e"]
    assert timeline(script) == [(0, "a"), (0, "bc"), (0, "ping"), (1, "d"), (1, "x"), (2, "e")]


def test_a_slow_consumer_gets_bigger_deltas():
    assert timeline(["a", 20] * 6, pause=70) == [(0, "a"), (70, "aaa"), (140, "aa")]


@pytest.mark.anyio
async def test_fields_merge_although_raw_fragments_stand_between_them():
    given = json.dumps({"a": "x" * 99, "b": "y" * 99})
    original = list(sp.parse(w.reply(w.call(0, "t1", *w.split(given, 3))), sp.Parser(fields=True)))
    async with sp.coalesce(playing(original), 100) as events:
        merged = [event async for event in events]
    fields = [event for event in merged if isinstance(event, sp.FieldDelta)]
    assert [event.path for event in fields] == [("a",), ("a",), ("b",), ("b",)]
    assert "".join(event.text for event in fields) == "x" * 99 + "y" * 99
    assert "".join(event.fragment for event in merged if isinstance(event, sp.InputDelta)) == given


@pytest.mark.anyio
@pytest.mark.parametrize(("event", "most"), [(sp.TextDelta(0, "x" * 1000), 300), (sp.Ping(), 300)])
async def test_reading_waits_for_a_consumer_that_has_stopped(event, most):
    taken = []

    async def endless():
        while True:
            taken.append(event)
            yield event

    source = endless()
    async with sp.coalesce(source, 100) as events:
        await anext(events)
        await anyio.wait_all_tasks_blocked()
        assert len(taken) < most
        for _ in range(3):
            assert type(await anext(events)) is type(event)
    await source.aclose()


@pytest.mark.anyio
async def test_an_error_comes_after_its_text_and_as_itself():
    seen = []
    with pytest.raises(sp.TruncatedError):
        async with sp.coalesce(playing(["a", "b", "c", sp.TruncatedError("cut")]), 100) as events:
            async for event in events:
                seen.append(event.text)
    assert seen == ["a", "bc"]
