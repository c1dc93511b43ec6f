"""Writing down one HTTP exchange as it happens, whichever library carries it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from ..._model.errors import LimitError, ProtocolError
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..._transport.inflater import Inflater
from .. import _secrets
from .._blanker import Blanker
from .._items import Chunk, End, Ending, Head
from .bombs import check_inflation
from .writer import Writer

Redact = Callable[[JSONObject], JSONObject | None]

_log = logging.getLogger("streamparse")


class Tape:
    """Make one when the response's headers arrive, then `add` each chunk, then `end` it.

    All is given as it was sent, and written without its secrets. `sent_at` is by `writer.now()`.
    `codings` names the compression that the chunks still have.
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
        codings: Sequence[str] = (),
    ) -> None:
        self._writer, self._has_ended = writer, False
        request_headers, request = list(request_headers), _secrets.read_request(body)
        secrets = _secrets.RequestSecrets(request_headers, request, url)
        self._blanker = Blanker(secrets, is_error=status != 200)
        self._inflaters = [_inflating(coding) for coding in reversed(codings)]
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

    def add(self, chunk: bytes) -> None:
        """Raises `LimitError` for a compression bomb."""
        if self._has_ended:
            return
        at, pieces = self._writer.now(), iter([chunk])
        self._received += len(chunk)
        for inflate in self._inflaters:  # a person should be able to read the file
            pieces = chain.from_iterable(map(inflate, pieces))
        try:
            for piece in filter(None, pieces):
                self._inflated += len(piece)
                check_inflation(self._received, self._inflated)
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
            self._write(self._blanker.flush())
            with self._writing():
                self._writer.end(self._id, End(ending, self._writer.now()))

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


def _inflating(coding: str) -> Callable[[bytes], Iterator[bytes]]:
    inflater, is_first = Inflater(), coding == "deflate"

    def feed(chunk: bytes) -> Iterator[bytes]:
        nonlocal is_first
        if chunk and is_first:  # some servers leave out deflate's header
            is_first, chunk = False, chunk if chunk[0] & 0x8F == 8 else b"\x78\x9c" + chunk
        return inflater.feed(chunk)

    return feed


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
