import json

import anthropic
import httpx
import httpx2
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording import Fault, Faults, ReplayTransport

from .. import wire as w
from ..processes import serving
from ..strict_api import TURNS

BODIES = TURNS["double pause"]
HELLO = w.reply(w.text(0, "Hello"))
URL = "http://127.0.0.1/v1/messages"
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
STREAM = ASK | {"stream": True}


def sdk(transport, **options):
    http = httpx2.Client(transport=transport)
    return anthropic.Anthropic(
        api_key="k", base_url="http://127.0.0.1", http_client=http, **options
    )


def attempt(client, url=URL):
    """The status, the number of events that came, and the error."""
    status, body = None, b""
    try:
        with client.stream("POST", url, json=STREAM) as response:
            status = response.status_code
            for chunk in response.iter_bytes():
                body += chunk
    except (httpx.TransportError, httpx2.TransportError) as error:
        return status, body.count(b"data:"), type(error)
    return status, body.count(b"data:"), None


def expected(fault, library):
    if isinstance(fault.kind, int):
        return fault.kind, 0, None
    if fault.event is None:
        return None, 0, library.ReadTimeout
    errors = {"break": library.RemoteProtocolError, "stall": library.ReadTimeout}
    return 200, fault.event - (fault.kind != "overload"), errors.get(fault.kind)


@pytest.mark.parametrize("body", [BODIES[0], TURNS["from code"][1]])
@pytest.mark.parametrize(
    ("fault", "error"),
    [({"rechunk": 3}, None), ({"cut": True}, sp.TruncatedError), ({"overload": True}, sp.APIError)],
)
def test_faults_repeat_from_a_seed(body, fault, error):
    def play(seed):
        chunks = []
        try:
            chunks.extend(recording.replay(response, speed=0, faults=Faults(seed=seed, **fault)))
        except ConnectionError:
            assert "cut" in fault
        return tuple(chunks)

    [response] = recording.load(body)
    plays = [play(seed) for seed in range(40)]
    assert plays[7] == play(7)
    has_one_place = "overload" in fault and b"content_block" not in body
    assert (len(set(plays)) == 1) == has_one_place
    assert {type(w.Outcome([chunks], sp.Parser()).error) for chunks in plays} == {
        error or type(None)
    }


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_each_fault_of_a_sweep_strikes_once_at_its_event(library):
    faults = recording.sweep(HELLO)
    assert len(set(map(str, faults))) == len(faults) == 4 + 4 * 6
    for fault in faults:
        with library.Client(transport=ReplayTransport(HELLO, faults=fault), timeout=600) as client:
            assert [attempt(client), attempt(client)] == [expected(fault, library), (200, 6, None)]


@pytest.mark.parametrize("fault", recording.sweep(HELLO)[4:5])
def test_pytest_shows_a_faults_name(fault, request):
    assert request.node.name.endswith("[response1-end-before-event1-message_start]")


def test_serve_gives_the_same_faults(tmp_path):
    (tmp_path / "r").write_bytes(HELLO)
    faults = [Fault(529), Fault("stall")]
    faults += [Fault(kind, 1, 4) for kind in ("end", "break", "stall", "overload")]
    options = [f"--fault={f.kind}:1:{f.event}".removesuffix(":None") for f in faults]
    with serving(tmp_path / "r", "--speed", 0, *options) as url, httpx.Client() as client:
        client.get(url)
        for fault in faults:
            client.timeout = 0.5 if fault.kind == "stall" else 20
            assert attempt(client, f"{url}/v1/messages") == expected(fault, httpx)
        assert attempt(client, f"{url}/v1/messages") == (200, 6, None)


def test_the_sdk_retries_its_way_to_the_response_that_was_struck():
    transport = ReplayTransport(*BODIES, faults=[Fault(429, 2, times=2), Fault(529, 2)])
    with sp.run(sdk(transport, max_retries=3), ASK) as turn:
        assert list(turn)[-1].message.text == "Done"
    assert [len(json.loads(r.content)["messages"]) for r in transport.requests] == [
        1,
        2,
        2,
        2,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("end", ValueError),
        ("break", anthropic.APIConnectionError),
        ("stall", anthropic.APITimeoutError),
        ("overload", anthropic.OverloadedError),
    ],
)
def test_a_request_that_does_not_stream_is_struck_too(kind, error):
    client = sdk(ReplayTransport(HELLO, faults=Fault(kind, 1, "message_delta")), max_retries=0)
    with pytest.raises(error):
        client.messages.create(**ASK)
    assert client.messages.create(**ASK).content[0].text == "Hello"


@pytest.mark.anyio
@pytest.mark.parametrize("faults", [Fault("stall"), Fault("stall", 1, 3), Faults(stall=900)])
@pytest.mark.parametrize(("speed", "timeout"), [(0, 600), (1e6, 0.01)])
async def test_a_stall_trips_the_read_timeout(faults, speed, timeout):
    transport = ReplayTransport(HELLO, faults=faults, speed=speed)
    async with httpx.AsyncClient(transport=transport, timeout=timeout) as client:
        with pytest.raises(httpx.ReadTimeout):
            await client.post(URL, json=STREAM)


def test_a_stall_with_no_timeout_does_not_hang_the_suite():
    client = httpx.Client(transport=ReplayTransport(HELLO, faults=Fault("stall")), timeout=None)
    with pytest.raises(RuntimeError, match="no read timeout"):
        attempt(client)


@pytest.mark.parametrize(
    "aim",
    [("cut",), (200,), (429, 1, 1), ("end", 0), ("end", 2), ("end", 1, 7), ("end", 1, "ping")],
)
def test_a_fault_that_cannot_strike_is_refused(aim):
    with pytest.raises(ValueError):
        ReplayTransport(HELLO, faults=Fault(*aim))
