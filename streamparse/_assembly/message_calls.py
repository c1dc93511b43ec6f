"""The calls of one message. A message of text and thinking alone never needs this."""

from msgspec.structs import replace

from .._decoding.copyable import Copyable
from .._model.blocks import Block, block_from_wire
from .._model.errors import ProtocolError, excerpt
from .._model.events import Event
from .._model.wire import JSONObject, nested_text
from .blocks import Builder, CallBuilder, WireIndex
from .calls import CallTable
from .late_input import LateInput
from .naming import Naming
from .options import Options
from .pairing import Pairing


class MessageCalls(Copyable):
    def __init__(self, message_id: str, table: CallTable, options: Options) -> None:
        self.pairing = Pairing(table, options)
        self.naming = Naming(message_id, table, options)
        self.late = LateInput(self.pairing, options)
        self._options = options
        self._strays: set[WireIndex] = set()
        """The indexes for which input came, but no call."""
        self._may_have_lost_a_call = False

    def begin(self, builder: CallBuilder, given_input: object, out: list[Event]) -> None:
        if type(given_input) is not dict and builder.take_odd_input(given_input):
            out.append(self._options.notice("odd_input", "a call's input is not an object"))
        self.naming.ids.add(builder.block.id)
        if builder.block.kind == "client":
            self.late.suspects.append(builder)
            builder.had_stray_text = builder.key in self._strays

    def is_repeat_of(self, earlier: Builder[Block], wire: JSONObject) -> bool:
        """Whether `wire` only starts the open block `earlier` once more."""
        if not isinstance(earlier, CallBuilder) or earlier.pieces:
            return False
        call = earlier.block
        is_same_id = self.naming.given.get(call.id, call.id) == (nested_text(wire, "id") or "")
        return is_same_id and call == block_from_wire({**wire, "id": call.id})

    def owner_of_stray_input(
        self,
        key: WireIndex,
        piece: object,
        closed: Builder[Block] | None,
        skipped: dict[WireIndex, bool],
        out: list[Event],
    ) -> CallBuilder | None:
        """For input whose block is not open. `closed` is the block that had its index."""
        if key in skipped:
            if piece in (None, "", "{}"):
                return None
        elif isinstance(closed, CallBuilder):
            if not isinstance(piece, str):
                raise ProtocolError(f"an input_json_delta holds no string: {excerpt(str(piece))}")
            return closed if self.late.admits(closed, piece, out) else None
        elif key not in self._strays:
            detail = f"tool input came for block {key!r}, which is no open call"
            out.append(self._options.notice("stray_input", detail))
            self._may_have_lost_a_call = True
        self._strays.add(key)
        if not skipped.get(key):
            self.late.cast_doubt(out)
        return None

    def settle(self, blocks: list[Builder[Block]], out: list[Event]) -> None:
        """The message is over: decide about the calls that came late, twice or in part."""
        if not (self.late.unsettled or self.naming.given or self._may_have_lost_a_call):
            return
        self.late.settle_all(out)
        builders = [builder for builder in blocks if isinstance(builder, CallBuilder)]
        if self._may_have_lost_a_call and not builders:
            raise ProtocolError("tool input came for a block that is not open, and no call came")
        self.pairing.put_in_order([builder.block for builder in builders])
        copies = self.naming.copies()
        for builder in builders:
            if original := copies.get(builder.block.id):
                self.pairing.drop([builder.block], "cancelled", out)
                builder.block = replace(builder.block, id=original)
