"""Content blocks, typed by family. Wire keys that have no field of their own stay in `extra`."""

from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

from .results import FetchedDocument, ProgramOutput, SearchHit
from .wire import (
    CallKind,
    JSONObject,
    answered_id,
    call_kind,
    nested,
    nested_text,
    objects_in,
    plain,
)


class _Block(Struct, frozen=True, tag_field="family"):
    type: str
    """The wire's name for the block, such as `web_search_tool_result`."""

    def to_dict(self) -> JSONObject:
        """A copy of the block as the API spells it."""
        return plain(self._wire())

    def _wire(self) -> JSONObject:
        raise NotImplementedError


class TextBlock(_Block, frozen=True, tag="text"):
    text: str
    extra: JSONObject = {}

    @property
    def citations(self) -> list[JSONObject]:
        return objects_in(self.extra.get("citations"))

    def _wire(self) -> JSONObject:
        return {"type": self.type, "text": self.text, **self.extra}


class ThinkingBlock(_Block, frozen=True, tag="thinking"):
    thinking: str
    extra: JSONObject = {}

    @property
    def signature(self) -> str:
        return nested_text(self.extra, "signature") or ""

    def _wire(self) -> JSONObject:
        return {"type": self.type, "thinking": self.thinking, **self.extra}


class ToolCall(_Block, frozen=True, tag="call"):
    id: str
    name: str
    input: JSONObject
    kind: CallKind
    parent_id: str | None = None
    """The code execution call that made this call."""
    raw_input: str | None = None
    """The text of a cut or invalid input. `input` is then `{}`, never a repaired guess."""
    extra: JSONObject = {}

    def _wire(self) -> JSONObject:
        named = {"type": self.type, "id": self.id, "name": self.name}
        return {**named, "input": self.input, **self.extra}

    def invalid_input_result(self) -> JSONObject:
        """The `tool_result` block that tells the model that this call's input was not JSON."""
        content = msgspec.json.encode({"INVALID_JSON": self.raw_input}).decode()
        return client_result(self, content, is_error=True).to_dict()


class ToolResult(_Block, frozen=True, tag="result"):
    tool_use_id: str
    content: Any = None
    is_error: bool = False
    error_code: str | None = None
    extra: JSONObject = {}

    @property
    def is_running(self) -> bool:
        """Whether this is an interim result, after which the call stays open."""
        return self.extra.get("status") == "running"

    @property
    def text(self) -> str:
        """The content, if it is a string, or else the text of its text blocks."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(filter(None, (nested_text(b, "text") for b in objects_in(self.content))))

    @property
    def search_hits(self) -> list[SearchHit]:
        return SearchHit.all_in(self.content)

    @property
    def document(self) -> FetchedDocument | None:
        return FetchedDocument.found_in(self.content)

    @property
    def output(self) -> ProgramOutput | None:
        return ProgramOutput.found_in(self.content)

    @property
    def tool_references(self) -> list[str]:
        """The names of the tools that a tool search found."""
        references = objects_in(nested(self.content, "tool_references") or self.content)
        return [name for item in references if (name := nested_text(item, "tool_name"))]

    def _wire(self) -> JSONObject:
        content = {} if self.content is None else {"content": self.content}
        return {"type": self.type, "tool_use_id": self.tool_use_id, **content, **self.extra}


class OtherBlock(_Block, frozen=True, tag="other"):
    """Redacted thinking, compaction, fallback, and every type that does not exist yet."""

    extra: JSONObject = {}

    def _wire(self) -> JSONObject:
        return {"type": self.type, **self.extra}


Block: TypeAlias = TextBlock | ThinkingBlock | ToolCall | ToolResult | OtherBlock

_PROSE: dict[str, type[TextBlock | ThinkingBlock]] = {"text": TextBlock, "thinking": ThinkingBlock}


def block_from_wire(wire: JSONObject) -> Block:
    """Type a block whose `type` is a string. Nested values are shared with `wire`."""
    extra = wire.copy()
    name = extra.pop("type")
    if prose := _PROSE.get(name):
        text = extra.pop(name, None)
        return prose(name, text if isinstance(text, str) else "", extra)
    if kind := call_kind(wire):
        tool, arguments = _take(extra, "name", str) or "", _take(extra, "input", dict) or {}
        parent_id = nested_text(extra, "caller", "tool_id") if "caller" in extra else None
        return ToolCall(name, extra.pop("id"), tool, arguments, kind, parent_id, None, extra)
    if answered_id(wire) is not None:
        return _result_from_wire(name, extra)
    return OtherBlock(name, extra)


def client_result(
    call: ToolCall, content: Any, *, is_error: bool = False, status: str | None = None
) -> ToolResult:
    if is_error and status:
        raise ValueError('is_error and status cannot be combined; use status="failed" alone')
    if not isinstance(content, (str, list, tuple, type(None))):
        raise TypeError(f"a result is a string or a list of blocks, not {type(content).__name__}")
    keys = {
        "content": list(plain(content)) if isinstance(content, (list, tuple)) else content,
        "is_error": is_error or None,
        "status": status,
        "toolset_name": call.extra.get("toolset_name"),
    }
    given = {key: value for key, value in keys.items() if value is not None}
    return _result_from_wire("tool_result", {"tool_use_id": call.id, **given})


def _result_from_wire(name: str, extra: JSONObject) -> ToolResult:
    content = None if extra.get("content") is None else extra.pop("content")
    is_error, error_code = extra.get("is_error") is True or extra.get("status") == "failed", None
    if isinstance(content, dict):
        is_error |= (nested_text(content, "type") or "").endswith("_error")
        error_code = nested_text(content, "error_code")
    return ToolResult(name, extra.pop("tool_use_id"), content, is_error, error_code, extra)


def _take(extra: JSONObject, key: str, expected: type) -> Any:
    value = extra.pop(key, None)
    return value if isinstance(value, expected) else None
