import json
import time

import anthropic
import httpx
import httpx2
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording import Faults, ReplayTransport

from .. import wire as w
from ..paths import FIXTURES
from ..strict_api import REQUEST, TURNS

BROKEN, WHOLE = recording.load(FIXTURES / "recording-v1.jsonl")
BODIES = TURNS["double pause"]
ASK = {"model": "m", "max_tokens": 9, "messages": REQUEST["messages"]}


@pytest.fixture
def turn(tmp_path):
    (path := tmp_path / "turn").write_bytes(b"".join(BODIES))
    return path


@pytest.fixture
def clock(monkeypatch):
    """A virtual clock on which every sleep overshoots by a millisecond."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds + 0.001))
    return lambda: round(now[0], 3)


def test_the_recorded_pace_is_scaled_and_does_not_drift(clock):
    assert [clock() for _ in recording.replay(WHOLE, speed=2)] == [0.126, 0.251, 0.376]


def test_a_file_without_times_gets_a_natural_pace_and_speed_0_none(clock):
    [response] = recording.load(BODIES[2])
    assert {clock() for _ in recording.replay(response, speed=0)} == {0}
    assert [clock() for _ in recording.replay(response)][:3] == [0.301, 0.321, 0.341]


def test_a_stall_is_not_scaled(clock):
    list(recording.replay(WHOLE, speed=0, faults=Faults(stall=7)))
    assert clock() == 7.001


@pytest.mark.anyio
async def test_a_recorded_disconnect_replays_as_one():
    with pytest.raises(sp.TruncatedError, match="connection broke"):
        [event async for event in sp.aparse(recording.areplay(BROKEN, speed=0))]
    for library in (httpx, httpx2):
        transport = ReplayTransport(BROKEN, WHOLE, match=False)
        async with library.AsyncClient(transport=transport) as client:
            with pytest.raises(library.RemoteProtocolError):
                await client.post("http://api.example")
            assert (await client.post("http://api.example")).content == WHOLE.body


def test_the_transport_answers_in_order_and_keeps_its_requests(turn):
    transport = ReplayTransport(turn)
    client = anthropic.Anthropic(api_key="k", http_client=httpx2.Client(transport=transport))
    with sp.run(client, ASK) as running:
        assert list(running)[-1].message.text == "Done"
    assert [len(json.loads(sent.content)["messages"]) for sent in transport.requests] == [1, 2, 3]
    with pytest.raises(anthropic.BadRequestError, match="no response for this request"):
        client.messages.create(**ASK)


def test_errors_reach_a_client_that_does_not_stream_as_errors():
    errored = {"custom_id": "a", "result": {"type": "errored", "error": w.OVERLOADED}}
    overloading = ReplayTransport(WHOLE, faults=Faults(overload=True), match=False)
    for transport in (ReplayTransport(json.dumps(errored).encode()), overloading):
        client = anthropic.Anthropic(
            api_key="k", http_client=httpx2.Client(transport=transport), max_retries=0
        )
        with pytest.raises(anthropic.OverloadedError):
            client.messages.create(**ASK)


def test_stats_show_recorded_times_and_no_others():
    first, second = recording.stats(recording.DEMO)
    assert first.first_byte < first.first_thinking < first.first_text < first.total
    assert (first.open_calls, second.open_calls) == (["srvtoolu_demo", "toolu_demo"], [])
    write, search = second.finished_calls
    assert 0 < write.seconds < search.seconds
    _, timed = recording.stats(FIXTURES / "recording-v1.jsonl")
    assert (timed.first_byte, timed.first_text, timed.total) == (0.25, 0.5, 0.75)
    *_, untimed = recording.stats(b"".join(BODIES))
    assert untimed == recording.Stats(
        number=3,
        id="msg_1",
        stop_reason="end_turn",
        usage={"input_tokens": 9, "output_tokens": 7},
        finished_calls=[recording.CallTime("s2", "web_search", None)],
    )


def test_chromes_event_times_are_matched_to_the_body():
    entry = {
        "startedDateTime": "1970-01-01T00:00:10Z",
        "request": {"method": "POST", "url": "https://api.example/v1/messages"},
        "response": {"status": 200, "content": {"text": w.reply(w.text(0, "a")).decode()}},
        "timings": {"blocked": -1, "send": 50, "wait": 200},
        "_eventSourceMessages": [{"time": time} for time in (10.5, 10.5, 11, 12, 12, 12)],
    }
    [response] = recording.load(json.dumps({"log": {"entries": [entry]}}).encode())
    assert (response.headers_at, [at for _, at in response.chunks]) == (0.25, [0.5, 1, 2])
    assert response.body == w.reply(w.text(0, "a"))
