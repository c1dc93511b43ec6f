"""A turn as OpenTelemetry spans, with the SDK's attributes and none of the content."""

import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import context, propagate, trace
from opentelemetry.trace import SpanKind, StatusCode

from .._model import urls
from .._model.blocks import ToolCall
from .._model.events import Event, InputDelta, TextDelta, ThinkingDelta
from .._model.message import Message
from .._model.wire import JSONObject, nested
from .._transport.clients.client import PATH
from .reception import Reception
from .toolbox import toolset_of
from .tracing import ResponseSpan, Span, Trace

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class OpenTelemetryTrace(Trace):
    def __init__(self, provider: Any, client_options: JSONObject | None) -> None:
        self._tracer = provider.get_tracer("streamparse")
        self._parent: context.Context | None = None
        self._common = {
            "gen_ai.provider.name": "anthropic",
            "gen_ai.conversation.id": nested(client_options, "conversation_id"),
        }
        if client_options:
            self.sdk_options = client_options | {"tracer_provider": _LENDER, "traces": True}

    def begin(self, model: Any) -> Span:
        span = self._start("streamparse.turn", "invoke_agent", {"gen_ai.request.model": model})
        self._parent = trace.set_span_in_context(span)
        return _Span(span)

    def begin_response(self, request: JSONObject) -> ResponseSpan:
        attributes = {
            "gen_ai.request.model": request.get("model"),
            "gen_ai.request.max_tokens": request.get("max_tokens"),
            "gen_ai.request.stream": True,
        }
        name = "anthropic.messages.create"
        return _ResponseSpan(self._start(name, "chat", attributes, SpanKind.CLIENT))

    def begin_tool(self, call: ToolCall) -> Span:
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "function",
            "anthropic.toolset.name": toolset_of(call),
        }
        span = _Span(self._start(f"execute_tool {call.name}", "execute_tool", attributes))
        span.activate()
        return span

    def _start(
        self, name: str, operation: str, attributes: JSONObject, kind: SpanKind = SpanKind.INTERNAL
    ) -> trace.Span:
        given = _scalars({"gen_ai.operation.name": operation, **self._common, **attributes})
        span: trace.Span = self._tracer.start_span(name, self._parent, kind, given)
        return span


class _Span(Span):
    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def activate(self) -> None:
        context.attach(trace.set_span_in_context(self._span))

    def end(self, error_type: str | None = None) -> None:
        if self._span.is_recording():
            self._span.set_status(StatusCode.ERROR if error_type else StatusCode.OK)
            self._span.set_attributes(_scalars({"error.type": error_type}))
            self._span.end()

    def give_up(self) -> None:
        if self._span.is_recording():
            self._span.end()


class _ResponseSpan(_Span, ResponseSpan):
    def __init__(self, span: trace.Span) -> None:
        super().__init__(span)
        self._began, self.awaits_a_delta = time.monotonic(), True
        self._first_delta: float | None = None

    def observe(self, events: Iterable[Event]) -> None:
        deltas = TextDelta | ThinkingDelta | InputDelta
        if any(isinstance(event, deltas) for event in events):
            self._first_delta, self.awaits_a_delta = time.monotonic() - self._began, False

    def propagate(self, request: JSONObject) -> JSONObject:
        propagate.inject(headers := dict[str, str]())
        return request | {"extra_headers": {**headers, **(request.get("extra_headers") or {})}}

    def describe(self, reception: Reception, url: str | None) -> None:
        if not self._span.is_recording():
            return
        attributes: JSONObject = {"gen_ai.response.time_to_first_chunk": self._first_delta}
        origin = reception.exchange.source or reception.error
        attributes["http.response.status_code"] = getattr(origin, "status", None)
        attributes["anthropic.request.id"] = getattr(origin, "request_id", None)
        if reception.response and (message := reception.response.message):
            attributes |= _about(message)
        self._span.set_attributes(_scalars(attributes | (_about_url(url) if url else {})))


def _about_url(url: str) -> JSONObject:
    parts = urlsplit(urls.strip(url, True)[0])
    return {
        "http.request.method": "POST",
        "http.route": PATH,
        "server.address": parts.hostname,
        "server.port": parts.port or (80 if parts.scheme == "http" else 443),
        "url.full": parts.geturl(),
        "url.path": parts.path,
        "url.scheme": parts.scheme,
    }


def _about(message: Message) -> JSONObject:
    usage = message.usage
    inputs = [count for name in _INPUT_COUNTS if isinstance(count := usage.get(name), int)]
    final = usage if message.stop_reason else {}  # `message_start` has placeholders for these
    return {
        "gen_ai.response.id": message.id,
        "gen_ai.response.model": message.model,
        "anthropic.message.stop_reason": message.stop_reason,
        "gen_ai.usage.input_tokens": sum(inputs) if inputs else None,
        "gen_ai.usage.cache_read.input_tokens": usage.get("cache_read_input_tokens"),
        "gen_ai.usage.cache_write.input_tokens": usage.get("cache_creation_input_tokens"),
        "gen_ai.usage.output_tokens": final.get("output_tokens"),
        "gen_ai.usage.reasoning.output_tokens": nested(
            final, "output_tokens_details", "thinking_tokens"
        ),
    }


def _scalars(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if isinstance(value, str | int | float)}


class _Lender(trace.NoOpTracerProvider, trace.NoOpTracer):
    """Hands the SDK our span of the response, whose tokens it cannot see, in place of a new one."""

    def get_tracer(self, *_: Any, **__: Any) -> trace.Tracer:
        return self

    def start_span(self, *_: Any, attributes: Any = None, **__: Any) -> trace.Span:
        span = _LentSpan(trace.get_current_span())
        span.set_attributes(attributes or {})
        return span


class _LentSpan(trace.NonRecordingSpan):
    """It takes attributes, such as the URL. How and when the span ends is up to us."""

    def __init__(self, span: trace.Span) -> None:
        super().__init__(span.get_span_context())
        self._span = span

    def is_recording(self) -> bool:
        return self._span.is_recording()

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self.is_recording():
            self._span.set_attributes({k: v for k, v in attributes.items() if k != "error.type"})


_LENDER = _Lender()
