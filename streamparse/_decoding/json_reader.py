"""The working part of a `PartialJSON`: the values in a JSON text that is still arriving."""

# ruff: noqa: RUF005 (adding tuples is quicker than unpacking them)

import re
from collections.abc import Callable
from json.decoder import scanstring  # type: ignore[attr-defined]
from string import ascii_letters, digits, hexdigits
from typing import Any, Final

from .._model.errors import JSONError, json_error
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

_SCALAR_STARTS: Final = frozenset("-tfn" + digits)
_SCALAR_CHARACTERS: Final = frozenset("-+." + digits + ascii_letters)
_string_body: Scan = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+').match
_half_escape = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?").match
_scalar_start: Scan = re.compile(
    r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++(?:[eE][-+]?[0-9]*+)?|\.|[eE][-+]?[0-9]*+)?"
    r"|-|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|n(?:u(?:ll?)?)?|"
).match

# The compiled build looks a name up at each use, unless it is final.
_new_delta: Final = FieldDelta
_new_done: Final = FieldDone
_decode_scalar: Final = strict_json.decode_scalar

Events = list[FieldDelta | FieldDone]


class JSONReader(Copyable):
    def __init__(self, index: Any = 0, call_id: Any = "", name: Any = "") -> None:
        """The labels are only passed on, so the compiled build must not check their types."""
        self.error: JSONError | None = None
        self._index, self._call_id, self._name = index, call_id, name
        self._state: int = _VALUE
        self._container: Any = None
        """The innermost open list or dict. A value joins its container when it is done."""
        self._closer = ""
        """The bracket that would close it."""
        self._outer: list[tuple[Any, str, Path, int, bool]] = []
        """For each open container, what `_close` restores."""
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
            if "\\" not in fragment:
                piece = fragment if '"' not in fragment and fragment.isprintable() else ""
            elif '"' not in fragment or '\\"' in fragment:
                piece = self._try_unescaping(fragment, True)
            else:
                piece = ""
            if piece:
                self._pieces.append(piece)
                return [_new_delta(self._index, self._call_id, self._name, self._path, piece)]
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
                self._state = self._end_scalar("", 0, out)
        if self.error is None and self._state != _END:
            self.error = json_error(self._length, "the text ends early", unfinished=True)
            self._is_in_text = False
        if self.error:
            raise self.error
        return out

    def _read(self, text: str, out: Events) -> None:
        state, at, size = self._state, 0, len(text)
        while at < size:
            if state < _STRING:
                char = text[at]
                at += 1
                if char == " ":
                    pass
                elif state <= _FIRST_KEY and char == '"':
                    state = _STRING if state <= _FIRST_ITEM else _KEY_STRING
                elif state == _COLON and char == ":":
                    state = _VALUE
                elif state == _COMMA and char == ",":
                    state = _KEY if self._closer == "}" else self._next_item()
                elif state <= _FIRST_ITEM and char in _SCALAR_STARTS:
                    state, at = _SCALAR, at - 1
                elif char == self._closer and state in (_COMMA, _FIRST_KEY, _FIRST_ITEM):
                    state = self._close(out)
                elif state <= _FIRST_ITEM and char in ("{", "["):
                    state = self._open(char, size - at + 1)
                elif char not in ("\n", "\r", "\t"):
                    state = self._fail(size - at + 1, f"unexpected {char!r}")
            elif state < _SCALAR:
                end = text.find('"', at)
                piece = text[at:end] if end >= 0 else text[at:]
                if "\\" in piece or not piece.isprintable() or self._half_pair:
                    piece, end = self._unescape(text, at)
                if state == _STRING and piece and self._is_shown:
                    out.append(
                        _new_delta(self._index, self._call_id, self._name, self._path, piece)
                    )
                if end < 0:
                    self._pieces.append(piece)
                    break
                if self._pieces:
                    piece = self._join(piece)
                if state == _STRING:
                    state = self._done(piece, out)
                else:
                    state, self._path = _COLON, self._base + (piece,)
                    self._is_shown = len(piece) <= self._room
                at = end + 1
            elif state == _SCALAR:
                start = at
                while at < size and text[at] in _SCALAR_CHARACTERS:
                    at += 1
                if at < size:
                    state = self._end_scalar(text[start:at], size - at, out)
                else:
                    self._pieces.append(text[start:])
            else:
                break
        self._state = state
        self._is_in_text = (
            state == _STRING and self._is_shown and not self._half_pair and self.error is None
        )

    def _try_unescaping(self, raw: str, may_go_on: bool) -> str:
        """The text of a stretch of a string, or nothing if it ends there or something is amiss."""
        held = ""  # a wrong guess at half an escape leaves text that the decoder refuses
        if raw[-1] == "\\" and raw[-2:] != "\\\\":
            raw, held = raw[:-1], "\\"
        elif "\\u" in raw and may_go_on:
            cut = raw.rfind("\\u")
            if len(raw) - cut < 6 and not raw[cut + 2 :].strip(hexdigits):
                raw, held = raw[:cut], raw[cut:]
        try:
            piece: str = _decode_scalar(f'"{raw}"')
        except ValueError:
            return ""
        if piece:
            self._held = held
        return piece

    def _unescape(self, text: str, at: int) -> tuple[str, int]:
        """As much of a string as can be shown, and where its closing quote is, or -1."""
        end = _likely_end(text, at)
        raw = text[at:end] if end >= 0 else text[at:]
        if not self._half_pair and (piece := self._try_unescaping(raw, end < 0)):
            return piece, end
        # Left for the exact way: surrogates, mistakes, and a backslash that ends the string.
        end = _string_body(text, at).end()
        piece = scanstring(text[at:end] + '"', 0)[0]
        is_closed = text[end : end + 1] == '"'
        if not is_closed and end < len(text):
            escape = _half_escape(text, end)
            stop = escape.end() if escape else end
            if stop == len(text):
                self._held = text[end:]
            else:
                self._fail(len(text) - stop, f"{text[stop]!r} in a string")
        if self._half_pair or not (piece.isascii() or piece.isprintable()):
            piece, self._half_pair = strict_json.pair_up(self._half_pair + piece, is_last=is_closed)
        return piece, end if is_closed else -1

    def _join(self, last: str) -> str:
        """The whole of a string or token that came in pieces."""
        pieces, self._pieces = self._pieces, []
        pieces.append(last)
        return "".join(pieces)

    def _end_scalar(self, last: str, unread: int, out: Events) -> int:
        token = self._join(last) if self._pieces else last
        try:
            value = _decode_scalar(token)
        except ValueError:
            unread += len(token) - _valid_length(token)
            return self._fail(unread, f"{token[:20]!r} is no value")
        return self._done(value, out)

    def _open(self, bracket: str, unread: int) -> int:
        depth = len(self._outer)
        if depth >= MAX_DEPTH:
            return self._fail(unread, "too deep")
        self._outer.append((self._container, self._closer, self._base, self._room, self._is_shown))
        self._base = self._path if self._is_shown else self._path[-1:]
        if depth >= MAX_PATH_STEPS:
            self._room = -1
        elif self._closer == "}":
            key: Any = self._path[-1]
            self._room -= len(key)
        self._is_shown = self._room >= 0
        if bracket == "{":
            self._container, self._closer = {}, "}"
            return _FIRST_KEY
        self._container, self._closer, self._path = [], "]", self._base + (0,)
        return _FIRST_ITEM

    def _close(self, out: Events) -> int:
        value, self._path = self._container, self._base
        self._container, self._closer, self._base, self._room, self._is_shown = self._outer.pop()
        return self._done(value, out)

    def _next_item(self) -> int:
        self._path = self._base + (len(self._container),)
        return _VALUE

    def _done(self, value: Any, out: Events) -> int:
        path, container = self._path, self._container
        if self._is_shown:
            out.append(_new_done(self._index, self._call_id, self._name, path, value))
        if type(container) is dict:
            container[path[-1]] = value
        elif type(container) is list:
            container.append(value)
        else:
            self._root = value
            return _END
        return _COMMA

    def _fail(self, unread: int, why: str) -> int:
        """The mistake is `unread` characters before the end of what was fed."""
        self.error = json_error(self._length - unread, why, unfinished=False)
        return _FAILED

    def _snapshot(self) -> Any:
        """Only the open containers are copied: what is done never changes."""
        inner: Any = None
        if self._state == _STRING:
            inner = "".join(self._pieces)
            self._pieces = [inner]
        container, base, path = self._container, self._base, self._path
        for outer, _, outer_base, _, _ in self._outer[::-1]:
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


def _likely_end(text: str, at: int) -> int:
    """The first quote that follows no backslash, or -1."""
    end = text.find('"', at)
    while end > at and text[end - 1] == "\\":
        end = text.find('"', end + 1)
    return end


def _valid_length(token: str) -> int:
    """How much of a token could begin a number or a literal."""
    return len(_scalar_start(token)[0])


def _is_scalar(token: str) -> bool:
    return token[-1].isdigit() or token in ("true", "false", "null")
