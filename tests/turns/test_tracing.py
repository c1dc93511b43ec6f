"""A turn as OpenTelemetry spans."""

import subprocess
import sys
from unittest import mock

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import streamparse as sp

from .. import wire as w
from ..loopback import HANG, Reply, refusal
from ..strict_api import REQUEST
from .playing import ASK, HELLO, OPENING, client_for


def recording_provider():
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


@pytest.fixture
def spans(monkeypatch, caplog):
    provider, finished = recording_provider()
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # it can be set only once
    yield finished
    assert [r for r in caplog.get_records("call") if r.name.startswith("opentelemetry")] == []


def outline(spans):
    return [(span.name, span.attributes.get("error.type")) for span in spans]


def test_a_turn_is_one_trace(play, server, spans):
    def lookup(call):
        with trace.get_tracer("app").start_as_current_span("query"):
            raise sp.ToolError("Private")

    server.replies = [refusal(529, "overloaded_error", "Private"), ASK, HELLO]
    with trace.get_tracer("app").start_as_current_span("page") as page:
        play(tools={"lookup": lookup})
        assert trace.get_current_span() is page
    refused, first, query, tool, second, turn, _ = spans()
    assert outline([refused, first, tool, turn]) == [
        ("anthropic.messages.create", "overloaded_error"),
        ("anthropic.messages.create", None),
        ("execute_tool lookup", "tool_error"),
        ("streamparse.turn", None),
    ]
    assert [span.parent for span in (refused, first, tool, second)] == [turn.context] * 4
    assert (query.parent, turn.parent) == (tool.context, page.get_span_context())
    written = "".join(span.to_json() for span in (refused, first, tool, second, turn))
    assert not any(word in written for word in ("Private", "Hello", '"Go"', '"q"'))


def test_a_response_has_the_attributes_that_the_sdk_would_give(play, server, spans):
    usage = {"output_tokens": 7, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    usage["output_tokens_details"] = {"thinking_tokens": 3}
    server.answer = lambda request: w.sse(w.start(), w.text(0, "Hi"), w.end(usage=usage))
    with client_for(server.url, "sdk") as client:
        with client.messages.stream(model="model-a", max_tokens=99, messages=[]) as stream:
            stream.until_done()
    play()
    theirs, ours = (dict(span.attributes) for span in spans()[:2])
    timed = "gen_ai.response.time_to_first_chunk"
    assert theirs.pop(timed) > 0 and ours.pop(timed) > 0
    assert f"{spans()[1].context.span_id:016x}" in server.headers[1]["traceparent"]
    assert theirs.items() <= ours.items()


def test_a_failure_and_a_stop(play, server, spans):
    server.replies = [OPENING, Reply([OPENING, HANG])]
    play()
    play(on_event=play.stop_at(sp.TextDelta))
    assert [span.status.status_code.name for span in spans()] == ["ERROR"] * 2 + ["UNSET"] * 2
    assert [error for _, error in outline(spans())] == ["connection_error"] * 2 + [None] * 2
    assert spans()[2].attributes["gen_ai.usage.input_tokens"] == 9


def test_an_sdk_clients_own_options_hold(server, spans):
    provider, own_spans = recording_provider()
    server.answer = lambda request: HELLO
    own = {"tracer_provider": provider, "propagation": False, "conversation_id": "c7"}
    for option in False, own:
        with client_for(server.url, "sdk", open_telemetry=option) as client:
            with sp.run(client, REQUEST) as turn:
                list(turn)
    assert [span.attributes["gen_ai.conversation.id"] for span in own_spans()] == ["c7", "c7"]
    assert (spans(), server.headers[1]["traceparent"]) == ((), None)


def test_a_program_without_opentelemetry_never_imports_it(server):
    server.replies = [HELLO]
    code = (
        f"import sys, httpx, streamparse as sp\nclient = httpx.Client(base_url={server.url!r})\n"
        "with sp.run(client, {}) as turn: list(turn)\nprint('opentelemetry' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_patch_on_an_sdk_client_is_not_bypassed(is_traced, server, request):
    if is_traced:
        request.getfixturevalue("spans")
    server.answer = lambda request: HELLO
    with client_for(server.url, "sdk", max_retries=2) as client:
        with mock.patch.object(client, "post", wraps=client.post) as post:
            with sp.run(client, REQUEST) as turn:
                list(turn)
    assert post.call_count == 1


def test_a_credential_in_a_clients_url_is_not_traced(server, spans):
    server.answer = lambda request: HELLO
    url = server.url.replace("//", "//ann:Zq81x77c1d2e@") + "/4f9a77c1d2e0b6a1c3"
    with client_for(url, "httpx") as client, sp.run(client, REQUEST) as turn:
        list(turn)
    assert spans()[0].attributes["url.full"] == f"{server.url}/[redacted]/v1/messages"
    assert "77c1d2e" not in spans()[0].to_json()
