"""Blanking secrets in a response's body, wherever its chunks and its deltas happen to end."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, groupby

from .._model.credentials import OPENINGS, SHORTEST_SECRET, Span, may_have_labels
from .._model.secrets import BLANK, merged
from ._items import MOST_HELD, Chunk
from ._secrets import PUBLIC_TYPES, RequestSecrets

_DELTA = re.compile(
    r'(?:_delta", ?|"delta": ?\{ ?)"(?:text|thinking|partial_json)": ?"((?:[^"\\\n]++|\\.?)*+)'
    r'|"content_block_stop"'
)
# An error's frame or document, or a line that `curl -v` has put in between.
_ERROR = re.compile(
    r'(?m)^(?:event: ?error\b|(?:data: ?)?\{\s*(?:"type": ?)?"error"'
    r'|data:.*"type": ?"error"\s*\}\r?$)'
    r".*(?:\n(?!\r?$).*)*|^[<>*] .*"
)
# Where a tool's input or result begins that comes in one piece.
_WHOLE = re.compile(
    r'"(?:input|content_block)":\s*(?=\{)|(?=\{\s*"(?:type":\s*"\w+_tool_result|tool_use_id)")'
)
_JSON_PART = re.compile(r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[{}]')
_CHARACTER = re.compile(r"(?s)\\u[0-9a-fA-F]{4}|\\.|.")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_OPENING = "|".join(map(re.escape, OPENINGS))
_BEGINNINGS = {opening[:size] for opening in OPENINGS for size in range(1, len(opening))}
_UNFINISHED = re.compile(rf"(?:{_OPENING})[\w.+/-]*+\Z|-----BEGIN[A-Z -]*+[\w\s+/=\\]*+[A-Z -]*+\Z")
_LAST_WORD = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?=([\w-]+)\Z)")
_ANYWHERE = "sk-ant-"  # the one opening that counts inside a word too
_LONGEST_SECRET = 8192
_MANY = 32  # chunks; past that, not every new one means looking through them all


class Blanker:
    """Gives chunks back with their boundaries and times. One that may end inside a secret waits.

    So do those of a tool's input or result until it is whole, and those of a body that is one JSON
    document.
    """

    def __init__(self, secrets: RequestSecrets, is_error: bool) -> None:
        self._secrets, self._is_error = secrets, is_error
        self._held: list[Chunk] = []
        self._held_size = self._searched_size = 0
        self._frame = ""
        """How the frame began that the held chunks go on with."""

    def feed(self, chunk: Chunk) -> list[Chunk]:
        self._held.append(chunk)
        self._held_size += len(chunk.data)
        if self._held_size > MOST_HELD:  # which no parser would accept
            return self.flush()
        is_due = self._held_size > 2 * self._searched_size or b"content_block_stop" in chunk.data
        if self._is_error or (len(self._held) > _MANY and not is_due):
            return []
        text, self._searched_size = self._text(), self._held_size
        if _is_inside_a_value(text):
            return []
        said, pieces = _said(text)
        if self._may_go_on(text) or self._may_go_on(said):
            return []
        count, cuts = self._secrets.count, list(self._cuts(text, said, pieces))
        if self._secrets.count != count and (self._may_go_on(text) or self._may_go_on(said)):
            return []
        return self._release(text, cuts)

    def flush(self) -> list[Chunk]:
        """The body ends here, perhaps inside a secret."""
        text = self._text()
        return self._release(text, list(self._cuts(text, *_said(text))))

    def _release(self, text: str, cuts: list[tuple[int, int, str]]) -> list[Chunk]:
        start, self._frame = len(self._frame), _last_frame(text)[:_LONGEST_SECRET]
        held, self._held, self._held_size = self._held, [], 0
        if not cuts:
            return held
        cuts.sort(reverse=True)
        chunks, position = [], start
        for data, at in held:
            end, kept = start + len(data), ""
            while cuts and cuts[-1][0] < end:
                first, last, blank = cuts.pop()
                if last > position:
                    kept, position = kept + text[position:first] + blank, last
            chunks.append(Chunk((kept + text[position:end]).encode("latin-1"), at))
            start, position = end, max(position, end)
        return [chunk for chunk in chunks if chunk.data]

    def _text(self) -> str:
        return self._frame + b"".join(chunk.data for chunk in self._held).decode("latin-1")

    def _cuts(self, text: str, said: str, pieces: list[Span]) -> Iterator[tuple[int, int, str]]:
        """What to replace, and by what. Of a secret in several deltas, the first gets the blank."""
        find = self._secrets.find
        offsets = [0, *accumulate(end - start for start, end in pieces)]
        in_said = list(self._in_streamed_inputs(text, said, pieces, offsets))
        spans = [*self._in_whole_blocks(text), *find(text, self._is_error), *self._cut_off(text)]
        secrets = {} if self._is_error else {a: text[a:b] for a, b in merged(spans)}
        for error in _ERROR.finditer(text):
            for a, b in find(error[0], True):
                spans.append((error.start() + a, error.start() + b))
                secrets.pop(error.start() + a, None)
        rests = set()
        for first, last in merged([*in_said, *find(said, False), *self._cut_off(said)]):
            for index in range(bisect_right(offsets, first) - 1, bisect_right(offsets, last - 1)):
                start, end = pieces[index]
                shift = start - offsets[index]
                spans.append((max(start, first + shift), min(end, last + shift)))
                if offsets[index] > first:
                    rests.add(start)
                else:
                    secrets[first + shift] = said[first:last]
        for start, end in merged(spans):
            if start in rests:
                yield start, end, ""
            else:
                yield (
                    start,
                    end,
                    self._secrets.blank_for(secrets[start]) if start in secrets else BLANK,
                )

    def _in_streamed_inputs(
        self, text: str, said: str, pieces: list[Span], offsets: list[int]
    ) -> Iterator[Span]:
        """Where in `said` the tools' inputs have labelled values."""
        are_input = [text.endswith(('json":"', 'json": "'), 0, start) for start, _ in pieces]
        for is_input, run in groupby(range(len(pieces)), are_input.__getitem__):
            indexes = list(run)
            start, end = offsets[indexes[0]], offsets[indexes[-1] + 1]
            if is_input and may_have_labels(said[start:end]):
                source, places = _decoded(said, start, end)
                yield from ((places[a], places[b]) for a, b in self._in_object(source, 0))

    def _in_whole_blocks(self, text: str) -> Iterator[Span]:
        position = 0
        while found := _WHOLE.search(text, position):
            position = found.end() + 1
            for start, position in self._in_object(text, found.end()):
                yield start, position

    def _in_object(self, source: str, position: int) -> Iterator[Span]:
        """The labelled values in the strings of a JSON object, which may be unfinished."""
        key, depth, public_depth = "", 0, 0
        for part in _JSON_PART.finditer(source, position):
            if part[1] is None:
                key, depth = "", depth + (1 if part[0] == "{" else -1)
                if not depth:
                    return
                public_depth *= depth >= public_depth
            elif part[2]:
                key = part[1]
            elif key == "type" and part[1] in PUBLIC_TYPES:
                public_depth = depth
            elif depth != public_depth and may_have_labels(key + part[1]):
                value, places = _decoded(source, *part.span(1))
                for start, end in merged(self._secrets.learn_field(key, value)):
                    yield places[start], places[end]

    def _cut_off(self, text: str) -> Iterator[Span]:
        """A secret that lacks its end still gives most of itself away."""
        for start in _beginnings(text, self._secrets.known):
            if len(text) - start >= SHORTEST_SECRET:
                yield start, len(text)

    def _may_go_on(self, text: str) -> bool:
        if not text or text.endswith("\n\n"):
            return False
        secrets, tail = self._secrets, text[-_LONGEST_SECRET:]
        sought = chain(secrets.known, secrets.suspected, secrets.words, [_ANYWHERE])
        return (
            next(_beginnings(text, sought), None) is not None
            or not _BEGINNINGS.isdisjoint(_LAST_WORD.findall(tail[-20:]))
            or _UNFINISHED.search(tail) is not None
            or any(error.end() >= len(text) - 1 for error in _ERROR.finditer(text))
        )


