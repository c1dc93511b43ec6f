"""`PartialJSON`. It is never compiled, so it is an ordinary class in any build."""

from typing import Any

from .._model.errors import JSONError
from .._model.events import FieldDelta, FieldDone
from .json_reader import JSONReader


class PartialJSON:
    """Reads one JSON text while it is being written, such as structured output.

    It is also what gives a tool's input value by value, with `fields=True`. It guarantees that:

    1. Each character is read once, so a fragment costs no more as the text grows.
    2. The `FieldDelta` events of a string join to its final value. Nothing that was shown is taken
       back, except that a repeated key starts again, and gets a second `FieldDone`.
    3. Half an escape, half a surrogate pair and a number that may go on are held back.
    4. An event or a snapshot never changes once you have it. They share finished values, so do not
       edit them.
    5. Every value within the path limit gets a `FieldDone`: inner ones first, and the root, at
       `()`, last. These are the same however the text is split.

    The path limit is 32 steps, and 1,024 characters in all of a path's keys together. Every event
    repeats its path, so the limit keeps time and memory in proportion to the text. A value past it
    has no events of its own, but is in `value`, and in the `FieldDone` of each container above it
    that is within the limit.

    Args:
        index: The `index` to put in the events.
        call_id: The `call_id` to put in the events.
        name: The `name` to put in the events.

    Example::

        parser = PartialJSON()
        parser.feed('{"title": "Tide po')
        assert parser.value == {"title": "Tide po"}
    """

    def __init__(self, index: int = 0, call_id: str = "", name: str = "") -> None:
        self._reader = JSONReader(index, call_id, name)

    @property
    def error(self) -> JSONError | None:
        """What is wrong with the text, as soon as that is known. None until then."""
        return self._reader.error

    @property
    def value(self) -> Any:
        """A snapshot of the value, with the open string so far. None until a value has begun.

        Each read copies the containers and the string that are still open.
        """
        return self._reader.value

    def feed(self, fragment: str) -> list[FieldDelta | FieldDone]:
        """Read more of the text, and return the events that it completes.

        Invalid text never raises here. It sets `error`, and no more events come.
        """
        if type(fragment) is not str:
            if not isinstance(fragment, str):
                raise TypeError(f"a fragment must be str, not {type(fragment).__name__}")
            fragment = str.__str__(fragment)  # only one build would heed a subclass's overrides
        return self._reader.feed(fragment)

    def finish(self) -> list[FieldDelta | FieldDone]:
        """Say that the text has ended, and get the last events, as for a number at the root.

        Raises:
            JSONError: The text is unfinished or invalid.
        """
        return self._reader.finish()
