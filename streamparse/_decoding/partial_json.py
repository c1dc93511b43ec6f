"""`PartialJSON`. It is never compiled, so it is an ordinary class in any build."""

from typing import Any

from .._model.errors import JSONError
from .._model.events import FieldDelta, FieldDone
from .json_reader import JSONReader


class PartialJSON:
    """An incremental parser for one JSON text. `index`, `call_id` and `name` label its events.

    Invalid text never makes `feed` raise: it sets `error`, which `finish` raises.
    """

    def __init__(self, index: int = 0, call_id: str = "", name: str = "") -> None:
        self._reader = JSONReader(index, call_id, name)

    @property
    def error(self) -> JSONError | None:
        """What is wrong with the text, once that is known."""
        return self._reader.error

    @property
    def value(self) -> Any:
        """A snapshot, with the open string so far. None until a value has begun."""
        return self._reader.value

    def feed(self, fragment: str) -> list[FieldDelta | FieldDone]:
        """The events that `fragment` completes."""
        if type(fragment) is not str:
            if not isinstance(fragment, str):
                raise TypeError(f"a fragment must be str, not {type(fragment).__name__}")
            fragment = str.__str__(fragment)  # only one build would heed a subclass's overrides
        return self._reader.feed(fragment)

    def finish(self) -> list[FieldDelta | FieldDone]:
        """The text has ended. Raises `JSONError` if it is unfinished or invalid."""
        return self._reader.finish()
