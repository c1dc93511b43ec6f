"""Tool input that comes after its block's stop, or for no block at all.

Until a message ends, a stop proves nothing about a call. One that stops in the middle of its input
is *delayed*, and its `BlockDone` waits until another block begins. One that looked whole is
*resumed* if more comes. Both are read only once more, when settled, however many stops come.
"""

from .._decoding import strict_json
from .._decoding.copyable import Copyable
from .._model.blocks import ToolCall
from .._model.errors import LimitError
from .._model.events import BlockDone, Event
from .blocks import CallBuilder
from .options import Options
from .pairing import Pairing


class LateInput(Copyable):
    def __init__(self, pairing: Pairing, options: Options) -> None:
        self.suspects: list[CallBuilder] = []
        """The client calls that input for no block might belong to."""
        self.unsettled: dict[str, CallBuilder] = {}
        self.unreported: dict[int, CallBuilder] = {}
        """The delayed calls that have not had their `BlockDone`, by position."""
        self._noticed: set[int] = set()
        self._pairing = pairing
        self._options = options

    def delay(self, builder: CallBuilder, out: list[Event]) -> None:
        self._unsettle(builder, out)
        self.unreported[builder.index] = builder

    def report(self, out: list[Event]) -> None:
        """Blocks that do not overlap on the wire must not overlap as events."""
        out += [BlockDone(at, builder.snapshot(), True) for at, builder in self.unreported.items()]
        self.unreported.clear()

    def admits(self, builder: CallBuilder, piece: str, out: list[Event]) -> bool:
        """Whether a call whose block has stopped takes this piece."""
        if builder.index not in self._noticed:
            detail = f"tool input came for block {builder.key!r} after its stop"
            out.append(self._options.notice("late_input", detail))
            self._noticed.add(builder.index)
        if not builder.is_open and _adds_to(builder.block, piece):
            self._resume(builder, out)
        return builder.is_open

    def cast_doubt(self, out: list[Event]) -> None:
        """A piece was lost. Only a call that has stopped with an input cannot be missing it."""
        for builder in self.suspects:
            if not (builder.is_open or builder.has_input or builder.block.raw_input is not None):
                self._resume(builder, out)
            builder.is_in_doubt = builder.is_open
        self.suspects.clear()

    def settle(self, call_id: str, out: list[Event]) -> None:
        if (builder := self.unsettled.pop(call_id, None)) is None:
            return
        cut = self._close(builder, False, out)
        if builder.was_resumed:
            self._pairing.call_changes(builder.block, cut, out)
        else:
            self._pairing.call_ends(builder.block, cut, out)

    def settle_all(self, out: list[Event]) -> None:
        for call_id in list(self.unsettled):
            self.settle(call_id, out)

    def cut_all(self, out: list[Event]) -> list[ToolCall]:
        """Returns the delayed calls. The resumed ones are in the table, which drops them itself."""
        for builder in self.unsettled.values():
            self._close(builder, True, out)
        return [builder.block for builder in self.unsettled.values() if not builder.was_resumed]

    def _resume(self, builder: CallBuilder, out: list[Event]) -> None:
        builder.resume()
        self._unsettle(builder, out)

    def _unsettle(self, builder: CallBuilder, out: list[Event]) -> None:
        self.settle(builder.block.id, out)
        self.unsettled[builder.block.id] = builder

    def _close(self, builder: CallBuilder, cut: bool, out: list[Event]) -> bool:
        cut = builder.close(cut, out)
        if self.unreported.pop(builder.index, None):
            out.append(BlockDone(builder.index, builder.block, cut))
        return cut


def _adds_to(call: ToolCall, piece: str) -> bool:
    """Not to a call that was dropped, and not if it is blank or the whole input once more."""
    if call.raw_input is not None or piece.isspace():
        return False
    try:
        return bool(strict_json.decode(piece) != call.input)
    except (ValueError, LimitError):
        return True
