"""Writing a recording, line by line."""

import os
import threading
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import msgspec

from .._format import FORMAT, PROMPT, VERSION, Line, Request
from .._items import Chunks, ClientResult, End, FileFormatError, Head, Item, Prompt, Remark
from .._secrets import RequestSecrets
from .imports import without_secrets


class Writer:
    """Writes each line with one unbuffered write, so that a killed process loses nothing."""

    def __init__(
        self, path: str | os.PathLike[str], overwrite: bool = False, *, append: bool = False
    ) -> None:
        """With `append`, a recording is added to, or made along with its folders."""
        if append:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        mode = "a+b" if append else "wb" if overwrite else "xb"
        try:
            self._file = open(  # noqa: SIM115 (it lives as long as the writer)
                path, mode, 0, opener=lambda p, f: os.open(p, f, 0o600)
            )
        except FileExistsError:
            raise FileExistsError(f"{path} exists, and overwriting was not asked for") from None
        self.responses = 0
        """How many this writer has begun."""
        self._lock = threading.Lock()
        self._ids = count(1)
        self._began = time.monotonic()
        try:
            if not (append and self._resume(path)):
                self._put(Line(format=FORMAT, version=VERSION))
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        """The time on the file's clock."""
        return time.monotonic() - self._began

    def begin(self, head: Head) -> int:
        id, request = next(self._ids), None
        self.responses += 1
        if head.request or head.url or head.sent_at is not None:
            request = Request(_rounded(head.sent_at), head.url, head.request_headers, head.request)
        at, status = _rounded(head.headers_at), head.status_code
        self._put(
            Line(
                id=id,
                t=at,
                status=status,
                headers=head.headers,
                custom_id=head.custom_id,
                request=request,
            )
        )
        return id

    def chunk(self, id: int, data: bytes, at: float | None) -> None:
        try:
            self._put(Line(id=id, t=_rounded(at), text=data.decode()))
        except UnicodeDecodeError:
            self._put(Line(id=id, t=_rounded(at), base64=data))

    def end(self, id: int, end: End) -> None:
        self._put(Line(id=id, t=_rounded(end.at), end=end.ending))

    def write(self, items: Iterable[Item], secrets: RequestSecrets | None = None) -> None:
        """Write what was read from another file, which may hold secrets anywhere."""
        id = 0
        for item in without_secrets(items, secrets or RequestSecrets()):
            match item:
                case Head():
                    id = self.begin(item)
                case Chunks():
                    for chunk in item.each():
                        self.chunk(id, *chunk)
                case End():
                    self.end(id, item)
                case ClientResult():
                    self._put(Line(t=_rounded(item.at), result=item.block))
                case Prompt():
                    self._put(Line(t=_rounded(item.at), notice=PROMPT, detail=item.text))
                case Remark():
                    self._put(Line(notice=item.code, detail=item.detail))

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _resume(self, path: str | os.PathLike[str]) -> bool:
        """Go on from the file's last id and time. False if it is empty."""
        last_id, last_time, size, text = 0, 0.0, 0, b""
        with open(path, "rb") as file:
            for text in file:
                line = _decoded(text)
                if not size and (line is None or (line.format, line.version) != (FORMAT, VERSION)):
                    raise FileFormatError(
                        f"{path} cannot be added to, since it is no streamparse recording of "
                        f"version {VERSION}: convert it with `streamparse record NEW < {path}`"
                    )
                if line is not None:
                    last_id, last_time = max(last_id, line.id or 0), max(last_time, line.t or 0)
                elif not text.endswith(b"\n"):  # a recorder was killed in mid-line
                    self._file.truncate(size)
                    text = b"\n"
                size += len(text)
        if size and not text.endswith(b"\n"):
            self._file.write(b"\n")
        self._ids = count(last_id + 1)
        self._began -= last_time
        return size > 0

    def _put(self, line: Line) -> None:
        data = msgspec.json.encode(line) + b"\n"
        with self._lock:
            while data and not self._file.closed:
                data = data[self._file.write(data) :]


def _decoded(text: bytes) -> Line | None:
    try:
        return msgspec.json.decode(text, type=Line)
    except (ValueError, RecursionError):
        return None


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
