"""What a browser may ask for, and how `useChat` words it. Nothing else in its request is used."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from .._decoding import strict_json
from .._model.errors import LimitError
from .._model.wire import JSONObject, nested, nested_text, objects_in

T = TypeVar("T")
_LONGEST_ID = 200


class Refused(Exception):
    """A request that gets this status, and this text, which is safe to show."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Decision(Struct):
    call_id: str
    is_approved: bool
    reason: str | None = None


class BrowserResult(Struct):
    call_id: str
    output: Any
    """The error's text, if `is_error`."""
    is_error: bool = False


class Say(Struct):
    """A user message: a new one, one that is sent again, an edit, or one to answer afresh."""

    chat_id: str
    message: JSONObject
    """A UI message, with `id`, `role` and `parts`."""
    intent: Literal["send", "edit", "regenerate"] = "send"
    replaces: str | None = None
    """The id of the message to edit or to regenerate, if it is not that of `message`."""
    run_id: str | None = None
    """What tells a request that is sent again from one that only looks the same."""


class Answer(Struct):
    """Decisions and results for the calls that the chat's last turn waits on."""

    chat_id: str
    decisions: list[Decision]
    results: list[BrowserResult]
    answer_id: str | None = None
    """The assistant's message that showed the calls, if the protocol says."""


Ask = Say | Answer


class _UseChatBody(Struct, rename="camel"):
    id: str
    messages: list[Any]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


class _Message(Struct):
    id: str
    role: Literal["user", "assistant"]
    parts: list[JSONObject]
    metadata: Any = None


def read_use_chat(body: bytes) -> Ask:
    sent = convert(decode(body), _UseChatBody)
    if not sent.messages:
        raise Refused(400, "The request has no messages.")
    chat_id, last = checked_id(sent.id), convert(sent.messages[-1], _Message)
    if last.role == "assistant":
        return Answer(chat_id, *_answers_in(last.parts), last.id)
    message = user_message(last.id, last.parts, last.metadata)
    if sent.trigger == "regenerate-message":
        return Say(chat_id, message, "regenerate", sent.message_id)
    return Say(chat_id, message, "edit" if sent.message_id else "send", sent.message_id)


def decode(body: bytes) -> Any:
    try:
        return strict_json.decode(body)
    except (ValueError, LimitError) as error:
        raise Refused(400, f"The body is not JSON: {error}") from None


def convert(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise Refused(400, f"The request is malformed: {error}") from None


def checked_id(given: str) -> str:
    """It must be able to stand in a URL's path."""
    is_sound = 0 < len(given) <= _LONGEST_ID and given.isprintable()
    if not is_sound or "/" in given or given in (".", ".."):
        raise Refused(400, f"An id has 1 to {_LONGEST_ID} printable characters, and no slash.")
    return given


def user_message(id: str, parts: list[JSONObject], metadata: Any = None) -> JSONObject:
    """The parts that only an assistant can have are left out."""
    kinds = [nested_text(part, "type") or "" for part in parts]
    kept = [
        part
        for part, kind in zip(parts, kinds, strict=True)
        if kind in ("text", "file") or kind.startswith("data-")
    ]
    message = {"id": checked_id(id), "role": "user", "parts": kept}
    return message if metadata is None else message | {"metadata": metadata}


def _answers_in(parts: list[JSONObject]) -> tuple[list[Decision], list[BrowserResult]]:
    decisions, results = [], []
    for part in objects_in(parts):
        call_id, state = nested_text(part, "toolCallId") or "", part.get("state")
        is_approved = nested(part, "approval", "approved")
        if state == "approval-responded" and isinstance(is_approved, bool):
            decisions.append(
                Decision(call_id, is_approved, nested_text(part, "approval", "reason"))
            )
        elif state == "output-available" and not part.get("preliminary"):
            results.append(BrowserResult(call_id, part.get("output")))
        elif state == "output-error":
            results.append(BrowserResult(call_id, nested_text(part, "errorText") or "", True))
    return decisions, results
