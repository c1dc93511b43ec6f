"""Choosing responses from files, along with what a log says around them."""

from collections.abc import Callable, Iterable, Iterator

from .._items import End, Head, Item, Prompt


class Extraction:
    """Responses are numbered from 1, through all the files, as `Reader` numbers them."""

    def __init__(self, is_chosen: Callable[[int], bool]) -> None:
        self.seen = 0
        self.chosen = 0
        self._is_chosen = is_chosen
        self._is_inside = False

    def take(self, found: Iterable[Item]) -> Iterator[Item]:
        """A prompt goes with the response after it, and results and notices with the one before."""
        for item in found:
            self.seen += isinstance(item, Head)
            if self._is_chosen(self.seen + 1 if isinstance(item, Prompt) else max(self.seen, 1)):
                if isinstance(item, (Head, End)):
                    self._is_inside = isinstance(item, Head)
                    self.chosen += self._is_inside
                yield item

    def break_off(self) -> list[Item]:
        """What ends a response whose file could be read no further."""
        was_inside, self._is_inside = self._is_inside, False
        return [End("unknown")] if was_inside else []
