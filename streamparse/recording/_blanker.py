"""Blanking secrets in a response's body, wherever its chunks and its deltas happen to end."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain

from .._model.credentials import OPENINGS, Span
from .._model.secrets import BLANK, Secrets, merged
from ._items import Chunk

_DELTA = re.compile(
    r'_delta", ?"(?:text|thinking|partial_json)": ?"((?:[^"\\]++|\\.?)*+)|"content_block_stop"'
)
# An error's frame or document, or a line that `curl -v` has put in between.
_ERROR = re.compile(
    r'(?m)^(?:event: ?error\b|(?:data: ?)?\{\s*(?:"type": ?)?"error"'
    r'|data:.*"type": ?"error"\s*\}\r?$)'
    r".*(?:\n(?!\r?$).*)*|^[<>*] .*"
)
_OPENING = "|".join(map(re.escape, OPENINGS))
_BEGINNINGS = {opening[:size] for opening in OPENINGS for size in range(1, len(opening))}
_UNFINISHED = re.compile(rf"(?:{_OPENING})[\w.+/-]*+\Z|-----BEGIN[A-Z -]*+[\w\s+/=\\]*+[A-Z -]*+\Z")
_LAST_WORD = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?=([\w-]+)\Z)")
_LONGEST_SECRET = 8192
_MOST_HELD = 1024 * 1024
_MANY = 128  # chunks; past that, not every new one means looking through them all


class Blanker:
    """Gives chunks back with their boundaries and times. One that may end inside a secret waits."""

    def __init__(self, secrets: Secrets, is_error: bool) -> None:
        self._secrets, self._is_error = secrets, is_error
        self._held: list[Chunk] = []
        self._held_size = 0
        self._frame = ""
        """How the frame began that the held chunks go on with."""

    def feed(self, chunk: Chunk) -> list[Chunk]:
        self._held.append(chunk)
        self._held_size += len(chunk.data)
        if self._held_size - len(chunk.data) > _MOST_HELD:
            return self.flush()
        if self._is_error or (len(self._held) > _MANY and len(self._held) % _MANY):
            return []
        text = self._text()
        return [] if self._may_go_on(text) or self._may_go_on(_said(text)[0]) else self.flush()

    def flush(self) -> list[Chunk]:
        text, start = self._text(), len(self._frame)
        held, self._held, self._held_size = self._held, [], 0
        self._frame = text.rpartition("\n\n")[2].rpartition("\n\r\n")[2][:_LONGEST_SECRET]
        if not (cuts := sorted(self._cuts(text), reverse=True)):
            return held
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

    def whole(self, body: bytes) -> bytes:
        self._held.append(Chunk(body))
        return b"".join(chunk.data for chunk in self.flush())

    def _text(self) -> str:
        return self._frame + b"".join(chunk.data for chunk in self._held).decode("latin-1")

    def _cuts(self, text: str) -> Iterator[tuple[int, int, str]]:
        """What to replace, and by what. Of a secret in several deltas, the first gets the blank."""
        find, rests = self._secrets.find, set()
        spans = list(find(text, self._is_error))
        for error in _ERROR.finditer(text):
            spans += [(error.start() + a, error.start() + b) for a, b in find(error[0], True)]
        said, pieces = _said(text)
        offsets = [0, *accumulate(end - start for start, end in pieces)]
        for first, last in merged(find(said, False)):
            for index in range(bisect_right(offsets, first) - 1, bisect_right(offsets, last - 1)):
                start, end = pieces[index]
                shift = start - offsets[index]
                spans.append((max(start, first + shift), min(end, last + shift)))
                if offsets[index] > first:
                    rests.add(start)
        for start, end in merged(spans):
            yield start, end, "" if start in rests else BLANK

    def _may_go_on(self, text: str) -> bool:
        if not text or text.endswith("\n\n"):
            return False
        tail = text[-_LONGEST_SECRET:]
        for secret in chain(self._secrets.known, self._secrets.suspected):
            start = max(len(tail) - len(secret), -1)
            while (start := tail.find(secret[0], start + 1)) >= 0:
                if secret.startswith(tail[start:]) and not _is_last_letter(tail, start):
                    return True
        return (
            not _BEGINNINGS.isdisjoint(_LAST_WORD.findall(tail[-20:]))
            or _UNFINISHED.search(tail) is not None
            or any(error.end() >= len(text) - 1 for error in _ERROR.finditer(text))
        )


def _is_last_letter(text: str, start: int) -> bool:
    """The letter that ends a word is too common to wait for."""
    return start == len(text) - 1 and re.search(r"(?<!\\)[A-Za-z].\Z", text[-3:]) is not None


def _said(text: str) -> tuple[str, list[Span]]:
    """The text of the deltas in a row, and where each piece is. A block's end is a piece too."""
    pieces = [found.span(found.lastindex or 0) for found in _DELTA.finditer(text)]
    return "".join(text[start:end] for start, end in pieces), pieces
