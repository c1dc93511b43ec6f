import asyncio
import io
import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import anthropic
import botocore.config
import botocore.session
import httpx
import httpx2
import pytest
import requests
import urllib3

import streamparse as sp
from streamparse import recording
from streamparse.chat import Chat
from streamparse.recording import Fault, Faults, MissError, ReplayTransport, cassette
from streamparse.recording._replaying.blocking_doors import around_urlopen

from .. import bedrock
from .. import wire as w
from ..loopback import BREAK, Reply, refusal

JSON = {"content-type": "application/json"}
CITIES = ["Oslo", "Rome", "Lima"]


def asking(city, **more):
    return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": city}]} | more


def saying(text, streamed=True):
    message = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "content": []}
    message["usage"] = {"input_tokens": 1, "output_tokens": 1}
    stop, block = {"stop_reason": "end_turn", "stop_sequence": None}, {"type": "text", "text": ""}
    if not streamed:
        whole = message | stop | {"content": [block | {"text": text}]}
        return Reply([json.dumps(whole).encode()], headers=JSON)
    events = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop, "usage": {"output_tokens": 1}},
        "message_stop": {},
    }
    frames = (f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n" for k, v in events.items())
    return Reply([frame.encode() for frame in frames])


@pytest.fixture
def api(server):
    """Says which city it was asked about, and which request that was."""

    def answer(request):
        if server.replies:
            return server.replies.pop(0)
        if "max_tokens" not in request:
            return Reply([b'{"input_tokens": 7}'], headers=JSON)
        city = re.search("|".join(CITIES), json.dumps(request["messages"]))[0]
        return saying(f"{city} {len(server.requests)}", request.get("stream"))

    server.answer = answer
    return server


@pytest.fixture
def client(api):
    with anthropic.Anthropic(base_url=api.url, api_key="unused") as client:
        yield client


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "cassette.jsonl"


@pytest.fixture
def oslo(client, path):
    with cassette(path, record=True):
        ask(client, "Oslo")
    return path


def ask(client, city, **more):
    with client.messages.stream(**asking(city, **more)) as stream:
        return stream.get_final_text()


def in_threads(url):
    client = anthropic.Anthropic(base_url=url, api_key="unused")
    with client, ThreadPoolExecutor(3) as threads:
        count = client.messages.count_tokens(model="m", messages=asking("Oslo")["messages"])
        whole = client.messages.create(**asking("Oslo", system="Be brief.")).content[0].text
        return count.input_tokens, whole, list(threads.map(lambda c: ask(client, c), CITIES))


async def turn_of(client, city="Oslo", **options):
    async with sp.arun(client, asking(city), **options) as turn:
        return [event async for event in turn][-1].message.text


async def async_sdk(url, http=None):
    async with anthropic.AsyncAnthropic(base_url=url, api_key="unused", http_client=http) as client:
        return await asyncio.gather(*(turn_of(client, city) for city in CITIES))


async def sdk_on_aiohttp(url):
    return await async_sdk(url, anthropic.DefaultAioHttpClient())


async def bare_aiohttp(url):
    async with aiohttp.ClientSession(url) as session:
        async with session.post("/v1/messages", json=asking("Rome")) as response:
            whole = await response.json()
        async with session.post("/v1/messages", json=asking("Lima", stream=True)) as response:
            lines = [line async for line in response.content]
        return whole, lines, await turn_of(session)


def with_requests(url):
    whole = requests.post(f"{url}/v1/messages", json=asking("Oslo")).json()
    with requests.post(f"{url}/v1/messages", json=asking("Lima", stream=True), stream=True) as live:
        return whole, list(live.iter_lines())


def with_urllib(url):
    body = json.dumps(asking("Oslo", stream=True)).encode()
    with urllib.request.urlopen(f"{url}/v1/messages", body) as response:
        return response.status, list(response)


async def chat(url):
    app = Chat({"model": "m", "max_tokens": 9}, {}, store=":memory:", user=lambda request: "me")
    message = {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Oslo"}]}
    async with app.lifespan(), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as page:
        sent = await page.post("http://localhost/api/chat", json={"id": "c", "messages": [message]})
    return re.search(r"Oslo \d", sent.text)[0]


async def pydantic_ai(url):
    from pydantic_ai import Agent

    async with Agent("anthropic:m").run_stream("Oslo") as result:
        return await result.get_output()


def langchain(url):
    from langchain_anthropic import ChatAnthropic

    model = ChatAnthropic(model="m", max_tokens=9, base_url=url)
    return model.invoke("Oslo").text, "".join(chunk.text for chunk in model.stream("Rome"))


@pytest.mark.parametrize(
    "application",
    [
        in_threads,
        async_sdk,
        sdk_on_aiohttp,
        bare_aiohttp,
        with_requests,
        with_urllib,
        chat,
        pydantic_ai,
        langchain,
    ],
)
def test_an_application_is_recorded_once(application, api, path, monkeypatch):
    def run(url, **options):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        with cassette(path, **options):
            result = application(url)
            return asyncio.run(result) if asyncio.iscoroutine(result) else result

    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-NOTAREALKEY")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setattr("gc.freeze", lambda: None)
    live = run(api.url, record=True)
    sent, written = len(api.requests), path.read_text()
    assert "Oslo " in str(live) and "NOTAREALKEY" not in written
    assert written.count('"status":') == sent
    assert run(api.url.replace("127.0.0.1", "localhost")) == run(api.url, record=True) == live
    assert (len(api.requests), path.read_text()) == (sent, written)


def test_equal_requests_keep_their_order_and_what_is_missing_is_added(client, oslo):
    with cassette(oslo, record=True):
        live = [ask(client, city) for city in ("Oslo", "Rome", "Oslo")]
    assert live == ["Oslo 1", "Rome 2", "Oslo 3"]
    with pytest.raises(MissError, match="recorded 2 time"), cassette(oslo):
        assert [ask(client, c) for c in ("Rome", "Oslo", "Oslo")] == ["Rome 2", "Oslo 1", "Oslo 3"]
        with suppress(anthropic.BadRequestError):
            ask(client, "Oslo")


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"model": "other"}, 'model\n  - "m"\n  + "other"'),
        ({"system": "x" * 9999}, 'system[0].text\n  - (absent)\n  + "xxx'),
        ({"tools": [{"name": "t", "input_schema": {}}]}, "tools[0].name"),
        ({"max_tokens": 10}, "- 9\n  + 10"),
        (asking("Rome"), '- "Oslo"\n  + "Rome"'),
    ],
)
def test_a_miss_shows_a_diff_and_is_neither_retried_nor_sent(api, client, oslo, change, shown):
    with pytest.raises(sp.APIError) as caught, cassette(oslo) as playing:
        with sp.run(client, asking("Oslo") | change) as turn:
            list(turn)
    assert shown in caught.value.__notes__[0] and len(caught.value.__notes__[0]) < 800
    assert len(playing.requests) == len(api.requests) == 1


