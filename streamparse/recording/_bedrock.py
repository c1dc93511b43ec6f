"""Making Bedrock's binary frames, and taking them apart. botocore can only read them."""

import struct
import zlib
from base64 import b64decode, b64encode

from .._decoding import strict_json
from .._decoding.sse import Framer, read_frame
from .._model.errors import LimitError
from .._model.wire import nested, nested_text
from ._items import Chunk
from ._secrets import read_request

PRELUDE, _CHECKSUM = 12, 4  # bytes before a frame's headers, and after its payload


def to_bedrock(chunks: list[Chunk]) -> list[Chunk]:
    """The whole events of an SSE stream, as a Bedrock client expects them."""
    framer, converted = Framer(), []
    for data, at in chunks:
        frames, start, made = framer.feed(data), 0, []
        while start < len(frames):
            _, event, _, start = read_frame(frames, start)
            if event:
                made.append(_event_frame(event))
        converted.append(Chunk(b"".join(made), at))
    return [chunk for chunk in converted if chunk.data]


def _event_frame(event: bytes) -> bytes:
    if error := nested(read_request(event), "error"):
        kind = nested_text(error, "type") or ""
        kind = kind if kind.endswith("Exception") else "serviceUnavailableException"
        headers = {":message-type": "exception", ":exception-type": kind[:200]}
        payload = {"message": nested_text(error, "message")}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": b64encode(event).decode()}
    packed = b""
    for name, value in ((name.encode(), value.encode()) for name, value in headers.items()):
        packed += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
    return framed(packed, strict_json.encode(payload))


def framed(headers: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", PRELUDE + len(headers) + len(payload) + _CHECKSUM, len(headers))
    return _summed(_summed(sizes) + headers + payload)


def _summed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CHECKSUM)


def is_intact(data: bytes) -> bool:
    return _summed(data[:-_CHECKSUM]) == data


def parts(frame: bytes) -> tuple[bytes, bytes]:
    middle = PRELUDE + int.from_bytes(frame[4:8])
    return frame[PRELUDE:middle], frame[middle:-_CHECKSUM]


def event_in(frame: bytes) -> bytes:
    try:
        return b64decode(nested_text(strict_json.decode(parts(frame)[1]), "bytes") or "")
    except (ValueError, LimitError):
        return b""
