"""The fast path: frames whose meaning is known before they are parsed.

Four events in five are deltas that differ only in one string. Once a block is open, the bytes
before that string are known, which are the frame's *head*, and so is its *tail*. Such a frame needs
no SSE parsing and no dict. Most of the other frames never vary at all, and are looked up.

These functions recognise frames or decline them, and the general path takes whatever is declined.
"""

import re
from functools import lru_cache
from typing import Final, TypeAlias

import msgspec

from .._model.wire import PIECE_KEYS, JSONObject
from .sse import read_frame

Fixed: TypeAlias = tuple[int, str, int | None, JSONObject]
"""A frame's size, and its event's type, index and whole."""

PADDED: Final = b""
"""Stands for the API's own tail, which has up to 15 spaces before its last brace."""
FIXED: Final[dict[bytes, Fixed]] = {}
"""The frames that never vary, as they have been spelled so far."""
LONGEST_FIXED = 160

_decoder: Final = msgspec.json.Decoder(str)
_decode: Final = _decoder.decode
_QUOTE: Final = ord('"')
_PADDED_TAILS: Final = frozenset(b"}%b}\n\n" % (b" " * padding) for padding in range(16))
_HEAD = (
    b"event: content_block_delta\n"
    b'data: {"type":"content_block_delta","index":%d,"delta":{"type":"%b","%b":'
)
_MOST_FIXED = 4096
_EMPTY_THINKING = {"type": "thinking", "thinking": "", "signature": ""}
# They hold nobody's text, and no list or object that a block would go on to share.
_FIXED_EVENTS = [
    {"index": 0, "type": "ping"},
    {"index": 0, "type": "message_stop"},
    {"index": 0, "type": "content_block_stop"},
    {"index": 0, "type": "content_block_start", "content_block": {"type": "text", "text": ""}},
    {"index": 0, "type": "content_block_start", "content_block": _EMPTY_THINKING},
]


def remember_if_fixed(frame: bytes, event: JSONObject) -> None:
    index = event.get("index")
    if (index is None or type(index) is int) and {**event, "index": 0} in _FIXED_EVENTS:
        if len(FIXED) >= _MOST_FIXED:
            FIXED.clear()
        FIXED[frame] = len(frame), event["type"], index, event


@lru_cache(maxsize=1024)
def predict_head(index: int, delta_type: str) -> bytes:
    """The head of a block's deltas, as the API spells it. It is empty for a block with none."""
    field = PIECE_KEYS.get(delta_type)
    return _HEAD % (index, delta_type.encode(), field.encode()) if field else b""


def learn_ends(frame: bytes, index: object, delta_type: str) -> tuple[bytes, bytes] | None:
    """The head and tail of a delta as a gateway spells it, with other spaces or order of keys."""
    field = PIECE_KEYS.get(delta_type)
    if field is None or (found := _string_of(field).search(frame)) is None:
        return None
    head, tail = frame[: found.start(1)], frame[found.end(1) :]
    # If other strings in that place are the delta's piece, then so is any. One might be by chance.
    for piece in "?!":
        data = read_frame(b'%b"%b"%b' % (head, piece.encode(), tail))[1]
        try:
            event = msgspec.json.decode(data or b"")
        except (ValueError, RecursionError):
            return None
        delta = {"type": delta_type, field: piece}
        if event != {"type": "content_block_delta", "index": index, "delta": delta}:
            return None
    return head, PADDED if tail in _PADDED_TAILS else tail


def read_one(chunk: bytes, head: bytes, tail: bytes) -> str | None:
    """The string of a chunk that is one whole delta frame, as live traffic mostly is."""
    rest = chunk.removeprefix(head)
    if rest is chunk:
        return None
    # JSON allows white space around the string, but a line end there would split the frame.
    if not tail:
        literal = rest.rstrip(b" }\n\r\t")
        if rest.removeprefix(literal) not in _PADDED_TAILS:
            return None
    elif (literal := rest.removesuffix(tail)) is rest or not literal.endswith(b'"'):
        return None
    try:
        return _decode(literal) if rest[0] == _QUOTE else None
    except ValueError:
        return None


def read_run(frames: bytes, start: int, head: bytes, tail: bytes) -> tuple[list[str] | None, int]:
    """The strings of the frames in a row that have this head, and where those frames end.

    The strings are None if any of the frames is declined. `frames` has `head` at `start`.
    """
    run, padded_literal = _patterns(len(head))
    found = run.match(frames, start)
    if not found:
        return None, start
    end = found.end()
    if not tail:
        literals = padded_literal.findall(frames, start, end)
    elif frames.endswith(tail, start, end):
        literals = frames[start + len(head) : end - len(tail)].split(tail + head)
    else:
        return None, end
    try:
        texts = _decoder.decode_lines(b"\n".join(literals))
    except ValueError:
        return None, end
    # No string spans a line end, so equal counts mean that each frame held exactly one.
    return texts if literals[-1] and len(texts) == len(literals) else None, end


@lru_cache
def _patterns(head_length: int) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """One finds the frames with one head. One takes their strings, and ends empty at a bad tail."""
    head = rb"(?s:.{%d})" % head_length
    run = rb'(%b)".*+\n\n(?:\1".*+\n\n)*+' % head
    return re.compile(run), re.compile(rb'%b(.*")\} *+\}\n\n|(?s:.+)' % head)


@lru_cache
def _string_of(field: str) -> re.Pattern[bytes]:
    return re.compile(rb'"%b" ?: ?("(?:[^"\\]++|\\.)*+")' % field.encode())
