"""Writing down one HTTP exchange as it happens, whichever library carries it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._model.errors import LimitError, ProtocolError
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..._transport.inflater import codings_in, inflating
from .. import _secrets
from .._body_blanker import BodyBlanker
from .._items import Chunk, End, Ending, Head
from .bombs import check_inflation
from .writer import Writer

Redact = Callable[[JSONObject], JSONObject | None]

_log = logging.getLogger("streamparse")


class Tape:
    """Make one when the response's headers arrive, then `add` each chunk, then `end` it.

    All is given as it was sent, and written without its secrets. `sent_at` is by `writer.now()`.
    `coding` is the `content-encoding` that the chunks still have.
    """

    def __init__(
        self,
        writer: Writer,
        *,
        url: str,
        request_headers: Headers,
        body: bytes | None,
        status: int,
        headers: Headers,
        sent_at: float,
        redact: Redact | None = None,
        coding: str = "",
    ) -> None:
        self._writer, self._has_ended = writer, False
        self._lock = threading.RLock()  # whoever closes the writer may be on another thread
        request_headers, request = list(request_headers), _secrets.read_request(body)
        secrets = _secrets.RequestSecrets(request_headers, request, url)
        self._blanker = BodyBlanker(secrets, status)
        self._inflate = inflating(codings_in(coding))  # a person should be able to read the file
        self._received = self._inflated = 0
        if redact:  # what it takes out may still be echoed
            secrets.clean_request(request)
        head = Head(
            status_code=status,
            headers=_secrets.clean_headers(headers),
            request=secrets.clean_request(_redacted(request, redact)),
            url=_secrets.clean_url(url),
            request_headers=_secrets.clean_headers(request_headers),
            sent_at=sent_at,
            headers_at=writer.now(),
        )
        with self._writing():
            self._id = writer.begin(head)
            writer.before_closing.add(self._break_off)

    def add(self, chunk: bytes) -> None:
        """Raises `LimitError` for a compression bomb."""
        if self._has_ended:
            return
        at = self._writer.now()
        self._received += len(chunk)
        try:
            for piece in filter(None, self._inflate(chunk)):
                self._inflated += len(piece)
                check_inflation(self._received, self._inflated)
                with self._lock:
                    self._write(self._blanker.feed(Chunk(piece, at)))
        except ProtocolError:  # the client will find the damage too, and say so in its own way
            self.end("broken")
        except LimitError:
            self.end("broken")
            raise

    def end(self, ending: Ending) -> None:
        """Only the first ending counts."""
        if not self._has_ended:
            self._has_ended = True
            self._writer.before_closing.discard(self._break_off)
            with self._lock:
                self._write(self._blanker.flush())
            with self._writing():
                self._writer.end(self._id, End(ending, self._writer.now()))

    def _break_off(self) -> None:
        self.end("unknown")

    def _write(self, chunks: list[Chunk]) -> None:
        with self._writing():
            for chunk in chunks:
                self._writer.chunk(self._id, *chunk)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            _log.exception("recording has stopped")
            self._has_ended = True
            self._writer.close()


def _redacted(body: JSONObject | None, redact: Redact | None) -> JSONObject | None:
    if body is None or redact is None:
        return body
    with never_failing():
        edited = redact(body)
        return body if edited is None else edited
    return None


@contextmanager
def never_failing() -> Iterator[None]:
    """A full disk or a faulty hook must not cost the live response."""
    try:
        yield
    except Exception:
        _log.exception("something was left out of the recording")