def _beginnings(text: str, secrets: Iterable[str]) -> Iterator[int]:
    """The places from which the rest of the text is one of the secrets, or how one begins."""
    for secret in secrets:
        start = max(len(text) - len(secret) - 1, -1)
        while (start := text.find(secret[0], start + 1)) >= 0:
            if secret.startswith(text[start:]):
                yield start


def _last_frame(text: str) -> str:
    return text.rpartition("\n\n")[2].rpartition("\n\r\n")[2]


def _decoded(text: str, start: int, end: int) -> tuple[str, list[int]]:
    """The inside of a JSON string without its escapes, and where each character stood."""
    characters, places = [], []
    for found in _CHARACTER.finditer(text, start, end):
        if len(character := found[0]) > 2:
            character = chr(int(character[2:], 16))
        elif len(character) == 2:
            character = _ESCAPES.get(character[1], character[1])
        characters.append(character)
        places.append(found.start())
    return "".join(characters), [*places, end]


def _is_inside_a_value(text: str) -> bool:
    """Whether it ends in a JSON document, or in a tool's input or result."""
    return (
        text.startswith("{")
        or text.rfind('"partial_json"') > text.rfind('"content_block_stop"')
        or _WHOLE.search(_last_frame(text)) is not None
    )


def _said(text: str) -> tuple[str, list[Span]]:
    """The text of the deltas in a row, and where each piece is. A block's end is a piece too."""
    pieces = [found.span(found.lastindex or 0) for found in _DELTA.finditer(text)]
    return "".join(text[start:end] for start, end in pieces), pieces
