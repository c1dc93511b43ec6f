"""The fields that each event needs. The parser does without most of them, and says nothing."""

import re
from typing import Any

from .._decoding import strict_json
from .._model.errors import LimitError
from .._model.stops import STOP_REASONS
from .._model.wire import BLOCK_EVENTS, PIECE_KEYS, JSONObject, nested_text
from ._findings import Tally

PAYLOADS: dict[str, tuple[str, type]] = {
    **{delta_type: (key, str) for delta_type, key in PIECE_KEYS.items()},
    "signature_delta": ("signature", str),
    "citations_delta": ("citation", dict),
}
_RESULT = re.compile(r"(web_search|web_fetch|\w*code_execution|tool_search|advisor)_tool_result")
_CONTENTS = {"text": "text", "thinking": "thinking", "redacted_thinking": "data"}
_CACHE_COUNTS = ("cache_creation_input_tokens", "cache_read_input_tokens")
_KINDS = {str: "a string", int: "a whole number", dict: "an object", list: "a list"}
_FOREIGN_STOP_REASONS = {
    *("stop", "length", "tool_calls", "tool_call", "function_call", "content_filter", "error"),
    *("eos", "eos_token", "abort", "complete", "completed", "incomplete", "max_output_tokens"),
    *("model_length", "safety", "recitation", "other", "unknown", "null", "none", "done"),
    *("guardrail_intervened", "content_filtered"),
}
_FOREIGN_BLOCKS = {
    *("tool_call", "tool_calls", "function", "function_call", "output_text"),
    *("reasoning", "reasoning_content", "reasoning_text"),
}


class Fields:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    def check_event(self, kind: str, event: JSONObject) -> None:
        if kind == "content_block_delta":
            if self._has(event, "delta", dict):
                self._check_delta(event["delta"])
        elif kind == "content_block_start":
            if self._has(event, "content_block", dict):
                self._check_block(event["content_block"], "content_block")
        elif kind == "message_start":
            if self._has(event, "message", dict):
                self.check_message(event["message"], is_streamed=True)
        elif kind == "message_delta":
            if self._has(event, "delta", dict):
                self._check_stop(event["delta"], "delta")
            if self._has(event, "message_delta.usage", dict, "bad_usage"):
                self._check_counts(event["usage"], "output_tokens")

    def index_of(self, kind: str, event: JSONObject, next_index: int) -> Any:
        """The index that the SDKs take an event to have. The parser notices a missing one."""
        index = event.get("index")
        if type(index) is int or kind not in BLOCK_EVENTS:
            return index
        if kind == "content_block_start":
            self._has(event, "index", int, "odd_field")
            return next_index
        if number := re.fullmatch(r"([0-9]{1,9})(\.0)?", str(index)):
            self._has(event, "index", int, "odd_field")
            return int(number[1])
        if index is not None:
            self._has(event, "index", int)
        return index

    def check_message(self, message: JSONObject, is_streamed: bool) -> None:
        for name, value, code in (
            ("role", "assistant", "bad_role"),
            ("type", "message", "odd_field"),
        ):
            if self._has(message, path := f"message.{name}", str, code) and message[name] != value:
                self._tally.add(code, f"{path} is", message[name], about=path)
        self._has(message, "message.id", str, "odd_field")
        self._has(message, "message.model", str, "odd_field")
        self._check_stop(message, "message", is_replaced=is_streamed)
        if self._has(message, "message.usage", dict, "bad_usage" if is_streamed else "odd_field"):
            self._check_counts(message["usage"], "input_tokens", "output_tokens")
        if self._has(message, "message.content", list):
            for block in message["content"]:
                if self._has({"content[]": block}, "message.content[]", dict):
                    self._check_block(block, "message.content[]")

    def _check_block(self, block: JSONObject, path: str) -> None:
        if not self._has_type(block, path):
            return
        kind = block["type"]
        if kind in _CONTENTS:
            self._has(block, f"{path}.{_CONTENTS[kind]}", str)
        elif kind in _FOREIGN_BLOCKS:
            self._tally.add("bad_field", f"{path}.type is another API's:", kind, f"{path}.type")
        elif _RESULT.fullmatch(kind):
            self._has(block, f"{path}.tool_use_id", str)
            if not isinstance(block.get("content"), list):
                self._has(block, f"{path}.content", dict)
        elif kind == "tool_use" and re.search(r"[^\w-]", nested_text(block, "id") or "", re.ASCII):
            detail = "a call's id has characters that Claude refuses in a request:"
            self._tally.add("odd_field", detail, block["id"], about="id")
        if kind == "text" and block.get("citations") is not None:
            self._has(block, f"{path}.citations", list)

    def _check_delta(self, delta: JSONObject) -> None:
        if self._has_type(delta, "delta") and delta["type"] in PAYLOADS:
            name, kind = PAYLOADS[delta["type"]]
            self._has(delta, f"delta.{name}", kind)

    def _check_stop(self, holder: JSONObject, path: str, is_replaced: bool = False) -> None:
        reason = holder.get("stop_reason")
        if holder.get("stop_sequence") is not None or reason == "stop_sequence":
            self._has(holder, f"{path}.stop_sequence", str, "odd_field")
        if reason in (None, "") or (isinstance(reason, str) and reason in STOP_REASONS):
            return
        if is_replaced and not self._has(holder, f"{path}.stop_reason", str, "odd_field"):
            return
        may_be_new = isinstance(reason, str) and re.fullmatch("[a-z][a-z0-9_]*", reason)
        is_foreign = not may_be_new or reason in _FOREIGN_STOP_REASONS
        code = "foreign_stop_reason" if is_foreign else "unknown_stop_reason"
        self._tally.add(code, "the stop reason is", reason)

    def _check_counts(self, usage: JSONObject, *needed: str) -> None:
        for name in ("input_tokens", "output_tokens", *_CACHE_COUNTS):
            if name in needed or usage.get(name) is not None:
                self._has(usage, f"usage.{name}", int, "odd_field")

    def _has_type(self, holder: JSONObject, path: str) -> bool:
        if holder.get("type") == "":
            self._tally.add("bad_field", f"{path}.type is empty", about=f"{path}.type")
            return False
        return self._has(holder, f"{path}.type", str)

    def _has(self, holder: JSONObject, path: str, kind: type, code: str = "bad_field") -> bool:
        """Whether the last name in `path` has a value of this kind. If not, it is a finding."""
        name = path.rpartition(".")[2]
        value: Any = holder.get(name)
        if type(value) is kind:
            return True
        if name in holder:
            self._tally.add(code, f"{path} should be {_KINDS[kind]}, but is", value, about=path)
        else:
            self._tally.add(code, f"{path} is missing", about=path)
        return False


def has_half_pair(data: bytes) -> bool:
    """Whether this is JSON in which a string holds half of a surrogate pair."""
    if b"\\ud" not in data and b"\\uD" not in data:
        return False
    try:
        return bool(strict_json.decode(data) != strict_json.decode_keeping_surrogates(data)[0])
    except (ValueError, LimitError):
        return False
