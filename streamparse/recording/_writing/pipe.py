"""Recording a pipe, which may carry any format that the loader reads."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from .._items import Chunk, Chunks, End, FileFormatError, Head, Item
from .._reading.form import Form
from .._reading.loader import read
from .._secrets import RequestSecrets
from .bombs import check_inflation
from .writer import Writer

_CURL_HEADER = re.compile(rb"\n(?:[<>] |\* [^\n]*\[)([\w-]+): ([^\r\n\]]*)(?=[\r\n\]])")
_SKIPPED = re.compile(rb"\A(?:\xef\xbb\xbf)?[\r\n]*")  # by the loader, though the server sent it
_LONGEST_HEADER = 8192


def record_pipe(
    chunks: Iterable[bytes], path: str | os.PathLike[str], overwrite: bool, is_live: bool = True
) -> None:
    """A live pipe's clock starts now."""
    pipe = _Pipe(is_live)
    with closing(Writer(path, overwrite)) as writer:
        writer.write(pipe.items(chunks), pipe.secrets)
    if not writer.responses:
        raise FileFormatError("nothing was recorded, since the input holds no response")


class _Pipe:
    def __init__(self, is_live: bool) -> None:
        self.secrets = RequestSecrets()
        self._began = time.monotonic() if is_live else None
        self._received = 0

    def items(self, chunks: Iterable[bytes]) -> Iterator[Item]:
        head = Head(sent_at=None if self._began is None else 0.0)
        inflated, waiting, form, section = 0, list[Item](), Form(), 0
        for item in read(self._watched(chunks), head, to_record=True, form=form):
            if isinstance(item, Chunks):
                if form.kind == "sse" and form.section != section:
                    section = form.section
                    item.pieces[0] = _SKIPPED.findall(form.opening)[0] + item.pieces[0]
                inflated += sum(map(len, item.pieces))
                check_inflation(self._received, inflated)
            # Empty input reads as one response with nothing in it, which is not worth writing.
            if item is head and head.status_code == 200:
                waiting.append(item)
            elif waiting and isinstance(item, End):
                waiting.clear()
            else:
                yield from (*waiting, item)
                waiting.clear()

    def _watched(self, chunks: Iterable[bytes]) -> Iterator[Chunk]:
        """`curl -v` shows the request's headers, whose credentials an error may echo."""
        line = b"\n"
        for data in chunks:
            self._received += len(data)
            seen = line + data
            for name, value in _CURL_HEADER.findall(seen):
                self.secrets.learn_headers([(name.decode(), value.decode("latin-1"))])
            line = seen[max(seen.rfind(b"\n"), 0) :][:_LONGEST_HEADER]
            yield Chunk(data, None if self._began is None else time.monotonic() - self._began)
