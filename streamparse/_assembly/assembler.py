"""What outlives a response: the open calls, and which response is the current one."""

from typing import Any

from .._decoding import strict_json
from .._model.blocks import client_result
from .._model.events import CallFinished, Event
from .._model.files import encode_file, with_files
from .._model.message import Message
from .body import Body, OnEnd
from .calls import CallTable
from .options import Options
from .origin import Origin
from .response import AWAITED, Response


class Assembler:
    """The working part of a `Parser`, for the layers that build on one."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.calls = CallTable(options.limits.open_calls)
        self.earlier_message: Message | None = None
        self.is_stopped = False
        """Whether a Stop has overtaken the next response, which is then given up unread."""
        self.response = self._new_response(None)

    @property
    def message(self) -> Message | None:
        return self.earlier_message if self.response.state is AWAITED else self.response.message

    def on_message_end(self, callback: OnEnd) -> None:
        self.response.body.on_end = callback

    def begin(self, origin: Origin) -> Response:
        """The response for a reader to feed. An unfinished one must have been aborted."""
        response = self.response
        response.begin(origin)
        if self.is_stopped:
            response.abort()
            self.response = self._new_response(self.response.body.on_end)
        return response

    def finish(self, broken_by: BaseException | None) -> list[Event]:
        response = self.response
        out = response.finish(broken_by)
        self.move_on()
        if response.error is None:
            return out
        raise response.error

    def abort(self) -> list[Event]:
        if self.response.state is AWAITED:
            return []
        out = self.response.abort()
        self.move_on()
        return out

    def add_result(
        self, tool_use_id: str, content: Any, is_error: bool, status: str | None
    ) -> CallFinished:
        call = self.calls.get(tool_use_id)
        if call is None:
            raise ValueError(f"no call with the id {tool_use_id!r} is open")
        if call.kind != "client":
            raise ValueError(f"the server runs {call.name} ({call.id}) and sends its result")
        if isinstance(content, (str, list, tuple)):  # a copy, in valid Unicode
            content = strict_json.decode(strict_json.encode(with_files(content, encode_file)))
        result = client_result(call, content, is_error=bool(is_error), status=status)
        self.calls.answer(result)
        return CallFinished(call, result)

    def move_on(self) -> None:
        """The response is over: await the next."""
        self.earlier_message = self.response.message
        self.response = self._new_response(self.response.body.on_end)

    def _new_response(self, on_end: OnEnd | None) -> Response:
        return Response(Body(self.calls, self.options, on_end), self.options)
