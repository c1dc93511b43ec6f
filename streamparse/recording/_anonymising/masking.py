"""Replacing the words of a body in place, so that every byte keeps its position."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..._assembly.non_events import may_hold_content
from ..._model.wire import RESULT_BLOCKS
from . import vocabulary as known
from .stand_ins import Aliases, fill, respelled, unescaped
from .tokens import IN_A_BODY, IN_JSON, Holds, Scope, Token, tokens

_LITERALS = ("true", "false", "null")
_NUMBER = re.compile(r"-|-?(0|[1-9][0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]*)?")
_HALF_CHARACTER = re.compile(rb"[\xe0-\xf4][\x80-\xbf]{1,2}(?![\x80-\xbf])")
_FRAME_ENDS = (b"\n\n", b"\n\r", b"\r\r")
_LINE = re.compile(rb"[^\r\n]+")
_SCRAP = re.compile(rb"content_(?:start)?|message_(?:d|start|sta|sto)|_start|error|ping|{")


class Masker:
    """One for a whole recording, so that a name or an id has the same stand-in throughout."""

    def __init__(self) -> None:
        self.aliases = Aliases()

    def body(self, data: bytes) -> bytes:
        text = data.decode(errors="surrogateescape")
        found = tokens(text, IN_A_BODY)
        for token in found:
            if token.kind == "scope":
                token.scope.holds = _what_it_holds(token.scope)
        inputs = dict(pair for pieces in _inputs(found) for pair in self._pieces(pieces))
        masked = (
            inputs.get(token.start) or self._token(token, _is_last(token, text)) for token in found
        )
        result = bytearray(_replaced(text, found, masked).encode(errors="surrogateescape"))
        for half in _HALF_CHARACTER.finditer(data):  # it reads as one bad character, and not two
            if half[0].decode(errors="replace") == "\ufffd" and result[half.start()] == 0xFF:
                result[half.start() : half.end()] = b"\xf0\x9f\x9f"[: len(half[0])]
        if (
            _is_opening(data)
            or b"\n\n" in data
            or any(token.kind in ("event", "field") for token in found)
        ):
            _keep_the_cut(data, result)
        return bytes(result)

    def id(self, text: str) -> str:
        prefix, rest, suffix = parts(known.ID_PARTS, text)
        return prefix + self.aliases.of(rest) + suffix

    def _pieces(self, pieces: list[Token]) -> Iterator[tuple[int, str]]:
        """A call's input is masked whole, since its fragments may end anywhere."""
        texts = [unescaped(piece.spelled) for piece in pieces]
        whole, at = "".join(texts), 0
        found = tokens(whole, IN_JSON)
        masked = _replaced(whole, found, (self._data(t, True, _is_last(t, whole)) for t in found))
        if whole.endswith("}"):  # even inside a string, it tells an invalid input from a cut one
            masked = masked[:-1] + "}"
        for piece, text in zip(pieces, texts, strict=True):
            yield piece.start, respelled(masked[at : (at := at + len(text))], piece.spelled)

    def _token(self, token: Token, is_last: bool) -> str:
        text, scope, key = token.spelled, token.scope, token.key
        if token.kind in ("field", "scope"):
            return text
        if scope.holds != "api":
            return self._data(token, scope.holds == "input", is_last)
        if unescaped(text) in (words := _words_for(token)) or (is_last and _begins(text, words)):
            return text
        if token.kind == "event":  # a block's event that lacks its data is a failure, and no notice
            rest = text.removeprefix("content_block")
            return text[: len(text) - len(rest)] + self._type(rest)
        if token.kind == "key":
            return self._data(token, False, is_last)
        if token.kind == "bare":
            is_kept = _NUMBER.fullmatch(text) and _keeps_number(scope, key)
            is_kept = is_kept or (key, text) == ("type", "0")  # which counts as no type
            return text if is_kept else self._data(token, False, is_last)
        return respelled(self._string(unescaped(text), scope, key), text)

    def _string(self, text: str, scope: Scope, key: str) -> str:
        if not text.strip(" \t\r\n") and scope.key != "delta":
            return text  # a blank name or text is a fault of its own
        if key == "type":
            return self._type(text)
        if key in known.ID_KEYS:
            return self.id(text)
        if key == "model" and known.MODEL.fullmatch(text):
            return text
        return self.aliases.of(text) if key in known.NAME_KEYS else fill(text)

    def _type(self, text: str) -> str:
        prefix, stem, suffix = parts(known.TYPE_PARTS, text)
        return text if _is_known_type(text) else prefix + self.aliases.of(stem) + suffix

    def _data(self, token: Token, is_input: bool, is_last: bool) -> str:
        """Only inputs tell values apart: in running text, aliases would be a mere cipher."""
        text, is_named = token.spelled, is_input and token.scope.is_object
        if token.kind == "bare":
            if text in _LITERALS or (is_last and _begins(text, _LITERALS)):
                return text
            if _is_number(text):
                return self.aliases.of_number(text) if is_named else re.sub("[0-9]", "1", text)
        if token.kind not in ("key", "string"):
            return fill(text)
        mask = self.aliases.of if is_named or token.kind == "key" else fill
        return respelled(mask(unescaped(text)), text)


