"""Writing down one HTTP exchange as it happens, whichever library carries it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from .. import _secrets
from .._items import End, Ending, Head
from .writer import Writer

Redact = Callable[[JSONObject], JSONObject | None]

_log = logging.getLogger("streamparse")


class Tape:
    """Make one when the response's headers arrive, then `add` each chunk, then `end` it.

    All is given as it was sent, and written without its secrets. `sent_at` is by `writer.now()`.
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
    ) -> None:
        self._writer, self._has_ended = writer, False
        request_headers, request = list(request_headers), _secrets.read_request(body)
        self._secrets = _secrets.RequestSecrets(request_headers, request)
        self._is_error = status != 200
        self._error_chunks: list[bytes] = []
        head = Head(
            status_code=status,
            headers=_secrets.clean_headers(headers),
            request=self._secrets.clean_request(_redacted(request, redact)),
            url=_secrets.clean_url(url),
            request_headers=_secrets.clean_headers(request_headers),
            sent_at=sent_at,
            headers_at=writer.now(),
        )
        with self._writing():
            self._id = writer.begin(head)

    def add(self, chunk: bytes) -> None:
        if self._is_error:  # it is written whole, in case a chunk ends inside a secret
            self._error_chunks.append(chunk)
        elif not self._has_ended:
            with self._writing():
                self._writer.chunk(self._id, chunk, self._writer.now())

    def end(self, ending: Ending) -> None:
        """Only the first ending counts."""
        if not self._has_ended:
            self._has_ended = True
            with self._writing():
                if body := self._secrets.clean_bytes(b"".join(self._error_chunks)):
                    self._writer.chunk(self._id, body, self._writer.now())
                self._writer.end(self._id, End(ending, self._writer.now()))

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
