"""A message as the official SDKs build it: blocks by position, and the last word wins.

It finds what is lost only by their way of reading, which is no departure for the parser.
"""

from typing import Any

from msgspec import Struct

from .._model.wire import CALL_TYPES, JSONObject, nested, nested_text, objects_in
from ._fields import PAYLOADS, has_half_pair
from ._findings import Tally

_DELTAS = {
    "text": ("text_delta", "citations_delta"),
    "thinking": ("thinking_delta", "signature_delta"),
    "redacted_thinking": (),
    "compaction": ("compaction_delta",),
    **dict.fromkeys(CALL_TYPES, ("input_json_delta",)),
}


class SeenBlock(Struct):
    type: str
    event: int | None
    start_input: Any
    is_signed: bool
    fragments: list[str] = []
    has_input: bool = False
    """Whether a fragment held anything."""


class SDKView:
    def __init__(self, tally: Tally) -> None:
        self.blocks: list[SeenBlock] = []
        self.opening_results = 0
        """How many results open the message. They answer the calls of an earlier one."""
        self.has_wrong_indexes = False
        """Once that has been told, what it does to each block is no news."""
        self._tally = tally
        self._stop_reason: Any = None
        self._input_tokens: Any = None

    def block_at(self, index: Any) -> SeenBlock | None:
        return self.blocks[index] if type(index) is int and 0 <= index < len(self.blocks) else None

    def fits(self, event: JSONObject) -> bool:
        """Whether the SDKs apply this delta to the block that it names."""
        block = self.block_at(event.get("index"))
        return block is not None and nested(event, "delta", "type") in _DELTAS.get(block.type, ())

    def apply(self, kind: str, event: JSONObject) -> None:
        if kind == "content_block_delta":
            block = self.block_at(event.get("index"))
            if block and self.fits(event):
                self._apply_delta(block, event["delta"])
            elif block and not self.has_wrong_indexes:
                self._drop_delta(block, event["delta"])
        elif kind == "content_block_start":
            self._begin(event.get("content_block"))
        elif kind == "content_block_stop":
            if event.get("incomplete") and self.blocks:
                self.blocks.pop()
        elif kind == "message_delta":
            self._apply_message_delta(event)
        elif kind in ("message_start", "message") and not self.blocks:
            message = event.get("message", event)
            self._stop_reason = nested(message, "stop_reason")
            self._input_tokens = nested(message, "usage", "input_tokens")
            for wire in objects_in(nested(message, "content")):
                self._begin(wire)

    def end(self, may_be_cut: bool) -> None:
        """The message is whole. With `may_be_cut`, its last block need not be."""
        self.check_stop_reason()
        if self.has_wrong_indexes:
            return
        for block in self.blocks[:-1] if may_be_cut else self.blocks:
            self._tally.event = block.event
            if block.type == "thinking" and not block.is_signed:
                self._tally.add("unsigned_thinking", "a thinking block has no signature")
            elif block.type in CALL_TYPES:
                self._check_input(block)

    def check_stop_reason(self) -> None:
        if not self._stop_reason:
            self._tally.add("missing_stop_reason", "a later message_delta erased the stop reason")

    def _begin(self, wire: Any) -> None:
        kind, is_signed = nested_text(wire, "type") or "", bool(nested(wire, "signature"))
        self.blocks.append(SeenBlock(kind, self._tally.event, nested(wire, "input"), is_signed))
        if kind.endswith("_tool_result") and self.opening_results == len(self.blocks) - 1:
            self.opening_results += 1

    def _apply_delta(self, block: SeenBlock, delta: Any) -> None:
        kind = nested_text(delta, "type")
        if kind == "signature_delta":
            block.is_signed = bool(delta.get("signature"))
        elif kind == "input_json_delta":
            piece = nested_text(delta, "partial_json") or ""
            if piece.isspace() and not block.has_input:
                self._tally.add("blank_fragment", "a call's input begins with the fragment", piece)
            block.fragments.append(piece)
            block.has_input |= bool(piece)

    def _drop_delta(self, block: SeenBlock, delta: JSONObject) -> None:
        kind, code = delta["type"], "dropped_delta"
        if kind in PAYLOADS and (block.type in _DELTAS or block.type.endswith("_tool_result")):
            code = "misfit_delta" if delta[PAYLOADS[kind][0]] else "empty_misfit"
        elif meant := _meant_type(block, delta):
            detail = f'delta.type should be "{meant}", but is'
            self._tally.add("bad_field", detail, kind, about="delta.type")
            return
        self._tally.add(code, f"a delta of type {kind!r} came for a block of type {block.type!r}")

    def _apply_message_delta(self, event: JSONObject) -> None:
        self._stop_reason = nested(event, "delta", "stop_reason")
        usage = event.get("usage")
        is_cached = any(nested(usage, f"cache_{way}_input_tokens") for way in ("read", "creation"))
        if nested(usage, "input_tokens") == 0 and self._input_tokens and not is_cached:
            self._tally.add("zeroed_usage", "input_tokens is 0, but began as", self._input_tokens)

    def _check_input(self, block: SeenBlock) -> None:
        if has_half_pair("".join(block.fragments).encode(errors="replace")):
            self._tally.add("split_surrogate", "a call's input holds half of a surrogate pair")
        if not isinstance(block.start_input, dict):
            code = "odd_input" if block.has_input else "bad_input"
            self._tally.add(code, "a call starts with the input", block.start_input)
        elif block.start_input and block.fragments and not block.has_input:
            self._tally.add("erased_input", "a call starts with its input, and gets an empty delta")


def _meant_type(block: SeenBlock, delta: JSONObject) -> str | None:
    """A delta that holds its block's own content is of no new kind, whatever it is called."""
    own = [kind for kind in _DELTAS.get(block.type, ()) if kind in PAYLOADS]
    return next((kind for kind in own if delta.get(PAYLOADS[kind][0])), None)
