"""The fast path: four events in five are deltas that differ only in one string.

Once a block is open, everything before that string is known: the frame's *head*. A frame that is
exactly a head, one JSON string and a closing tail needs no SSE parsing and no dict. These
functions recognise such frames or decline them, and the general path takes whatever is declined.
"""

import re
from functools import lru_cache

import msgspec

_decoder = msgspec.json.Decoder(str)
_decode = _decoder.decode
_QUOTE = ord('"')
# The API pads its last brace with up to 15 spaces.
_TAILS = frozenset(b"}%b}\n\n" % (b" " * padding) for padding in range(16))
_DELTA = b'{"type":"content_block_delta","index":%d,"delta":{"type":"%b","%b":'


@lru_cache(maxsize=1024)
def predict_head(dialect: bytes, index: int, delta_type: str, field: str) -> bytes:
    """The head of a block's deltas, spelled like `dialect`: the start of an earlier frame.

    Gateways drop the `event` line or move spaces. Every spelling means the same, so a wrong
    guess only costs time.
    """
    head = _DELTA % (index, delta_type.encode(), field.encode())
    if b'": ' in dialect:
        head = head.replace(b":", b": ").replace(b",", b", ")
    space = b" " if b"data: " in dialect else b""
    event = b"event:%bcontent_block_delta\n" % space if dialect.startswith(b"event") else b""
    return b"%bdata:%b%b" % (event, space, head)


def read_one(chunk: bytes, head: bytes) -> str | None:
    """The string of a chunk that is one whole delta frame, as live traffic mostly is."""
    rest = chunk.removeprefix(head)
    if rest is not chunk:
        # JSON allows white space around the string, but a line end there would split the frame.
        literal = rest.rstrip(b" }\n\r\t")
        if rest.removeprefix(literal) in _TAILS and rest[0] == _QUOTE:
            try:
                return _decode(literal)
            except ValueError:
                pass
    return None


def read_run(frames: bytes, start: int, head: bytes) -> tuple[list[str] | None, int]:
    """The strings of the frames in a row that have this head, and where those frames end.

    The strings are None if any of the frames is declined. `frames` has `head` at `start`.
    """
    run, literal = _patterns(len(head))
    found = run.match(frames, start)
    if not found:
        return None, start
    end = found.end()
    literals = literal.findall(frames, start, end)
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
