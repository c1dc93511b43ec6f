"""Everything in a request but its messages, and how responses change it."""

from collections.abc import Container, Mapping
from typing import Any, Self

from msgspec import Struct

from .._model.message import Message
from .._model.rules import is_claude, mended_blocks
from .._model.stops import meaning_of
from .._model.wire import JSONObject, nested, nested_text, objects_in, plain
from .cache_marks import MARKED_SETTINGS, MOST_MARKS, marks_in_settings, without_first_marks
from .client_options import SDK_BLANKS, client_objects


class Settings(Struct):
    request: JSONObject
    """The caller's request, less its messages and whatever was good for one response only."""
    changes: JSONObject = {}
    """What the next request has in place of the caller's values."""
    container_id: str | None = None
    objects: JSONObject = {}
    """The options that hold a client library's objects, and so are not in `request`."""

    @classmethod
    def from_request(cls, request: Mapping[str, Any]) -> Self:
        objects = client_objects(request)
        settings = cls(plain(given_keys(request, {"messages", *objects})), objects=objects)
        if settings.get("thread"):
            raise ValueError(
                "a request with `thread` keeps its history on the server, but a Conversation "
                "sends the whole history each time: remove `thread`, or use a Parser"
            )
        return settings

    def get(self, key: str) -> Any:
        return _holder(self.request, key).get(key)

    def set(self, key: str, value: Any) -> None:
        _holder(self.request, key)[key] = value

    @property
    def is_resuming(self) -> bool:
        return bool(nested(self.changes.get("resumption") or self.get("resumption"), "token"))

    def room_for_marks(self) -> int:
        """How many cache marks the messages may have."""
        return MOST_MARKS - len(marks_in_settings(self.get))

    def is_for_claude(self, response: Message | None = None) -> bool:
        """A gateway's alias may hide Claude, whose responses then give it away."""
        answerer = response.model if response else None
        return is_claude(self.get("model")) or bool(answerer and is_claude(answerer))

    def mend(self) -> None:
        if (system := self.get("system")) and objects_in(system) == system:
            self.set("system", mended_blocks(system))
        for key in filter(self.get, MARKED_SETTINGS):
            if (room := self.room_for_marks()) >= 0:
                break
            self.set(key, without_first_marks(self.get(key), -room))

    def build(self, messages: list[JSONObject]) -> JSONObject:
        request = {**self.request, **self.objects, "messages": messages, "stream": True}
        if isinstance(request.get("extra_body"), dict):
            request["extra_body"] = request["extra_body"].copy()
        for key, value in self.changes.items():
            _holder(request, key)[key] = value
        return request

    def follow(self, message: Message) -> None:
        """Prepare the request that comes after this whole response."""
        self.drop_single_use_keys()
        is_paused = message.stop_reason == "pause_turn"
        if nested(resumption := self.get("resumption"), "type") == "enabled":
            stop = meaning_of(message.stop_reason)
            if message.resumption_token and not (stop.discards or stop.runs_calls):
                self.changes["resumption"] = resumption | {"token": message.resumption_token}
            elif is_paused:
                self.changes["resumption"] = {"type": "disabled"}
        # A forced tool would be called for ever. But a token is only good for the same request.
        choice = self.get("tool_choice")
        if nested(choice, "type") in ("any", "tool") and not self.is_resuming:
            kept = {key: value for key, value in choice.items() if key != "name"}
            self.changes["tool_choice"] = kept | {"type": "auto"}
        self.note_container(message, as_string=is_paused and not self.is_resuming)

    def drop_single_use_keys(self) -> None:
        for key in ("compaction", "fallback_credit_token"):
            _holder(self.request, key).pop(key, None)
        self.drop_token()

    def drop_token(self) -> None:
        self.changes.pop("resumption", None)
        if isinstance(resumption := self.get("resumption"), dict):
            resumption.pop("token", None)

    def note_container(self, message: Message | None, as_string: bool = False) -> None:
        seen = nested_text(message and message.extra, "container", "id")
        if container_id := seen or self.container_id:
            self.container_id = self.changes["container"] = container_id
            if isinstance(given := self.get("container"), dict) and not as_string:
                self.changes["container"] = given | {"id": container_id}  # it may list skills

    def begin_turn(self) -> None:
        self.changes.clear()
        self.note_container(None)


def given_keys(request: Mapping[str, Any], leave_out: Container[str] = ()) -> JSONObject:
    """The request without the SDK's markers for a value that was not given."""
    return {
        key: value
        for key, value in request.items()
        if key not in leave_out and type(value).__name__ not in SDK_BLANKS
    }


def _holder(request: JSONObject, key: str) -> JSONObject:
    """With the SDK, a key may stand in `extra_body`, where it wins."""
    extra = request.get("extra_body")
    return extra if isinstance(extra, dict) and key in extra else request
