"""Content blocks, typed by family. Wire keys that have no field of their own stay in `extra`."""

from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

from . import results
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
    """The API's name for the block, such as `text` or `web_search_tool_result`."""

    def to_dict(self) -> JSONObject:
        """A copy of the block as the API spells it, with the keys of `extra` in their place."""
        return plain(self._wire())

    def _wire(self) -> JSONObject:
        raise NotImplementedError


class TextBlock(_Block, frozen=True, tag="text"):
    """Text that the model wrote. An answer with citations is split into many of these."""

    text: str
    """All of the text, or in a snapshot the text so far."""
    extra: JSONObject = {}
    """The block's other keys, as the API sent them."""

    @property
    def citations(self) -> list[JSONObject]:
        """The sources that support this text, as the API's dicts. Empty if it cites none."""
        return objects_in(self.extra.get("citations"))

    def _wire(self) -> JSONObject:
        return {"type": self.type, "text": self.text, **self.extra}


class ThinkingBlock(_Block, frozen=True, tag="thinking"):
    """The model's thinking. Redacted thinking is an `OtherBlock`."""

    thinking: str
    """The text of the thinking. It is empty if the request asked to omit it."""
    extra: JSONObject = {}
    """The block's other keys, as the API sent them."""

    @property
    def signature(self) -> str:
        """What the API checks when the block is sent back. Empty until the block is finished."""
        return nested_text(self.extra, "signature") or ""

    def _wire(self) -> JSONObject:
        return {"type": self.type, "thinking": self.thinking, **self.extra}


class ToolCall(_Block, frozen=True, tag="call"):
    """The model's request to run a tool: `tool_use`, `server_tool_use` or `mcp_tool_use`.

    Run a client call only when `CallReady` gives it to you. A new type of block that has an `id`
    and ends in `_tool_use` is taken for a server call.
    """

    id: str
    """What its result names it by. A client call gets a new one if a gateway gave none, or one that
    is in use."""
    name: str
    """The tool's name."""
    input: JSONObject
    """The arguments, decoded. They are not checked against the tool's schema. This is `{}` while
    they are arriving, and if they were cut or are not exactly one JSON object."""
    kind: CallKind
    """You run a `client` call, Anthropic a `server` call, and an MCP server an `mcp` call."""
    parent_id: str | None = None
    """The id of the code execution call that made this call, if the model did not make it
    itself."""
    raw_input: str | None = None
    """The text of an unfinished or invalid input, which is never repaired by guessing. None for a
    valid one."""
    extra: JSONObject = {}
    """The block's other keys, as the API sent them, such as `caller` and `server_name`."""

    def _wire(self) -> JSONObject:
        named = {"type": self.type, "id": self.id, "name": self.name}
        return {**named, "input": self.input, **self.extra}

    def invalid_input_result(self) -> JSONObject:
        """The `tool_result` block that tells the model that this call's input was not JSON.

        In a loop of your own, send it for a client call that was dropped as `invalid`. That call
        stays in `Message.to_param`, so the API expects an answer to it.
        """
        content = msgspec.json.encode({"INVALID_JSON": self.raw_input}).decode()
        return client_result(self, content, is_error=True).to_dict()


class ToolResult(_Block, frozen=True, tag="result"):
    """What a call gave: a `tool_result` block, or any whose type ends in `_tool_result`.

    `content` has it as it came. `text`, `search_hits`, `document`, `output` and `tool_references`
    read it for you, and each is empty or None for a result of another kind.
    """

    tool_use_id: str
    """The id of the call that it answers."""
    content: Any = None
    """A string, a list of blocks or a dict, as the tool gave it. None if it gave nothing."""
    is_error: bool = False
    """Whether the tool failed, in whichever way this type of result says so."""
    error_code: str | None = None
    """A server tool's reason for failing, such as `max_uses_exceeded`."""
    extra: JSONObject = {}
    """The block's other keys, as the API sent them."""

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
    def search_hits(self) -> list[results.SearchHit]:
        """The pages that a web search found."""
        return results.search_hits_in(self.content)

    @property
    def document(self) -> results.FetchedDocument | None:
        """The page or PDF that a web fetch got."""
        return results.document_in(self.content)

    @property
    def output(self) -> results.ProgramOutput | None:
        """What a program printed in the code execution tool, and how it exited."""
        return results.output_in(self.content)

    @property
    def tool_references(self) -> list[str]:
        """The names of the tools that a tool search found."""
        references = objects_in(nested(self.content, "tool_references") or self.content)
        return [name for item in references if (name := nested_text(item, "tool_name"))]

    def _wire(self) -> JSONObject:
        content = {} if self.content is None else {"content": self.content}
        return {"type": self.type, "tool_use_id": self.tool_use_id, **content, **self.extra}


class OtherBlock(_Block, frozen=True, tag="other"):
    """Any other block: redacted thinking, compaction, fallback, or a type that is new.

    Tell them apart by `type`. Nothing is lost, so the block can be sent back.
    """

    extra: JSONObject = {}
    """Every key of the block but `type`, as the API sent it."""

    def _wire(self) -> JSONObject:
        return {"type": self.type, **self.extra}


Block: TypeAlias = TextBlock | ThinkingBlock | ToolCall | ToolResult | OtherBlock
"""One item of a message's `content`. Tell the five classes apart with `match` or `isinstance`."""

PROSE: dict[str, type[TextBlock | ThinkingBlock]] = {"text": TextBlock, "thinking": ThinkingBlock}


def block_from_wire(wire: JSONObject) -> Block:
    """Type a block whose `type` is a string. Nested values are shared with `wire`."""
    extra = wire.copy()
    name = extra.pop("type")
    if prose := PROSE.get(name):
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