def test_spelling_makes_no_difference(client, oslo):
    block = {"text": "Oslo", "cache_control": {"type": "ephemeral"}, "type": "text"}
    with cassette(oslo):
        reply = client.messages.create(**asking([block], metadata={"user_id": "u"}, tools=[]))
    assert reply.content[0].text == "Oslo 1"


def test_hooks_and_credentials_apply_before_comparing(client, path):
    def ignore(request):
        request["system"] = re.sub(r"\d", "", request["system"])

    def redact(request):
        return json.loads(json.dumps(request).replace("Ada", "NAME"))

    def run(day, **options):
        server = {"type": "url", "url": "https://mcp.example", "authorization_token": f"tok-{day}"}
        with cassette(path, ignore=ignore, redact=redact, **options):
            return ask(client, "Oslo", system=f"Ada, {day}", extra_body={"mcp_servers": [server]})

    assert run(20260314, record=True) == run(20270101)
    assert "Ada" not in path.read_text()


def test_an_error_replays_with_its_retry_headers(api, client, path):
    api.replies = [refusal(429, "rate_limit_error", **{"retry-after-ms": "1"})]
    with cassette(path, record=True):
        assert ask(client, "Oslo") == "Oslo 2"
    with cassette(path):
        with pytest.raises(anthropic.RateLimitError) as caught:
            ask(client.with_options(max_retries=0), "Oslo")
        assert ask(client, "Oslo") == "Oslo 2"
    assert caught.value.response.headers["retry-after-ms"] == "1"


def test_other_traffic_passes(api, path):
    api.answer = lambda request: b"live"

    async def with_aiohttp(url, body):
        async with aiohttp.ClientSession() as session, session.post(url, json=body) as response:
            return await response.read()

    others = {"/v1/chat/completions": asking("Oslo"), "/api/chat": asking("Oslo")}
    with cassette(path, record=True), httpx.Client() as http:
        for at, body in (others | {"/v1/messages": {"to": "me"}}).items():
            assert http.post(api.url + at, json=body).content == b"live"
            assert asyncio.run(with_aiohttp(api.url + at, body)) == b"live"
    assert not path.exists()


def test_the_inner_cassette_answers_and_the_last_leaves_no_trace(client, oslo, tmp_path):
    before = dict(vars(httpx2.Client)), dict(vars(aiohttp.ClientSession))
    with cassette(oslo):
        with pytest.raises(MissError, match="does not exist"), cassette(tmp_path / "none"):
            with suppress(anthropic.BadRequestError):
                ask(client, "Oslo")
        assert ask(client, "Oslo") == "Oslo 1"
    assert (dict(vars(httpx2.Client)), dict(vars(aiohttp.ClientSession))) == before


def test_the_demo_answers_anything(client):
    with cassette(recording.DEMO):
        assert client.messages.create(**asking("Rome")).id == "msg_demo_1"


