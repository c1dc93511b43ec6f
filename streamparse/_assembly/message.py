"""One message under construction: which block each event is for, and the message's own fields.

Methods append their events to `out`, so that the events before a `StreamError` are kept.
"""

from typing import Any

from .._decoding.copyable import Copyable
from .._model.blocks import Block, ToolCall, ToolResult, block_from_wire
from .._model.errors import LimitError, ProtocolError, TruncatedError, excerpt
from .._model.events import (
    BlockDone,
    BlockStarted,
    CallDropped,
    DropReason,
    Event,
    Unknown,
)
from .._model.message import Message, message_from_wire
from .._model.stops import meaning_of
from .._model.wire import JSONObject, nested_text
from .blocks import BUILDERS, FIELD_BUILDERS, Builder, CallBuilder, WireIndex
from .calls import CallTable
from .options import Options
from .pairing import Pairing

# The deltas that append, and the key that holds their piece.
PIECE_KEYS = {kind.delta_type: kind.delta_field for kind in BUILDERS.values() if kind.delta_type}
_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")


class MessageBuilder(Copyable):
    def __init__(
        self, head: JSONObject, request_id: str | None, calls: CallTable, options: Options
    ) -> None:
        self.head = head
        """The wire's message without its content. Nested values are replaced, never changed."""
        self.latest: Builder[Block] | None = None
        """The open block that the next delta is likeliest to be for."""
        self.was_restarted = False
        self.has_said_why = False
        """Whether a `message_delta` with a stop reason came after the last block began."""
        self._request_id = request_id
        self._pairing = Pairing(calls, options)
        self._options = options
        self._blocks: list[Builder[Block]] = []
        self._open: dict[WireIndex, Builder[Block]] = {}
        self._closed: dict[WireIndex, Builder[Block]] = {}

    @property
    def has_blocks(self) -> bool:
        return bool(self._blocks)

    @property
    def lacks_only_its_stop(self) -> bool:
        return self.has_said_why and not self._open

    def snapshot(self, cut: bool = False) -> Message:
        content = [builder.snapshot() for builder in self._blocks]
        return message_from_wire(self.head, tuple(content), cut, self._request_id)

    def start_block(self, key: WireIndex, wire: Any, out: list[Event]) -> None:
        block = _read_block(wire)
        position = len(self._blocks)
        if key != position or key in self._open or key in self._closed:
            if self._repeats_open_call(key, block):
                out.append(self._options.notice("repeated_start", f"block {key!r} started twice"))
                return
            self._make_room_at(key, out)
        if position >= (limit := self._options.limits.blocks):
            raise LimitError(f"a message has more blocks than Limits.blocks ({limit:,})")
        builders = FIELD_BUILDERS if self._options.fields else BUILDERS
        builder = builders.get(type(block), Builder)(position, key, block)
        if isinstance(builder, CallBuilder) and builder.take_odd_input(wire.get("input")):
            out.append(self._options.notice("odd_input", "a call's input is not an object"))
        self._end_what_it_follows(block, out)
        self._pairing.block_begins(isinstance(block, ToolCall), block.type == "fallback", out)
        self.has_said_why = False
        if self.head.get("incomplete_content"):
            self.head["incomplete_content"] = []
        self._blocks.append(builder)
        self._open[key] = builder
        self.latest = builder
        out.append(BlockStarted(position, block))
        out += builder.start()
        if block.type == "fallback" and (model := nested_text(wire, "to", "model")):
            self.head["model"] = model

    def apply_delta(
        self, key: WireIndex, event: JSONObject, halves: str | None, out: list[Event]
    ) -> None:
        """`halves` is the delta's piece with its lone surrogates, if it may have any."""
        delta = event.get("delta")
        if not isinstance(delta, dict) or not isinstance(delta_type := delta.get("type"), str):
            raise ProtocolError(f"a delta has no type: {excerpt(str(event))}")
        builder = self._open.get(key)
        if builder is not None:
            self.latest = builder
        elif (builder := self._block_for_stray_delta(key, delta, out)) is None:
            out.append(Unknown(event))
            return
        piece = delta.get(builder.delta_field) if delta_type == builder.delta_type else None
        if not isinstance(piece, str):
            events = builder.merge(delta)
        elif halves is not None or builder.half_pair:
            events = builder.append_halves(halves or piece)
        else:
            events = builder.append(piece)
        if events is None:
            if delta_type in PIECE_KEYS and self._rehouse(builder, delta, out):
                self.apply_delta(key, event, halves, out)
            else:
                out.append(Unknown(event))
        elif not event.get("replayed"):
            out += events

    def stop_block(self, key: WireIndex, incomplete: bool, out: list[Event]) -> None:
        if key not in self._open:
            if key is not None or len(self._open) != 1:
                if incomplete:
                    raise ProtocolError(f"block {key!r} was withdrawn after it had ended")
                out.append(self._options.notice("stray_stop", f"block {key!r} is not open"))
                return
            key = self._only_open_key(out)
        if incomplete:
            self._withdraw(key, out)
        else:
            self._close(key, False, out)

    def merge_fields(self, event: JSONObject, out: list[Event]) -> None:
        """Apply a `message_delta`: what is not null replaces, and `usage` does so key by key."""
        head = self.head
        delta = event.get("delta")
        for name, value in [*(delta.items() if isinstance(delta, dict) else ()), *event.items()]:
            if value is None or value is delta or name == "type":
                continue
            if name == "usage" and isinstance(value, dict):
                old = head.get(name)
                counts = {key: count for key, count in value.items() if count is not None}
                head[name] = old | counts if isinstance(old, dict) else counts
            elif name in ("content", "usage", "delta"):
                out.append(Unknown(event))
            else:
                head[name] = value
                self.has_said_why |= name == "stop_reason" and bool(value)

    def complete(self, out: list[Event]) -> Message:
        """The response says that it is over: settle its open blocks and its client calls."""
        reason = nested_text(self.head, "stop_reason")
        if not reason:
            raise TruncatedError("the message ended without a stop reason")
        for key in list(self._open):
            if meaning_of(reason).cuts:
                self._close(key, True, out)
            else:
                self._close_unstopped(key, out)
        self._pairing.message_ends(reason, out)
        return self.snapshot()

    def abandon(self, reason: DropReason, out: list[Event]) -> Message:
        """The response failed: cut its open blocks, and put the open calls back as they were."""
        cut = [self._settle(key, True, out)[0] for key in list(self._open)]
        for block in cut:
            if isinstance(block, ToolResult):  # it came whole, though its stop did not
                self._pairing.pair(block, out)
        self._pairing.message_fails(reason, [b for b in cut if isinstance(b, ToolCall)], out)
        return self.snapshot(cut=True)

    def _settle(
        self, key: WireIndex, cut: bool, out: list[Event], incomplete: bool = False
    ) -> tuple[Block, bool]:
        builder = self._closed[key] = self._open.pop(key)
        self.latest = None
        cut = builder.close(cut, out)
        out.append(BlockDone(builder.index, builder.block, cut, incomplete))
        return builder.block, cut

    def _close(self, key: WireIndex, cut: bool, out: list[Event]) -> None:
        block, cut = self._settle(key, cut, out)
        if isinstance(block, ToolResult):
            self._pairing.result_ends(block, out)
        elif isinstance(block, ToolCall):
            self._pairing.call_ends(block, cut, out)

    def _close_unstopped(self, key: WireIndex, out: list[Event]) -> None:
        out.append(self._options.notice("missing_stop", f"block {key!r} never ended"))
        self._close(key, False, out)

    def _end_what_it_follows(self, block: Block, out: list[Event]) -> None:
        """A fallback cuts every open block, and a result ends its call."""
        latest = self.latest
        if block.type == "fallback":
            for key in list(self._open):
                self._close(key, True, out)
        elif (
            isinstance(block, ToolResult)
            and isinstance(latest, CallBuilder)
            and latest.block.id == block.tool_use_id
        ):
            self._close_unstopped(latest.key, out)

    def _withdraw(self, key: WireIndex, out: list[Event]) -> None:
        """A block that ends as `incomplete` moves from `content` to `incomplete_content`."""
        position = self._open[key].index
        if position != len(self._blocks) - 1:
            raise ProtocolError(f"block {key!r} was withdrawn after later blocks had begun")
        block, _ = self._settle(key, True, out, incomplete=True)
        del self._blocks[position], self._closed[key]
        listed = block.to_dict() | {"type": f"incomplete_{block.type}"}
        listed.pop("signature", None)
        if isinstance(block, ToolCall):
            del listed["id"], listed["input"]
            listed |= {"tool_use_id": block.id, "partial_json": block.raw_input}
            out.append(CallDropped(block, "cut"))
        self.head["incomplete_content"] = [] if block.type == "redacted_thinking" else [listed]

    def _repeats_open_call(self, key: WireIndex, block: Block) -> bool:
        earlier = self._open.get(key)
        return isinstance(earlier, CallBuilder) and earlier.block == block and not earlier.pieces

    def _make_room_at(self, key: WireIndex, out: list[Event]) -> None:
        if self.was_restarted and (key in self._open or key in self._closed):
            raise ProtocolError("the message began again from its start: two generations")
        detail = f"block {len(self._blocks)} came with the index {key!r}"
        out.append(self._options.notice("unexpected_index", detail))
        if key in self._open:
            # With no stop and no input, nothing shows that a call has no arguments.
            builder = self._open[key]
            is_bare = isinstance(builder, CallBuilder) and not builder.block.input
            self._close(key, is_bare and not builder.pieces, out)

    def _only_open_key(self, out: list[Event]) -> WireIndex:
        out.append(self._options.notice("missing_index", "an event names no block"))
        return next(iter(self._open))

    def _block_for_stray_delta(
        self, key: WireIndex, delta: JSONObject, out: list[Event]
    ) -> Builder[Block] | None:
        if key is None and len(self._open) == 1:
            return self._open[self._only_open_key(out)]
        delta_type = delta["type"]
        if delta_type == "input_json_delta" and delta.get("partial_json"):
            raise ProtocolError(f"tool input came for block {key!r}, which is not open")
        detail = f"a {excerpt(delta_type)} came for block {key!r}, which is not open"
        out.append(self._options.notice("stray_delta", detail))
        if delta_type not in PIECE_KEYS:
            return self._closed.get(key)  # a late signature or citation still belongs there
        family = PIECE_KEYS[delta_type]
        if not nested_text(delta, family):
            return None
        self.start_block(key, {"type": family, family: ""}, out)
        return self._open[key]

    def _rehouse(self, builder: Builder[Block], delta: JSONObject, out: list[Event]) -> bool:
        """For a delta that does not fit its block. Returns whether a block was opened for it."""
        delta_type = delta["type"]
        family = PIECE_KEYS[delta_type]
        if not isinstance(piece := delta.get(family), str | None):
            raise ProtocolError(f"a {delta_type} holds no string: {excerpt(str(piece))}")
        is_input = delta_type == CallBuilder.delta_type
        if piece and is_input and any(isinstance(b, CallBuilder) for b in self._open.values()):
            raise ProtocolError(f"tool input came for block {builder.index}, which is no call")
        detail = f"a {delta_type} does not fit block {builder.index}"
        out.append(self._options.notice("misfit_delta", detail))
        if piece and isinstance(builder, CallBuilder):
            builder.had_stray_text = True
        elif piece and builder.delta_type and not is_input:  # text in thinking, or the reverse
            self.start_block(builder.key, {"type": family, family: ""}, out)
            return True
        return False


def _read_block(wire: Any) -> Block:
    block_type = nested_text(wire, "type")
    if block_type is None:
        raise ProtocolError(f"a block has no type: {excerpt(str(wire))}")
    if block_type in _CALL_TYPES and not (nested_text(wire, "id") and nested_text(wire, "name")):
        raise ProtocolError(f"a call has no id or no name: {excerpt(str(wire))}")
    if block_type in ("text", "thinking") and not isinstance(wire.get(block_type), str | None):
        raise ProtocolError(f"a {block_type} block holds no string: {excerpt(str(wire))}")
    return block_from_wire(wire)
