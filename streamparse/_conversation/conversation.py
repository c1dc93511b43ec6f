"""`Conversation`: a parser that also knows what to send next."""

from collections.abc import Mapping
from typing import Any, Self, Unpack

from msgspec.structs import asdict, replace

from .._assembly.options import ParserOptions
from .._assembly.parser import Parser
from .._model.blocks import ToolCall, ToolResult, block_from_wire, client_result
from .._model.events import CallDropped, CallFinished, DropReason, Event
from .._model.message import Message, plain_history
from .._model.stops import meaning_of
from .._model.wire import JSONObject, answered_id, call_kind, nested, plain
from . import state as saved_form
from .history import History
from .settings import Settings, client_objects
from .usage import total_usage

_CANCELLED = "The user stopped the turn before this call gave a result."
_NOT_RUN = "This call was not run, because its response ended early. Call again if it is needed."


class Conversation(Parser):
    """One conversation's history and next request. It does no I/O, and is a `Parser`.

    `request` is a Messages API request, which is copied. The options are those of `Parser`.
    """

    def __init__(self, request: Mapping[str, Any], **parser_options: Unpack[ParserOptions]) -> None:
        self._unsaved = client_objects(request)
        self._settings = Settings.from_request(request)
        self._history = History(plain_history(request.get("messages", ())))
        super().__init__(self._history.messages, **parser_options)
        self.responses: list[Message] = []
        """This turn's messages. Those that failed or were interrupted have `cut` set."""
        self.end_reason: str | None = None
        """Why the turn ended: a stop reason or "interrupted". None while it goes on."""

    @property
    def messages(self) -> list[JSONObject]:
        """A copy of the history, with the results given so far."""
        history = self._history
        copy = History(history.messages.copy(), history.results.copy(), history.updates.copy())
        copy.place_results()
        copy.place_updates()
        return plain(copy.messages)

    @property
    def usage(self) -> JSONObject:
        """This turn's tokens and server tool requests, compaction and advisor passes included."""
        return total_usage(self.responses)

    def next_request(self) -> JSONObject | None:
        """A streaming request to send, which the caller may edit, or None if the turn is over."""
        request = self._next_request()
        return request and {k: v if k in self._unsaved else plain(v) for k, v in request.items()}

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        history, call = self._history, self._calls.get(tool_use_id)
        if self._calls.is_tentative(tool_use_id):
            raise ValueError(f"the response that makes the call {tool_use_id!r} is not whole yet")
        if call and call.parent_id and not _is_text(content):
            raise ValueError(f"{call.name} was called from code, so its result must be text")
        is_update = self._calls.is_running(tool_use_id) and tool_use_id not in history.results
        events = super().add_result(tool_use_id, content, is_error=is_error, status=status)
        for event in events:
            if isinstance(event, CallFinished):
                unsent = history.updates if is_update else history.results
                unsent[tool_use_id] = event.result.to_dict()
        return events

    def interrupt(self) -> list[Event]:
        """The Stop button: keep the text so far and the finished pairs, and end the turn."""
        out = self.abort()
        if self.end_reason is None:
            self.end_reason = "interrupted"
            if self.responses and self.responses[-1].cut and not self._settings.get("compaction"):
                self._keep_cut(self.responses[-1], out)
            self._settings.drop_single_use_keys()
        self._cancel_calls(out)
        return out

    def add_user(self, content: Any, *, cancel_calls: bool = False) -> list[Event]:
        """Begin the next turn. Calls that can still be answered are an error, unless cancelled."""
        content = plain_history([{"content": content}])[0]["content"]
        if not content or not isinstance(content, (str, list)):
            raise ValueError("a user message is a string or a list of blocks, and is not empty")
        waiting = [call for call in self.pending if not self._calls.is_running(call.id)]
        if waiting and self.end_reason is None and not cancel_calls:
            raise ValueError(
                f"{_names(waiting)} still open: finish the turn, or pass cancel_calls=True"
            )
        out = self.abort()
        if cancel_calls:
            self._cancel_calls(out)
        else:
            self._drop(self._history.remove_open_server_calls(), "stop_reason", out)
        self._history.add_user(content)
        self._settings.begin_turn()
        self.responses, self.end_reason = [], None
        return out

    def state(self) -> str:
        """Versioned JSON for `restore`. It holds the whole request, so keep it on the server.

        A response that is still arriving is saved as a cut one.
        """
        building = self._body.building
        responses = [*self.responses, building.snapshot(cut=True)] if building else self.responses
        parts = self._settings, self._history, responses, self.end_reason, self._options
        return saved_form.dump(saved_form.State(*parts))

    @classmethod
    def restore(
        cls, state: str | bytes | Mapping[str, Any], **parser_options: Unpack[ParserOptions]
    ) -> Self:
        """Carry on from `state()`. Options that are not given stay as they were."""
        saved = saved_form.load(state)
        options: Any = {**asdict(saved.options), **parser_options}
        self = cls({}, **options)
        self._settings, self._history = saved.settings, saved.history
        self.responses, self.end_reason = saved.responses, saved.end_reason
        self._earlier_message = saved.responses[-1] if saved.responses else None
        self._calls.load(plain(saved.history.messages))
        for wire in [*saved.history.results.values(), *saved.history.updates.values()]:
            if isinstance(result := block_from_wire(wire), ToolResult):
                self._calls.answer(result)
        return self

    def _next_request(self) -> JSONObject | None:
        """The request, sharing its nested values with the history."""
        if self.end_reason is not None:
            return None
        if missing := self.calls_to_run:
            raise ValueError(f"{_names(missing)} without a result: call add_result first")
        self._place_results()
        self._history.place_updates()
        return self._settings.build(self._history.messages) | self._unsaved

    def _place_results(self) -> None:
        if not self._settings.is_resuming:  # a token continues the assistant's message
            self._history.place_results()

    def _message_ended(self, message: Message, out: list[Event]) -> None:
        self.responses.append(message)
        if message.cut:
            return
        stop, history = meaning_of(message.stop_reason), self._history
        self._place_results()  # in case this response was fed without asking for its request
        is_compaction_request = bool(self._settings.get("compaction"))
        self._settings.follow(message)
        if stop.discards:
            history.remove_open_server_calls()
            self._drop(
                {call.id for call in self.pending if call.kind != "client"}, "stop_reason", out
            )
        elif is_compaction_request:
            self._replace_history(message, out)
        else:
            self._keep_whole(message, out)
        goes_on = (
            self._settings.is_resuming
            or (stop.continues and not is_compaction_request)
            or (stop.runs_calls and bool(history.results or self.calls_to_run))
        )
        self.end_reason = None if goes_on else message.stop_reason

    def _keep_whole(self, message: Message, out: list[Event]) -> None:
        history, is_resuming = self._history, self._settings.is_resuming
        # A token is only good with all the complete blocks, so dropped calls stay and are answered.
        sendable = replace(message, stop_reason="tool_use") if is_resuming else message
        blocks = sendable.to_param()["content"]
        self._drop(history.add_reply(blocks), "fallback", out)
        kept_ids = {block["id"] for block in blocks if call_kind(block) == "client"}
        for call in message.content if kept_ids else ():
            if isinstance(call, ToolCall) and call.id in kept_ids:
                if call.raw_input is not None:
                    history.results[call.id] = call.invalid_input_result()
                elif is_resuming:
                    history.results[call.id] = client_result(
                        call, _NOT_RUN, is_error=True
                    ).to_dict()

    def _keep_cut(self, message: Message, out: list[Event]) -> None:
        blocks = message.to_param()["content"]
        self._place_results()
        self._drop(self._history.add_reply(blocks), "fallback", out)
        self._settings.note_container(message)
        for call_id in filter(None, map(answered_id, blocks)):
            self._calls.remove(call_id)  # the failure had opened it again

    def _replace_history(self, message: Message, out: list[Event]) -> None:
        """On-demand compaction: the summary, if one came, stands for all that was sent."""
        blocks = message.to_param()["content"]
        if any(block["type"] == "compaction" and block.get("content") for block in blocks):
            self._history = History([{"role": "assistant", "content": blocks}])
            self._drop({call.id for call in self.pending}, "stop_reason", out)

    def _cancel_calls(self, out: list[Event]) -> None:
        self._history.remove_open_server_calls()
        for call in self.pending:
            if call.kind == "client":
                self.add_result(call.id, _CANCELLED, is_error=True)
            self._calls.remove(call.id)
            out.append(CallDropped(call, "cancelled"))

    def _drop(self, ids: set[str], reason: DropReason, out: list[Event]) -> None:
        for call in self.pending if ids else ():
            if call.id in ids:
                self._calls.remove(call.id)
                out.append(CallDropped(call, reason))


def _is_text(content: Any) -> bool:
    blocks = plain(content) if isinstance(content, (list, tuple)) else ()
    return all(nested(block, "type") == "text" for block in blocks)


def _names(calls: list[ToolCall]) -> str:
    listed = ", ".join(f"{call.name} ({call.id})" for call in calls)
    return f"the call {listed} is" if len(calls) == 1 else f"the calls {listed} are"
