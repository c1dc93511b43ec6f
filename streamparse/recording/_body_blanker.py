"""Blanking a body that may be text or Bedrock's frames."""

from base64 import b64encode

from .._decoding import strict_json
from .._model.secrets import blanked
from ._bedrock import PRELUDE, event_in, framed, is_intact, parts
from ._blanker import Blanker
from ._items import MOST_HELD, Chunk
from ._secrets import RequestSecrets

_DATA = b"data: "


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
        while len(rest) >= PRELUDE:
            size = int.from_bytes(rest[:4])
            if not (is_intact(bytes(rest[:PRELUDE])) and PRELUDE < size < MOST_HELD):
                self._is_lost = True
                return self.flush()
            if size > len(rest):
                break
            self._frames.append(Chunk(frame := bytes(rest[:size]), chunk.at))
            self._blanked += self._events.feed(Chunk(_DATA + event_in(frame) + b"\n\n"))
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
        if not is_intact(frame):
            return _zeroed(frame)
        headers, payload = parts(frame)
        if not (original := event_in(frame)):  # an exception, whose text may be in a header
            text = headers.decode("latin-1")
            text = blanked(text, self._secrets.find(text, True), lambda found: "*" * len(found))
            return framed(text.encode("latin-1"), self._secrets.clean_bytes(payload))
        if event == original:
            return frame
        return framed(headers, strict_json.encode({"bytes": b64encode(event).decode()}))


def _zeroed(frame: bytes) -> bytes:
    return frame[:PRELUDE].ljust(len(frame), b"\0")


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