def parts(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    """What stays at the start, what goes, and what stays at the end."""
    return found.groups() if (found := pattern.fullmatch(text)) else ("", text, "")


def _keep_the_cut(body: bytes, masked: bytearray) -> None:
    """The parser judges an unfinished last frame by scraps of the API's words, wherever they
    stand. Those are put back wherever it would otherwise judge differently."""
    start = max(body.rfind(end) + len(end) if end in body else 0 for end in _FRAME_ENDS)
    start += body.startswith(b"\n", start)
    if _is_opening(body[start:]):
        masked[start:] = body[start:]
    if (trimmed := body.rstrip()).endswith((b"}", b"]")) and len(trimmed) > start:
        masked[len(trimmed) - 1] = trimmed[-1]
    for a, b in [*(line.span() for line in _LINE.finditer(body, start)), (start, len(body))]:
        if _verdicts(body[a:b]) != _verdicts(bytes(masked[a:b])):
            for scrap in _SCRAP.finditer(body, a, b):
                masked[scrap.start() : scrap.end()] = scrap[0]


def _is_opening(frame: bytes) -> bool:
    return b"event: message_start".startswith(line := frame.strip()) or line in b"data"


def _verdicts(frame: bytes) -> list[bool]:
    return [may_hold_content(frame, is_inside_message) for is_inside_message in (True, False)]


def _words_for(token: Token) -> Iterable[str]:
    """The API's words that may stand in a token's place."""
    if token.kind == "event":
        return known.EVENTS
    if token.kind == "key":
        return known.KEYS
    if token.kind == "bare":
        return () if token.scope.parent else ("event", "data")
    if token.key == "name":  # a client's tool may have any name
        is_client = token.scope.fields.get("type", "custom") in ("custom", "tool_use")
        return () if is_client else known.SERVER_TOOLS
    return known.VALUES.get(token.key, ())


def _what_it_holds(scope: Scope) -> Holds:
    holder = scope.parent
    if holder is None or holder.parent is None:
        return "api"
    if holder.holds != "api":
        return holder.holds
    if holder.is_object and scope.key not in known.CONTAINERS:
        return "input" if scope.key == "input" else "data"
    owner = holder if holder.is_object else holder.parent
    result = {} if owner.key == "message" else owner.fields
    if not (scope.is_object and scope.key == "content" and "tool_use_id" in result):
        return "api"
    # A result may hold rows of data, whose keys and types only look like the API's.
    kind = scope.fields.get("type", "")
    if result.get("type") in ("tool_result", "mcp_tool_result"):
        return "api" if kind in RESULT_BLOCKS else "data"
    return "api" if _is_known_type(kind) or kind.endswith("_error") else "data"


def _is_known_type(text: str) -> bool:
    _, stem, suffix = parts(known.TYPE_PARTS, text)
    return not known.VALUES["type"].isdisjoint((stem, stem + suffix))


def _keeps_number(scope: Scope, key: str) -> bool:
    is_outermost = scope.parent is not None and scope.parent.parent is None
    if key == "index":
        return is_outermost
    return key in known.SETTINGS or (key in known.COUNTS and scope.key != "content")


def _inputs(found: list[Token]) -> list[list[Token]]:
    """The strings that hold each call's input as JSON text."""
    inputs: list[list[Token]] = []
    by_index: dict[str | None, list[Token]] = {}
    for token in found:
        scope = token.scope
        index = scope.parent.fields.get("index") if scope.parent else None
        if scope.holds != "api":
            continue
        if token.kind == "scope" and scope.key == "content_block":
            inputs.append([])
            by_index[index] = by_index[None] = inputs[-1]
        elif token.kind == "string" and token.key in ("partial_json", "input"):
            if scope.key == "delta" and index in by_index:
                by_index[index].append(token)
            else:
                inputs.append([token])
    return inputs


def _is_number(text: str) -> bool:
    """Or the beginning of one. One that is out of range is an error, and must remain one."""
    with suppress(ValueError):
        if "e" in text.lower() and math.isinf(float(text)):
            return False
    return bool(_NUMBER.fullmatch(text))


def _is_last(token: Token, text: str) -> bool:
    return token.start + len(token.spelled) == len(text)


def _begins(text: str, words: Iterable[str]) -> bool:
    return any(word.startswith(text) for word in words)


def _replaced(text: str, found: list[Token], masked: Iterable[str]) -> str:
    pieces, at = list[str](), 0
    for token, stand_in in zip(found, masked, strict=True):
        pieces += text[at : token.start], stand_in
        at = token.start + len(token.spelled)
    return "".join([*pieces, text[at:]])
