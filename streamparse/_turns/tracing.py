"""Where a turn reports to OpenTelemetry. These classes do nothing, and `spans.py` extends them."""

import sys
from collections.abc import Iterable
from typing import Any

from .._model.blocks import ToolCall
from .._model.errors import APIError, StreamError, TruncatedError
from .._model.events import Event
from .._model.wire import JSONObject, nested
from .reception import Reception


class Span:
    def activate(self) -> None:
        """Make it the current span for good, in a context that was copied for its work."""

    def end(self, error_type: str | None = None) -> None:
        """It has ended, well or badly."""

    def give_up(self) -> None:
        """It was stopped, which is neither."""


class ResponseSpan(Span):
    awaits_a_delta = False

    def observe(self, events: Iterable[Event]) -> None: ...

    def propagate(self, request: JSONObject) -> JSONObject:
        """The request with the headers that carry the current span to the server."""
        return request

    def describe(self, reception: Reception, url: str | None) -> None: ...


class Trace:
    sdk_options: JSONObject | None = None
    """The `open_telemetry` option that makes an SDK client write on our spans, and start none."""

    def begin_response(self, request: JSONObject) -> ResponseSpan:
        return ResponseSpan()

    def begin_tool(self, call: ToolCall) -> Span:
        """The span is made current."""
        return Span()

    def begin(self, model: Any) -> Span:
        """The turn's span, which the others are children of."""
        return Span()


def error_type_of(error: BaseException | None) -> str | None:
    """In the SDK's words, where it has any."""
    if isinstance(error, APIError):
        is_known = error.error_type != APIError.error_type
        return error.error_type if is_known or not error.status else str(error.status)
    if isinstance(error, StreamError):
        return "connection_error" if isinstance(error, TruncatedError) else f"{error.kind}_error"
    return type(error).__name__ if error else None


def trace_for(client: Any) -> Trace:
    """A program that has set OpenTelemetry up has imported it, so we never have to try."""
    if (api := sys.modules.get("opentelemetry.trace")) is None:
        return Trace()
    options = getattr(client, "open_telemetry", None)
    provider = nested(options, "tracer_provider") or api.get_tracer_provider()
    is_idle = isinstance(provider, api.ProxyTracerProvider | api.NoOpTracerProvider)
    if is_idle or nested(options, "traces", "enabled") is False:
        return Trace()
    from .spans import OpenTelemetryTrace

    return OpenTelemetryTrace(provider, options)
