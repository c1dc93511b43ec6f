"""A file that answers the whole process's calls to the Messages API."""

import os
import threading
from pathlib import Path
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from ..._model.wire import JSONObject
from .._reading.loader import DEMO
from .._writing.writer import Writer
from . import intercepting
from .matching import Edit
from .player import Call, Played, Player
from .shelf import Miss, edited
from .striker import AnyFaults


class MissError(AssertionError):
    """A cassette had no response for a request."""


def cassette(
    path: str | os.PathLike[str],
    *,
    record: bool = False,
    match: bool = True,
    ignore: Edit | None = None,
    redact: Edit | None = None,
    speed: float = 0.0,
    faults: AnyFaults = None,
) -> "Cassette":
    """In `with`, the process's calls to the Messages API are answered from `path`.

    With `record`, what is missing is sent and added. Without it, a miss is an error for the
    client, and a `MissError` when the block ends. `redact` edits a copy of each request before it
    is written or compared. The other options are those of `ReplayTransport`.
    """
    path = Path(path).absolute()
    if record and path == DEMO:
        raise ValueError("the packaged demo cannot be recorded into")
    files = [path] if path.exists() and path.stat().st_size else []
    player = Player(files, speed=speed, faults=faults, match=match, ignore=ignore)
    return Cassette(path, player, record, redact)


class Cassette:
    """What `cassette` returns."""

    def __init__(self, path: Path, player: Player, record: bool, redact: Edit | None) -> None:
        self.path, self.redact = path, redact
        self.requests: list[JSONObject] = []
        """The bodies of the requests so far."""
        self.misses = player.misses
        """Why each request that had no response had none. A test that expects one clears it."""
        self._player, self._record = player, record
        self._writer: Writer | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        if self._record and self.path.exists():
            self._opened()  # a file that cannot be added to is refused before anything is sent
        intercepting.insert(self)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        intercepting.eject(self)
        with self._lock:
            if self._writer:
                self._writer.close()
                self._writer = None
        self.check(error)

    def check(self, error: BaseException | None = None) -> None:
        """Raise for the misses so far, or note them on an `error` that is on its way already."""
        __tracebackhide__ = True
        if not self.misses:
            return
        count, first = len(self.misses), self.misses[0]
        self.misses.clear()
        state = "missed" if self.path.exists() else "does not exist, and so missed"
        text = (
            f"{self.path} {state} {count} request(s): {first}\n"
            "To record what is missing, pass record=True, or --record-streams to pytest."
        )
        if error is None:
            raise MissError(text)
        error.add_note(text)

    def answer(self, call: Call) -> Played | Writer:
        """What to replay, or where to record the live response."""
        body = call.body or {}
        self.requests.append(body)
        try:
            played = self._player.play(replace(call, body=edited(body, self.redact)))
            if not isinstance(played, Miss):
                return played
            if self._record and call.body is not None:
                return self._opened()
            if self._record:  # its response would be written with no request, and answer any
                played = Miss("the request's body is not a JSON object, so it cannot be recorded")
        except Exception as error:  # a client would take it for a bad connection, and retry
            played = Miss(f"the cassette failed with {error!r}")
        return self._player.refuse(played)

    def _opened(self) -> Writer:
        with self._lock:
            self._writer = self._writer or Writer(self.path, append=True)
            return self._writer
