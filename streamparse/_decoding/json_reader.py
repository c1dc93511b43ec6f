"""The working part of a `PartialJSON`: the values in a JSON text that is still arriving."""

import re
from collections.abc import Callable
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, Final

from .._model.errors import JSONError
from .._model.events import FieldDelta, FieldDone, Path
from .._model.limits import MAX_DEPTH
from . import strict_json
from .copyable import Copyable

# Every event repeats its path, so a value with a longer one gets no events of its own.
MAX_PATH_STEPS: Final = 32
MAX_PATH_CHARACTERS: Final = 1024

# What is expected next. The code relies on this order.
_VALUE: Final = 0
_FIRST_ITEM: Final = 1
_KEY: Final = 2
_FIRST_KEY: Final = 3
_COLON: Final = 4
_COMMA: Final = 5
_END: Final = 6
_STRING: Final = 7
_KEY_STRING: Final = 8
_SCALAR: Final = 9
_FAILED: Final = 10

Scan = Callable[..., Any]
"""The `match` of a pattern that always matches."""

_SCALAR_STARTS: Final = "-0123456789tfn"
_string_body: Scan = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+').match
_half_escape = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?").match
_scalar_body: Scan = re.compile(r"[-+.0-9a-zA-Z]*+").match
_scalar_start: Scan = re.compile(
    r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++(?:[eE][-+]?[0-9]*+)?|\.|[eE][-+]?[0-9]*+)?"
    r"|-|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|n(?:u(?:ll?)?)?|"
).match

Events = list[FieldDelta | FieldDone]


