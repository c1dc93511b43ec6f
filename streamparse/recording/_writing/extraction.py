"""Choosing responses from files, along with what a log says around them."""

from collections.abc import Callable, Iterable, Iterator

from ..._model.blocks import ToolCall
from ..._model.events import BlockStarted
from ..._model.wire import answered_id
from .._items import Chunks, ClientResult, End, Head, Item, Prompt
from .._reading.loader import only
from .._reading.reader import Reader


class Extraction:
    """Responses are numbered from 1, through all the files, as `Reader` numbers them."""

    def __init__(self, is_chosen: Callable[[int], bool]) -> None:
        self.seen = 0
        self.chosen = 0
        self.token_counts = 0
        self.others = 0
        """How many exchanges were neither messages nor token counts."""
        self._is_chosen = is_chosen
        self._is_inside = False
        self._response: list[Item] = []
        self._callers: dict[str | None, int] = {}
        """For each call's id, the latest response that made it."""

    def take(self, found: Iterable[Item]) -> Iterator[Item]:
        """What goes with the chosen responses, and every token count.

        A prompt goes with the response after it, a result with the one that made its call, and
        a notice, or a result whose call is unknown, with the one before.
        """
        head = Head()
        for item in only(self._counted(found), token_counts=True):
            head = item if isinstance(item, Head) else head
            is_token_count = isinstance(item, (Head, Chunks, End)) and head.is_token_count
            if is_token_count or self._is_chosen(self._number_of(item)):
                if isinstance(item, (Head, End)):
                    self._is_inside = isinstance(item, Head)
                    self.chosen += self._is_inside and not is_token_count
                yield item

    def break_off(self) -> list[Item]:
        """What ends a response whose file could be read no further."""
        was_inside, self._is_inside = self._is_inside, False
        return [End("unknown")] if was_inside else []

    def _counted(self, found: Iterable[Item]) -> Iterator[Item]:
        for item in found:
            if isinstance(item, Head):
                self._note_calls()
                self.seen += item.is_message
                self.token_counts += item.is_token_count
                self.others += not (item.is_message or item.is_token_count)
            yield item

    def _number_of(self, item: Item) -> int:
        if isinstance(item, Prompt):
            return self.seen + 1
        if isinstance(item, ClientResult):
            if self._response and isinstance(self._response[-1], End):
                self._note_calls()
            return self._callers.get(answered_id(item.block), max(self.seen, 1))
        if isinstance(item, (Head, Chunks, End)):
            self._response.append(item)
        return max(self.seen, 1)

    def _note_calls(self) -> None:
        response, self._response = self._response, []
        for step in Reader().steps(response) if response else ():
            for event in step.events:
                if isinstance(event, BlockStarted) and isinstance(event.block, ToolCall):
                    self._callers[event.block.id] = self.seen
