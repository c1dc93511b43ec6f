"""Blocks under construction: what each kind of delta does to each family of block."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Final, Generic, TypeVar

from msgspec.structs import replace

from .._decoding import fast_path, strict_json
from .._decoding.copyable import Copyable
from .._decoding.json_reader import JSONReader
from .._model.blocks import Block, OtherBlock, TextBlock, ThinkingBlock, ToolCall, ToolResult
from .._model.errors import LimitError
from .._model.events import CitationAdded, Event, InputDelta, TextDelta, ThinkingDelta
from .._model.wire import JSONObject, nested_text

WireIndex = int | str | None
B = TypeVar("B", bound=Block, covariant=True)
_BLANK = " \t\r\n"


class Builder(Copyable, Generic[B]):
    """Collects one block. By itself it serves the blocks that arrive whole."""

    delta_type: ClassVar[str] = ""
    """The delta that appends to this block, if there is one."""

    empty_pieces = 0
    has_tried_to_learn = False

    def __init__(self, index: int, key: WireIndex, block: B) -> None:
        self.index = index
        self.key = key
        """What the wire calls the block's index."""
        self.block = block
        self.pieces: list[str] = []
        self.half_pair = ""
        """A high surrogate that waits for its partner in the next delta."""
        self.head = fast_path.predict_head(key, self.delta_type) if type(key) is int else b""
        """What the frames of its deltas begin with. With no head, the fast path is off."""
        self.tail = fast_path.PADDED
        self._event_for: Callable[[str], Event]

    def start(self, out: list[Event]) -> None:
        """Get ready for deltas, and give the events for what the block holds already."""

    def learn_spelling(self, frame: bytes) -> None:
        """The first piece may have missed the fast path only because a gateway respelled it."""
        self.has_tried_to_learn = True
        if ends := fast_path.learn_ends(frame, self.key, self.delta_type):
            self.head, self.tail = ends

    def append(self, piece: str) -> list[Event]:
        """Add valid Unicode. The fast path and the general path both end here."""
        if not piece:
            self.empty_pieces += 1
            return []
        self.pieces.append(piece)
        return [self._event_for(piece)]

    def extend(self, pieces: list[str]) -> Iterable[Event]:
        """`append` for many pieces, with no Python call for each."""
        pieces = list(filter(None, pieces))
        self.pieces += pieces
        return map(self._event_for, pieces)

    def append_halves(self, piece: str) -> list[Event]:
        """Add a piece that may begin or end with half a surrogate pair."""
        piece, self.half_pair = strict_json.pair_up(self.half_pair + piece)
        # The fast path knows no halves, so it is off until the pair is whole.
        self.head, self.has_tried_to_learn = b"", self.half_pair != ""
        return self.append(piece)

    def merge(self, delta: JSONObject) -> Sequence[Event] | None:
        """Apply any other delta. None means that it does not fit this block."""
        return None

    def snapshot(self) -> B:
        return self.block

    def close(self, cut: bool, out: list[Event]) -> bool:
        """Settle the block, and say whether it is cut."""
        if self.half_pair:
            self._give_up_half_pair(out)
        self.block = self.snapshot()
        self.pieces = []
        return cut

    def _give_up_half_pair(self, out: list[Event]) -> None:
        self.half_pair = ""
        out += self.append("\ufffd")


NO_BLOCK: Final[Builder[Block]] = Builder(0, None, OtherBlock(""))


class TextBuilder(Builder[TextBlock]):
    delta_type: ClassVar[str] = "text_delta"
    _citations: list[JSONObject] | None = None

    def start(self, out: list[Event]) -> None:
        block, self._event_for = self.block, partial(TextDelta, self.index)
        if block.extra and block.extra.get("citations"):
            out += [CitationAdded(self.index, cited) for cited in block.citations]
        if block.text:
            out.append(self._event_for(block.text))

    def merge(self, delta: JSONObject) -> Sequence[Event] | None:
        citation = delta.get("citation")
        if delta.get("type") != "citations_delta" or not isinstance(citation, dict):
            return None
        if self._citations is None:
            self._citations = self.block.citations
        self._citations.append(citation)
        return [CitationAdded(self.index, citation)]

    def snapshot(self) -> TextBlock:
        block, cited = self.block, self._citations
        if not (self.pieces or cited):
            return block
        extra = {**block.extra, "citations": cited.copy()} if cited else block.extra
        return TextBlock(block.type, block.text + "".join(self.pieces), extra)


class ThinkingBuilder(Builder[ThinkingBlock]):
    delta_type: ClassVar[str] = "thinking_delta"

    def start(self, out: list[Event]) -> None:
        self._event_for = partial(ThinkingDelta, self.index)
        if self.block.thinking:
            out.append(self._event_for(self.block.thinking))

    def merge(self, delta: JSONObject) -> Sequence[Event] | None:
        signature = nested_text(delta, "signature")
        if delta.get("type") != "signature_delta" or signature is None:
            return None
        self.block = replace(self.block, extra={**self.block.extra, "signature": signature})
        return ()

    def snapshot(self) -> ThinkingBlock:
        return replace(self.block, thinking=self.block.thinking + "".join(self.pieces))