def test_the_transport_matches_unless_told_not_to(api, oslo):
    def ask_rome(**options):
        http = httpx2.Client(transport=ReplayTransport(oslo, **options))
        return ask(anthropic.Anthropic(base_url=api.url, api_key="k", http_client=http), "Rome")

    assert ask_rome(match=False) == ask_rome(ignore=lambda request: {}) == "Oslo 1"
    with pytest.raises(anthropic.BadRequestError, match="Rome"):
        ask_rome()


def test_a_struck_response_comes_whole_to_the_retry(client, oslo):
    with cassette(oslo, faults=Fault(529, times=2)) as playing:
        assert ask(client, "Oslo") == "Oslo 1"
    assert len(playing.requests) == 3
    with cassette(oslo, faults=Faults(overload=True)):
        for _ in range(2):
            with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
                ask(client, "Oslo")


def test_aiohttp_meets_errors_breaks_and_stalls(api, path):
    async def read(**options):
        got = []
        async with aiohttp.ClientSession(api.url, raise_for_status=True) as session:
            try:
                body = asking("Oslo", stream=True)
                async with session.post("/v1/messages", json=body, **options) as response:
                    async for chunk in response.content.iter_any():
                        got.append(chunk)
            except aiohttp.ClientError as error:
                return b"".join(got), type(error)

    first = saying("Oslo").steps[0]
    api.replies = [refusal(529, "overloaded_error"), Reply([first, 0.05, BREAK])]
    with cassette(path, record=True):
        live = [asyncio.run(read()) for _ in range(2)]
    assert live == [(b"", aiohttp.ClientResponseError), (first, aiohttp.ClientPayloadError)]
    with cassette(path):
        assert [asyncio.run(read()) for _ in range(2)] == live
    with cassette(recording.DEMO, faults=Fault("stall", event=2)):
        timeout = aiohttp.ClientTimeout(sock_read=60)
        assert asyncio.run(read(timeout=timeout))[1] is aiohttp.SocketTimeoutError


def test_requests_meets_retries_breaks_and_stalls(api, path):
    session, first = requests.Session(), saying("Oslo").steps[0]
    retries = urllib3.Retry(1, status_forcelist=[529], allowed_methods=None)
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))

    def read():
        got, url = [], f"{api.url}/v1/messages"
        with pytest.raises(requests.RequestException) as caught:
            live = session.post(url, json=asking("Oslo", stream=True), stream=True, timeout=60)
            got += live.iter_content(None)
        return b"".join(got), caught.value

    api.replies = [refusal(529, "overloaded_error"), Reply([first, 0.05, BREAK])]
    for record in (True, False):
        with cassette(path, record=record):
            got, error = read()
        assert (got, type(error)) == (first, requests.exceptions.ChunkedEncodingError)
    assert len(api.requests) == 2
    for event in (None, 2):
        with cassette(recording.DEMO, faults=Fault("stall", event=event)):
            assert "timed out" in str(error := read()[1]) or "read timeout" in str(error)


def test_an_upload_to_another_service_passes_urllib3_as_it_came(path):
    def send(pool, method, url, body, **options):
        return urllib3.util.request.body_to_chunks(body, method, 10)

    pool = urllib3.HTTPConnectionPool("127.0.0.1")
    for body in (iter([b"a", b"b"]), SimpleNamespace(read=io.BytesIO(b"ab").read)):
        with cassette(path):
            chunks, length = around_urlopen(send)(pool, "POST", "/room/messages", body=body)
        assert (b"".join(chunks), length) == (b"ab", None)


def test_boto3_is_recorded_and_gets_any_recording_in_its_own_frames(server, path):
    runtime = botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=server.url,
        aws_access_key_id="unused",
        aws_secret_access_key="unused",
        config=botocore.config.Config(defaults_mode="legacy"),
    )

    def invoke(city="Oslo"):
        body = json.dumps({"anthropic_version": "v", "messages": asking(city)["messages"]})
        response = runtime.invoke_model_with_response_stream(modelId="m", body=body)
        return list(sp.parse(response["body"]))[-1].message

    frames = bedrock.frames(w.flat(w.start(), w.text(0, "Hi"), w.end()))
    server.replies = [
        Reply([frames], headers={"content-type": "application/vnd.amazon.eventstream"})
    ]
    for record in (True, False):
        with cassette(path, record=record):
            assert invoke().text == "Hi"
    with pytest.raises(sp.APIError) as caught, cassette(path, faults=Fault("overload", event=4)):
        invoke()
    assert caught.value.partial.text == "Hi"
    with (
        pytest.raises(MissError, match="Rome"),
        cassette(path),
        suppress(runtime.exceptions.ClientError),
    ):
        invoke("Rome")
    with cassette(recording.DEMO):
        assert invoke().id == "msg_demo_1"
    assert len(server.requests) == 1


def test_a_body_that_cannot_be_matched_is_not_recorded(server, tmp_path):
    with pytest.raises(recording.MissError, match="not a JSON object"):
        with recording.cassette(tmp_path / "odd.jsonl", record=True):
            headers, body = {"anthropic-version": "2023-06-01"}, b'{"temperature":NaN}'
            httpx.post(f"{server.url}/v1/messages", headers=headers, content=body)
    assert not server.requests
