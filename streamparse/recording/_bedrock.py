"""Writing Bedrock's binary frames: again without their secrets, or anew from SSE."""

import struct
import zlib
from base64 import b64decode, b64encode

from .._decoding import strict_json
from .._decoding.sse import Framer, read_frame
from .._model.errors import LimitError
from .._model.secrets import blanked
from .._model.wire import nested, nested_text
from ._blanker import Blanker
from ._items import MOST_HELD, Chunk
from ._secrets import RequestSecrets, read_request

_PRELUDE, _CHECKSUM = 12, 4  # bytes before a frame's headers, and after its payload
_DATA = b"data: "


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
    return _frame(packed, strict_json.encode(payload))


def _frame(headers: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + _CHECKSUM, len(headers))
    return _summed(_summed(sizes) + headers + payload)


def _summed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CHECKSUM)


def _is_intact(data: bytes) -> bool:
    return _summed(data[:-_CHECKSUM]) == data


class BedrockBlanker:
    """A `Blanker` for events that stand in base64, inside frames with checksums.

    A frame that is cut or damaged cannot be searched, so zeros take the place of its content.
    """

    def __init__(self, secrets: RequestSecrets) -> None:
        self._secrets, self._events = secrets, Blanker(secrets, is_error=False)
        self._held: list[Chunk] = []
        self._unframed = bytearray()
        self._frames: list[Chunk] = []
        """The whole frames among the held chunks, each with the time of its last byte."""
        self._blanked: list[Chunk] = []
        """For each of those frames, its event as it may be written."""
        self._is_lost = False
        """Whether damage hides where the next frame begins."""

    def feed(self, chunk: Chunk) -> list[Chunk]:
        if self._is_lost:
            return [Chunk(bytes(len(chunk.data)), chunk.at)]
        self._held.append(chunk)
        rest = self._unframed
        rest += chunk.data
        while len(rest) >= _PRELUDE:
            size = int.from_bytes(rest[:4])
            if not (_is_intact(bytes(rest[:_PRELUDE])) and _PRELUDE < size < MOST_HELD):
                self._is_lost = True
                return self.flush()
            if size > len(rest):
                break
            self._frames.append(Chunk(frame := bytes(rest[:size]), chunk.at))
            self._blanked += self._events.feed(Chunk(_DATA + _event_in(frame) + b"\n\n"))
            del rest[:size]
        return [] if rest or len(self._blanked) < len(self._frames) else self.flush()

    def flush(self) -> list[Chunk]:
        events = [data[len(_DATA) : -2] for data, _ in self._blanked + self._events.flush()]
        held, frames, rest = self._held, self._frames, bytes(self._unframed)
        self._held, self._frames, self._blanked, self._unframed = [], [], [], bytearray()
        made = [
            Chunk(self._rebuilt(frame, event), at)
            for (frame, at), event in zip(frames, events, strict=False)
        ]
        if rest:
            made.append(Chunk(_zeroed(rest), held[-1].at))
        return held if made == frames else made

    def _rebuilt(self, frame: bytes, event: bytes) -> bytes:
        if not _is_intact(frame):
            return _zeroed(frame)
        headers, payload = _parts(frame)
        if not (original := _event_in(frame)):  # an exception, whose text may be in a header
            text = headers.decode("latin-1")
            text = blanked(text, self._secrets.find(text, True), lambda found: "*" * len(found))
            return _frame(text.encode("latin-1"), self._secrets.clean_bytes(payload))
        if event == original:
            return frame
        return _frame(headers, strict_json.encode({"bytes": b64encode(event).decode()}))


def _parts(frame: bytes) -> tuple[bytes, bytes]:
    middle = _PRELUDE + int.from_bytes(frame[4:8])
    return frame[_PRELUDE:middle], frame[middle:-_CHECKSUM]


def _event_in(frame: bytes) -> bytes:
    try:
        return b64decode(nested_text(strict_json.decode(_parts(frame)[1]), "bytes") or "")
    except (ValueError, LimitError):
        return b""


def _zeroed(frame: bytes) -> bytes:
    return frame[:_PRELUDE].ljust(len(frame), b"\0")


class BodyBlanker:
    """Blanks a body of either kind. No text begins with a zero byte, and Bedrock's frames do."""

    def __init__(self, secrets: RequestSecrets, status: int) -> None:
        self._blanker: Blanker | BedrockBlanker = Blanker(secrets, is_error=status != 200)
        self._secrets, self._may_be_bedrock = secrets, status == 200

    def feed(self, chunk: Chunk) -> list[Chunk]:
        if self._may_be_bedrock and chunk.data:
            self._may_be_bedrock = False
            if chunk.data.startswith(b"\0"):
                self._blanker = BedrockBlanker(self._secrets)
        return self._blanker.feed(chunk)

    def flush(self) -> list[Chunk]:
        return self._blanker.flush()