class JSONReader(Copyable):
    def __init__(self, index: Any = 0, call_id: Any = "", name: Any = "") -> None:
        """The labels are only passed on, so the compiled build must not check their types."""
        self.error: JSONError | None = None
        self._index, self._call_id, self._name = index, call_id, name
        self._state: int = _VALUE
        self._container: Any = None
        """The innermost open list or dict. A value joins its container when it is done."""
        self._outer: list[tuple[Any, Path, int, bool]] = []
        """For each open container, `_container`, `_base`, `_room` and `_is_shown` as it opened."""
        self._base: Path = ()
        self._path: Path = ()
        self._room: int = MAX_PATH_CHARACTERS
        """The longest key whose value is shown in this container. Negative if nothing is."""
        self._is_shown = True
        """Whether the value at `_path` gets events. If not, only the path's last step is right."""
        self._pieces: list[str] = []
        self._held = ""
        """Half an escape."""
        self._half_pair = ""
        self._is_in_text = False
        self._length = 0
        self._root: Any = None

    @property
    def value(self) -> Any:
        if self._outer or self._state == _STRING:
            return self._snapshot()
        return self._root

    def feed(self, fragment: str) -> Events:
        self._length += len(fragment)
        if self._held:
            fragment, self._held = self._held + fragment, ""
        if self._is_in_text:  # most fragments lie wholly inside a long string
            if "\\" in fragment:
                piece = self._try_unescaping(fragment)
            else:
                piece = fragment if '"' not in fragment and fragment.isprintable() else ""
            if piece:
                self._pieces.append(piece)
                return [FieldDelta(self._index, self._call_id, self._name, self._path, piece)]
        out: Events = []
        if self.error is None:
            self._read(fragment, out)
        return out

    def finish(self) -> Events:
        out: Events = []
        if self._state == _SCALAR and self.error is None:
            token = "".join(self._pieces)
            could_go_on = _valid_length(token) == len(token)
            if not could_go_on or (not self._outer and _is_scalar(token)):
                self._state = self._end_scalar(token, self._length, out)
        if self.error is None and self._state != _END:
            self.error = JSONError.at(self._length, "the text ends early", unfinished=True)
        if self.error:
            raise self.error
        return out

    def _read(self, text: str, out: Events) -> None:
        state, at, size = self._state, 0, len(text)
        while at < size:
            if state < _STRING:
                char = text[at]
                at += 1
                if char == '"' and state <= _FIRST_KEY:
                    state = _STRING if state <= _FIRST_ITEM else _KEY_STRING
                elif char == " ":
                    pass
                elif char == ":" and state == _COLON:
                    state = _VALUE
                elif char == "," and state == _COMMA:
                    state = _KEY if type(self._container) is dict else self._next_item()
                elif state <= _FIRST_ITEM and char in _SCALAR_STARTS:
                    state, at = _SCALAR, at - 1
                elif char not in "\n\r\t":
                    state = self._read_other(state, char, self._length - size + at - 1, out)
            elif state < _SCALAR:
                end = text.find('"', at)
                piece = text[at:end] if end >= 0 else text[at:]
                if "\\" in piece or not piece.isprintable() or self._half_pair:
                    piece, end = self._unescape(text, at)
                if piece and state == _STRING and self._is_shown:
                    out.append(
                        FieldDelta(self._index, self._call_id, self._name, self._path, piece)
                    )
                if end < 0:
                    self._pieces.append(piece)
                    break
                if self._pieces:
                    piece, self._pieces = "".join(self._pieces) + piece, []
                if state == _STRING:
                    state = self._done(piece, out)
                else:
                    state, self._path = _COLON, self._base + (piece,)  # noqa: RUF005 (quicker)
                    self._is_shown = len(piece) <= self._room
                at = end + 1
            elif state == _SCALAR:
                end = _scalar_body(text, at).end()
                self._pieces.append(text[at:end])
                if end < size:
                    state = self._end_scalar("".join(self._pieces), self._length - size + end, out)
                at = end
            else:
                break
        self._state = state
        self._is_in_text = (
            state == _STRING and self._is_shown and not (self._half_pair or self.error)
        )

    def _read_other(self, state: int, char: str, offset: int, out: Events) -> int:
        """A bracket or a mistake."""
        if type(self._container) is dict:
            is_closing = char == "}" and state in (_COMMA, _FIRST_KEY)
        else:
            is_closing = char == "]" and state in (_COMMA, _FIRST_ITEM)
        if is_closing:
            value, self._path = self._container, self._base
            self._container, self._base, self._room, self._is_shown = self._outer.pop()
            return self._done(value, out)
        if state > _FIRST_ITEM or char not in "{[":
            return self._fail(offset, f"unexpected {char!r}")
        return self._open(char) if len(self._outer) < MAX_DEPTH else self._fail(offset, "too deep")

    def _try_unescaping(self, fragment: str) -> str:
        """The fragment's text, or nothing if the string ends in it or something is amiss."""
        whole = fragment.removesuffix("\\")
        try:
            piece: str = strict_json.decode_scalar(f'"{whole}"')
        except ValueError:
            return ""
        if piece and whole != fragment:
            self._held = "\\"
        return piece

    def _unescape(self, text: str, at: int) -> tuple[str, int]:
        """As much of a string as can be shown, and where its closing quote is, or -1."""
        end = _string_body(text, at).end()
        piece: str = scanstring(text[at:end] + '"', 0)[0]
        is_closed = text[end : end + 1] == '"'
        if not is_closed and end < len(text):
            escape = _half_escape(text, end)
            stop = escape.end() if escape else end
            if stop == len(text):
                self._held = text[end:]
            else:
                self._fail(self._length - len(text) + stop, f"{text[stop]!r} in a string")
        if self._half_pair or not piece.isascii():
            piece, self._half_pair = strict_json.pair_up(self._half_pair + piece, is_last=is_closed)
        return piece, end if is_closed else -1

    def _end_scalar(self, token: str, end_offset: int, out: Events) -> int:
        self._pieces = []
        try:
            value = strict_json.decode_scalar(token)
        except ValueError:
            offset = end_offset - len(token) + _valid_length(token)
            return self._fail(offset, f"{token[:20]!r} is no value")
        return self._done(value, out)

    def _open(self, bracket: str) -> int:
        self._outer.append((self._container, self._base, self._room, self._is_shown))
        self._base = self._path if self._is_shown else self._path[-1:]
        if len(self._outer) > MAX_PATH_STEPS:
            self._room = -1
        elif type(self._container) is dict:
            key: Any = self._path[-1]
            self._room -= len(key)
        self._is_shown = self._room >= 0
        if bracket == "{":
            self._container = {}
            return _FIRST_KEY
        self._container, self._path = [], (*self._base, 0)
        return _FIRST_ITEM

    def _next_item(self) -> int:
        self._path = (*self._base, len(self._container))
        return _VALUE

    def _done(self, value: Any, out: Events) -> int:
        path, container = self._path, self._container
        if self._is_shown:
            out.append(FieldDone(self._index, self._call_id, self._name, path, value))
        if container is None:
            self._root = value
            return _END
        if type(container) is dict:
            container[path[-1]] = value
        else:
            container.append(value)
        return _COMMA

    def _fail(self, offset: int, why: str) -> int:
        self.error = JSONError.at(offset, why, unfinished=False)
        return _FAILED

    def _snapshot(self) -> Any:
        """Only the open containers are copied: what is done never changes."""
        inner: Any = None
        if self._state == _STRING:
            inner = "".join(self._pieces)
            self._pieces = [inner]
        container, base, path = self._container, self._base, self._path
        for outer, outer_base, _, _ in self._outer[::-1]:
            copy = container.copy()
            if inner is not None and type(copy) is dict:
                copy[path[-1]] = inner
            elif inner is not None:
                copy.append(inner)
            inner, container, base, path = copy, outer, outer_base, base
        return inner


def hides_values(path: Path, value: Any) -> bool:
    """Whether a value that is done directly holds any that got no events."""
    if not value or not isinstance(value, (dict, list)):
        return False
    longest = max(map(len, value)) if isinstance(value, dict) else 0
    above = sum(len(step) for step in path if isinstance(step, str))
    return len(path) >= MAX_PATH_STEPS or above + longest > MAX_PATH_CHARACTERS


def _valid_length(token: str) -> int:
    """How much of a token could begin a number or a literal."""
    return len(_scalar_start(token)[0])


def _is_scalar(token: str) -> bool:
    return token[-1].isdigit() or token in ("true", "false", "null")
