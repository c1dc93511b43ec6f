"""One message under construction: which block each event is for, and the message's own fields.

Methods append their events to `out`, so that the events before a `StreamError` are kept.
"""

from typing import Any, Final

from .._decoding.copyable import Copyable
from .._model.blocks import PROSE, Block, ToolCall, ToolResult, block_from_wire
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
from .._model.wire import CALL_TYPES, PIECE_KEYS, JSONObject, nested_text
from .blocks import BUILDERS, FIELD_BUILDERS, NO_BLOCK, Builder, CallBuilder, WireIndex
from .calls import CallTable
from .message_calls import MessageCalls
from .options import Options
from .usage import merge_usage

_PROSE_TYPES: Final = tuple(PROSE)  # what is looked up in it may not be hashable
_JOINED = "blocks are missing or out of order, and came before message_start: joined in the middle"


class MessageBuilder(Copyable):
    def __init__(
        self, head: JSONObject, request_id: str | None, table: CallTable, options: Options
    ) -> None:
        self.head = head
        """The wire's message without its content. Nested values are replaced, never changed."""
        self.latest = NO_BLOCK
        """The open block that the next delta is likeliest to be for."""
        self.was_restarted = False
        self.lacks_its_start = False
        self.has_said_why = False
        """Whether a `message_delta` with a stop reason came after the last block began."""
        self._request_id = request_id
        self._table = table
        self._calls_if_any: MessageCalls | None = None
        self._options = options
        self._blocks: list[Builder[Block]] = []
        self._open: dict[WireIndex, Builder[Block]] = {}
        self._closed: dict[WireIndex, Builder[Block]] = {}
        self._skipped: dict[WireIndex, bool] = {}
        """The calls that were left out, and whether each was surely a call of its own."""

    @property
    def has_blocks(self) -> bool:
        return bool(self._blocks)

    @property
    def lacks_only_its_stop(self) -> bool:
        return self.has_said_why and not self._open

    @property
    def _calls(self) -> MessageCalls:
        if self._calls_if_any is None:
            message_id = nested_text(self.head, "id") or ""
            self._calls_if_any = MessageCalls(message_id, self._table, self._options)
        return self._calls_if_any

    def snapshot(self, cut: bool = False) -> Message:
        content = tuple([builder.snapshot() for builder in self._blocks]) if self._blocks else ()
        return message_from_wire(self.head, content, cut, self._request_id)

    def start_block(self, key: WireIndex, wire: Any, out: list[Event]) -> None:
        block_type = wire.get("type") if isinstance(wire, dict) else None
        if block_type in _PROSE_TYPES:
            if (text := wire.get(block_type)) is not None and type(text) is not str:
                raise ProtocolError(f"a {block_type} block holds no string: {excerpt(str(wire))}")
        elif not self._admits(key, block_type, wire, out):
            return
        position, options = len(self._blocks), self._options
        if key != position or self._skipped or key in self._open or key in self._closed:
            self._check_index(key, out)
        if block_type == "tool_use":
            wire["id"] = self._calls.naming.id_for(nested_text(wire, "id"), out)
        block = block_from_wire(wire)
        if position >= options.limits.blocks:
            raise LimitError(
                f"a message has more blocks than Limits.blocks ({options.limits.blocks:,})"
            )
        builder = (FIELD_BUILDERS if options.fields else BUILDERS)[type(block)](
            position, key, block
        )
        if self._calls_if_any is not None:
            self._settle_calls_before(builder, wire, self._calls_if_any, out)
        self.has_said_why = False
        if self.head.get("incomplete_content"):
            self.head["incomplete_content"] = []
        self._blocks.append(builder)
        self._open[key] = self.latest = builder
        out.append(BlockStarted(position, block))
        builder.start(out)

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
        field = PIECE_KEYS.get(delta_type) if delta_type == builder.delta_type else None
        piece = delta.get(field)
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
                if key in self._skipped:
                    return
                self._check_began(key)
                if incomplete:
                    raise ProtocolError(f"block {key!r} was withdrawn after it had ended")
                out.append(self._options.notice("stray_stop", f"block {key!r} is not open"))
                return
            key = self._only_open_key(out)
        builder = self._open[key]
        if incomplete:
            self._withdraw(key, out)
        elif isinstance(builder, CallBuilder) and builder.stops_midway():
            self._closed[key], self.latest = self._open.pop(key), NO_BLOCK
            self._calls.late.delay(builder, out)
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
                # The API counts no output for a refusal, whatever came before it.
                has_output = self.has_blocks and head.get("stop_reason") != "refusal"
                head[name] = merge_usage(head.get(name), value, has_output)
            elif name in ("content", "usage", "delta"):
                out.append(Unknown(event))
            else:
                head[name] = value
                if value and name == "stop_reason":
                    self.has_said_why = True

    def complete(self, out: list[Event]) -> Message:
        """The response says that it is over: settle its open blocks and its client calls."""
        reason = self.head.get("stop_reason")
        if not reason or type(reason) is not str:
            raise TruncatedError("the message ended without a stop reason")
        for key in list(self._open):
            if meaning_of(reason).cuts:
                self._close(key, True, out)
            else:
                self._close_unstopped(key, out)
        if self._calls_if_any is None and reason != "tool_use":
            return self.snapshot()
        calls = self._calls
        calls.settle(self._blocks, out)
        message = self.snapshot()
        calls.pairing.message_ends(message, out)
        return message

    def abandon(self, reason: DropReason, out: list[Event]) -> Message:
        """The response failed: cut its open blocks, and put the open calls back as they were."""
        cut: list[Block] = [*self._calls.late.cut_all(out)]
        cut += [self._settle(key, True, out).block for key in list(self._open)]
        for block in cut:
            if isinstance(block, ToolResult):  # it came whole, though its stop did not
                self._calls.pairing.pair(block, out)
        self._calls.pairing.message_fails(reason, [b for b in cut if isinstance(b, ToolCall)], out)
        return self.snapshot(cut=True)

    def _admits(self, key: WireIndex, block_type: Any, wire: Any, out: list[Event]) -> bool:
        """Whether a block that is not prose is new, and of use."""
        if type(block_type) is not str:
            raise ProtocolError(f"a block has no type: {excerpt(str(wire))}")
        calls = self._calls
        if key in self._open and calls.is_repeat_of(self._open[key], wire):
            out.append(self._options.notice("repeated_start", f"block {key!r} started twice"))
            return False
        if block_type in CALL_TYPES and not _is_usable_call(wire):
            self._skip_call(key, wire, out)
            return False
        return True

    def _settle_calls_before(
        self, builder: Builder[Block], wire: JSONObject, calls: MessageCalls, out: list[Event]
    ) -> None:
        """A result ends its call, a fallback cuts every open block, and any block ends a doubt."""
        block, late, is_fallback = builder.block, calls.late, False
        if isinstance(builder, CallBuilder):
            calls.begin(builder, wire.get("input"), out)
        elif isinstance(block, ToolResult):
            latest = self.latest
            if late.unsettled:
                late.settle(block.tool_use_id, out)
            if isinstance(latest, CallBuilder) and latest.block.id == block.tool_use_id:
                self._close_unstopped(latest.key, out)
        elif is_fallback := block.type == "fallback":
            late.settle_all(out)
            for key in list(self._open):
                self._close(key, True, out)
            if model := nested_text(wire, "to", "model"):
                self.head["model"] = model
        if late.unreported:
            late.report(out)
        calls.pairing.block_begins(type(block) is ToolCall, is_fallback, out)

    def _skip_call(self, key: WireIndex, wire: JSONObject, out: list[Event]) -> None:
        detail = f"block {key!r} is a call with no name or id, and is left out"
        out.append(self._options.notice("nameless_call", detail))
        given = nested_text(wire, "id")
        is_its_own = bool(given) and given not in self._calls.naming.ids
        if is_its_own and key in self._open:
            self._make_room_at(key, out)
        if is_its_own or not (key in self._open or key in self._closed):
            self._skipped[key] = is_its_own  # or else it only goes on with the block at its index

    def _settle(
        self, key: WireIndex, cut: bool, out: list[Event], incomplete: bool = False
    ) -> BlockDone:
        builder = self._closed[key] = self._open.pop(key)
        self.latest = NO_BLOCK
        cut = builder.close(cut, out)
        done = BlockDone(builder.index, builder.block, cut, incomplete)
        out.append(done)
        return done

    def _close(self, key: WireIndex, cut: bool, out: list[Event]) -> None:
        done = self._settle(key, cut, out)
        if self._calls_if_any is not None:
            self._calls_if_any.pairing.block_ends(done.block, done.cut, out)

    def _close_unstopped(self, key: WireIndex, out: list[Event]) -> None:
        out.append(self._options.notice("missing_stop", f"block {key!r} never ended"))
        self._close(key, False, out)

    def _withdraw(self, key: WireIndex, out: list[Event]) -> None:
        """A block that ends as `incomplete` moves from `content` to `incomplete_content`."""
        position = self._open[key].index
        if position != len(self._blocks) - 1:
            raise ProtocolError(f"block {key!r} was withdrawn after later blocks had begun")
        block = self._settle(key, True, out, incomplete=True).block
        del self._blocks[position], self._closed[key]
        listed = block.to_dict() | {"type": f"incomplete_{block.type}"}
        listed.pop("signature", None)
        if isinstance(block, ToolCall):
            self._calls.naming.ids.discard(block.id)
            del listed["id"], listed["input"]
            listed |= {"tool_use_id": block.id, "partial_json": block.raw_input}
            out.append(CallDropped(block, "cut"))
        self.head["incomplete_content"] = [] if block.type == "redacted_thinking" else [listed]

    def _check_began(self, key: WireIndex) -> None:
        if self.lacks_its_start and key not in self._closed and key not in self._skipped:
            raise ProtocolError(_JOINED)

    def _check_index(self, key: WireIndex, out: list[Event]) -> None:
        self._skipped.pop(key, None)
        expected = len(self._blocks) + len(self._skipped)
        if key != expected or key in self._open or key in self._closed:
            self._make_room_at(key, out)

    def _make_room_at(self, key: WireIndex, out: list[Event]) -> None:
        if self.lacks_its_start:
            raise ProtocolError(_JOINED)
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
        self._check_began(key)
        piece = delta.get("partial_json")
        if delta_type == CallBuilder.delta_type and (piece or key in self._skipped):
            closed = self._closed.get(key)
            return self._calls.owner_of_stray_input(key, piece, closed, self._skipped, out)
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
        detail = f"a {delta_type} does not fit block {builder.index}"
        out.append(self._options.notice("misfit_delta", detail))
        if piece and delta_type == CallBuilder.delta_type:
            if builder.delta_type or len(self._open) > 1:  # or else it is a new kind of call
                self._calls.late.cast_doubt(out)
        elif piece and isinstance(builder, CallBuilder):
            builder.had_stray_text = True
        elif piece and builder.delta_type:  # text in thinking, or the reverse
            self.start_block(builder.key, {"type": family, family: ""}, out)
            return True
        return False


def _is_usable_call(wire: JSONObject) -> bool:
    """A client call can be given an id, but a server's result would not name it."""
    has_id = wire["type"] == "tool_use" or nested_text(wire, "id")
    return bool(has_id and (nested_text(wire, "name") or "").strip())
