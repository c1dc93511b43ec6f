"""Writing a recording, line by line."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

import msgspec

from .._format import FORMAT, PROMPT, VERSION, Line, Request
from .._items import Chunks, ClientResult, End, FileFormatError, Head, Item, Prompt, Remark
from .._secrets import RequestSecrets
from .imports import without_secrets
from .locking import locked

_TAIL = 256


class _Thread(threading.local):
    put_off: list[Callable[[], None]] | None = None
    """Not None while this thread writes. The garbage collector may end a response meanwhile."""


_thread = _Thread()


class Writer:
    """Writes each line with one unbuffered write, so that a killed process loses nothing.

    Writers may share a file, across processes too. Each locks it for a line, and first reads what
    the others have added, so that there is one header and no id is given twice.
    """

    def __init__(
        self, path: str | os.PathLike[str], overwrite: bool = False, *, append: bool = False
    ) -> None:
        """With `append`, a recording is added to, or made along with its folders."""
        if append:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        self._path, self._real_path, self._pid = path, os.path.realpath(path), os.getpid()
        self._is_regular = os.path.isfile(path) or not os.path.exists(path)
        try:
            self._file = self._open(path, 0 if append or overwrite else os.O_EXCL)
        except FileExistsError:
            raise FileExistsError(f"{path} exists, and overwriting was not asked for") from None
        self.responses = 0
        """How many this writer has begun."""
        self.before_closing: set[Callable[[], None]] = set()
        """For those who hold back something that belongs in the file."""
        self._lock = threading.RLock()
        self._last_id, self._last_time = 0, 0.0
        self._size, self._tail = 0, b""
        """How much of the file is known, and how that part ends."""
        self._unended: set[int] = set()
        self._has_opened = False
        try:
            with self._turn(empties=overwrite and not append):
                self._began = time.monotonic() - self._last_time
            self._has_opened = True
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        """The time on the file's clock."""
        return time.monotonic() - self._began

    def begin(self, head: Head) -> int:
        request = None
        if head.request or head.url or head.sent_at is not None:
            request = Request(_rounded(head.sent_at), head.url, head.request_headers, head.request)
        at, status = _rounded(head.headers_at), head.status_code
        line = Line(
            t=at, status=status, headers=head.headers, custom_id=head.custom_id, request=request
        )
        with self._turn():
            line.id = id = self._last_id = self._last_id + 1
            self.responses += 1
            self._unended.add(id)
            self._append(_encoded(line))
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
        last_words, self.before_closing = self.before_closing, set()
        for write in list(last_words):
            write()
        with self._lock:
            self._file.close()

    def _open(self, path: str | os.PathLike[str], flags: int = 0) -> FileIO:
        mode = "a+" if self._is_regular else "a"
        return FileIO(path, mode, opener=lambda p, f: os.open(p, f | flags, 0o600))

    def _put(self, line: Line) -> None:
        if _thread.put_off is not None:
            _thread.put_off.append(lambda: self._put(line))
            return
        data = _encoded(line)
        with self._turn():
            if line.id is None or line.id in self._unended:
                self._append(data)
                if line.id and line.end:
                    self._unended.remove(line.id)

    @contextmanager
    def _turn(self, empties: bool = False) -> Iterator[None]:
        """In the block, the file has its header, ends in a whole line, and is this writer's."""
        put_off = _thread.put_off = list[Callable[[], None]]()
        try:
            with self._lock, self._caught_up(empties):
                if not self._size:
                    self._append(_encoded(Line(format=FORMAT, version=VERSION)))
                yield
        finally:
            _thread.put_off = None
            for put in put_off:
                put()

    @contextmanager
    def _caught_up(self, empties: bool) -> Iterator[None]:
        if self._file.closed or not self._is_regular:
            yield
            return
        if self._pid != os.getpid():  # a forked process would share its parent's lock
            self._file.close()
            self._file, self._pid = self._open(self._real_path), os.getpid()
        with locked(self._file.fileno()):
            if empties:
                self._file.truncate(0)
            self._file.seek(self._size - len(self._tail))
            found = self._file.read(len(self._tail) + 1)
            if not found.startswith(self._tail):  # overwritten, heads and all
                self._size, self._tail = 0, b""
                self._unended.clear()
            if not self._size or found != self._tail:
                self._read_on()
            yield

    def _read_on(self) -> None:
        """Learn the ids and times in the lines that this writer has not seen."""
        self._file.seek(self._size)
        with open(self._file.fileno(), "rb", closefd=False) as file:
            for text in file:
                line = _decoded(text)
                is_header = line is not None and (line.format, line.version) == (FORMAT, VERSION)
                if not (self._size or is_header):
                    if self._has_opened:  # which stops the recording, and not the live response
                        raise OSError(f"{self._path} was overwritten, and is no recording now")
                    raise FileFormatError(
                        f"{self._path} cannot be added to, since it is no streamparse recording of "
                        f"version {VERSION}: convert it with "
                        f"`streamparse record NEW < {self._path}`"
                    )
                if line is not None:
                    self._last_id = max(self._last_id, line.id or 0)
                    self._last_time = max(self._last_time, line.t or 0)
                elif not text.endswith(b"\n"):  # a recorder was killed in mid-line
                    self._file.truncate(self._size)
                    break
                self._advance(text)
        if self._size and not self._tail.endswith(b"\n"):
            self._append(b"\n")

    def _append(self, data: bytes) -> None:
        rest = data
        while rest and not self._file.closed:
            rest = rest[self._file.write(rest) :]
        self._advance(data)

    def _advance(self, data: bytes) -> None:
        self._size += len(data)
        self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]


def _encoded(line: Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def _decoded(text: bytes) -> Line | None:
    try:
        return msgspec.json.decode(text, type=Line)
    except (ValueError, RecursionError):
        return None


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