class CallBuilder(Builder[ToolCall]):
    delta_type: ClassVar[str] = "input_json_delta"
    is_open = True
    had_stray_text = False
    """Whether something came that did not fit, and may have been the input."""
    is_in_doubt = False
    """Whether input was lost that may have been this call's."""
    has_input = False
    """Whether any had come when it closed."""
    was_resumed = False
    _odd_input = ""
    _parsed: Any = None

    def start(self, out: list[Event]) -> None:
        self._event_for = partial(InputDelta, self.index, self.block.id)

    def take_odd_input(self, given: Any) -> bool:
        """Keep a start block's `input` that is something other than an object."""
        if given not in (None, ""):
            self._odd_input = (
                given if isinstance(given, str) else strict_json.encode(given).decode()
            )
        return bool(self._odd_input)

    def snapshot(self) -> ToolCall:
        return self._spoiled("".join(self.pieces)) if self.is_open else self.block

    def stops_midway(self) -> bool:
        """For the block's stop: whether the input so far is only the beginning of an object."""
        text = "".join(self.pieces).strip(_BLANK)
        if not text.startswith("{"):
            return False
        if self.half_pair or not text.endswith("}"):
            return True
        self._parsed, is_unfinished = _parse(text)
        return is_unfinished

    def close(self, cut: bool, out: list[Event]) -> bool:
        if self.half_pair:
            self._give_up_half_pair(out)
        self.is_open = False
        text, value, self._parsed = "".join(self.pieces), self._parsed, None
        if not cut and not text.strip(_BLANK):
            # Only now is it sure that no buffer replaces the start block's input.
            text = self._odd_input or self._input_text()
            out += self.append(text)
            if not self._odd_input:
                value = self.block.input
                self.is_in_doubt |= self.had_stray_text
        self.pieces, self.has_input = [], bool(text)
        if value is None and not cut:
            value, cut = _parse(text)
        if cut or self.is_in_doubt or not isinstance(value, dict):
            self.block = self._spoiled(text)
        elif value is not self.block.input:
            self.block = replace(self.block, input=value)
        return cut

    def resume(self) -> None:
        """Take more input after `close`. It goes on from what has been reported."""
        self.is_open = self.was_resumed = True
        if self.has_input:
            self.append(self._input_text() or "{}")

    def _input_text(self) -> str:
        return strict_json.encode(self.block.input).decode() if self.block.input else ""

    def _spoiled(self, text: str) -> ToolCall:
        return replace(
            self.block, input={}, raw_input=text or self._input_text() or self._odd_input
        )


def _parse(text: str) -> tuple[Any, bool]:
    """The value or None, and whether the text ended early."""
    try:
        return strict_json.decode(text), False
    except (ValueError, LimitError) as error:
        return None, isinstance(error, strict_json.Unfinished)


class FieldCallBuilder(CallBuilder):
    """Also reports the input value by value. The strict parse in `close` still decides."""

    def __init__(self, index: int, key: WireIndex, block: ToolCall) -> None:
        super().__init__(index, key, block)
        self._fields = JSONReader(index, block.id, block.name)

    def append(self, piece: str) -> list[Event]:
        events = CallBuilder.append(self, piece)
        events += self._fields.feed(piece)
        return events

    def extend(self, pieces: list[str]) -> Iterable[Event]:
        return chain.from_iterable(map(self.append, pieces))

    def close(self, cut: bool, out: list[Event]) -> bool:
        cut = CallBuilder.close(self, cut, out)
        if self.block.raw_input is None and not self.has_input:
            out += self._fields.feed("{}")
        # The reader's copy of the input is no longer needed, but the call may yet be resumed.
        self._fields = JSONReader(self.index, self.block.id, self.block.name)
        return cut


class OtherBuilder(Builder[OtherBlock]):
    """A block of a type X that has no family: the best guess for `X_delta` is to append its X."""

    def merge(self, delta: JSONObject) -> Sequence[Event] | None:
        block = self.block
        if delta.get("type") != f"{block.type}_delta":
            return None
        if block.type == "compaction":
            carried = {key: value for key, value in delta.items() if key != "type"}
            self.block = replace(block, extra=block.extra | carried)
            return ()
        if piece := nested_text(delta, block.type):
            self.pieces.append(piece)
        return None  # a guess, so the delta is still reported

    def snapshot(self) -> OtherBlock:
        block = self.block
        if not self.pieces:
            return block
        text = (nested_text(block.extra, block.type) or "") + "".join(self.pieces)
        return replace(block, extra={**block.extra, block.type: text})


BUILDERS: dict[type, type[Builder[Any]]] = {
    TextBlock: TextBuilder,
    ThinkingBlock: ThinkingBuilder,
    ToolCall: CallBuilder,
    ToolResult: Builder,
    OtherBlock: OtherBuilder,
}
FIELD_BUILDERS: dict[type, type[Builder[Any]]] = {**BUILDERS, ToolCall: FieldCallBuilder}
