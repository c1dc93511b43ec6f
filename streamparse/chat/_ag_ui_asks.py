"""How an AG-UI client words what it asks for. Its tools, context and state are not used."""

from typing import Any, Literal

from msgspec import Struct

from .._model.wire import JSONObject, nested, nested_text, objects_in
from ._asks import (
    Answer,
    Ask,
    BrowserResult,
    Decision,
    Refused,
    Say,
    checked_id,
    convert,
    decode,
    user_message,
)

# A URL need not say what it holds, and the API does not ask.
_ASSUMED_TYPES = {"image": "image/jpeg", "document": "application/pdf"}


class _Resume(Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class _RunAgentInput(Struct, rename="camel"):
    thread_id: str
    run_id: str
    messages: list[JSONObject]
    resume: list[_Resume] | None = None
    forwarded_props: Any = None


class _Source(Struct, rename="camel"):
    type: Literal["data", "url"]  # a `file` would name one in the server's own account
    value: str
    mime_type: str | None = None


class _Part(Struct):
    type: Literal["text", "image", "document"]
    text: str | None = None
    source: _Source | None = None
    metadata: Any = None


class _UserMessage(Struct):
    id: str
    content: str | list[_Part]
    metadata: Any = None


class _ToolMessage(Struct, rename="camel"):
    tool_call_id: str
    content: str | list[JSONObject] = ""
    error: str | None = None


def read_ag_ui(body: bytes) -> tuple[Ask, str]:
    """The ask, and the id of the run."""
    sent = convert(decode(body), _RunAgentInput)
    chat_id, resume = checked_id(sent.thread_id), sent.resume or []
    messages = [m for m in sent.messages if m.get("role") in ("user", "assistant", "tool")]
    if not (messages or resume):
        raise Refused(400, "The request has no messages.")
    latest = max((n for n, m in enumerate(messages) if m["role"] == "user"), default=-1)
    later = messages[latest + 1 :]
    if messages and not later and not _only_resumes(resume, messages):
        return _say(chat_id, messages[latest], sent.forwarded_props), sent.run_id
    results = [_result(convert(m, _ToolMessage)) for m in later if m["role"] == "tool"]
    return Answer(chat_id, list(map(_decision, resume)), results), sent.run_id


def _only_resumes(resume: list[_Resume], messages: list[JSONObject]) -> bool:
    """Whether a client that has not kept the calls decides on them. If it has, it has moved on."""
    kept = {nested_text(call, "id") for m in messages for call in objects_in(m.get("toolCalls"))}
    return any(entry.status == "resolved" and entry.interrupt_id not in kept for entry in resume)


def _say(chat_id: str, wire: JSONObject, props: Any) -> Say:
    sent = convert(wire, _UserMessage)
    parts = [_Part("text", sent.content)] if isinstance(sent.content, str) else sent.content
    message = user_message(sent.id, list(map(_ui_part, parts)), sent.metadata)
    if nested(props, "rejoin") is True:
        return Say(chat_id, message)
    # The protocol has no word for edit or regenerate: a client sends a known message again.
    return Say(chat_id, message, "edit", nested_text(props, "replaces"))


def _ui_part(part: _Part) -> JSONObject:
    if part.type == "text":
        return {"type": "text", "text": part.text}
    if (source := part.source) is None:
        raise Refused(400, "A file part has no source.")
    url, media_type = source.value, source.mime_type
    if source.type == "data":
        url = f"data:{media_type or ''};base64,{url}"
    if not media_type and url.startswith("data:"):
        media_type = url[5:].partition(",")[0].partition(";")[0] or "text/plain"
    file = {"type": "file", "mediaType": media_type or _ASSUMED_TYPES[part.type], "url": url}
    name = nested_text(part.metadata, "filename")
    return file | {"filename": name} if name else file


def _decision(entry: _Resume) -> Decision:
    is_approved = entry.status == "resolved" and nested(entry.payload, "approved")
    if not isinstance(is_approved, bool):
        raise Refused(400, 'A resolved interrupt needs the payload {"approved": true or false}.')
    return Decision(entry.interrupt_id, is_approved, nested_text(entry.payload, "reason"))


def _result(message: _ToolMessage) -> BrowserResult:
    text = message.content
    if not isinstance(text, str):
        text = "\n".join(filter(None, (nested_text(part, "text") for part in text)))
    return BrowserResult(message.tool_call_id, message.error or text, bool(message.error))
