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
    """A cassette had no response for a request. The text shows how it differs from the nearest.

    It is raised when the block ends, since the application may have swallowed the client's error.
    """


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
    """Answer the process's calls to Claude from a file, inside a `with` block.

    It reaches every thread and task, at any base URL, and clients that were made earlier. Where
    cassettes are nested, the inner one answers. In pytest, use the fixture `claude_cassette`.

    Args:
        path: A file in any format that `load` reads. Only a recording can be added to.
        record: Whether a request that the file lacks is sent, and its response added. The file
            and its folders are made when needed.
        redact: A function that edits a copy of each request, or returns another, before it is
            written or compared. Give it when replaying too.
        match: With False, the responses answer whatever is asked, in order.
        ignore: A function that takes what varies, such as a date, out of the comparison. It gets
            a copy of each request, recorded or live, and edits it or returns another.
        speed: 0 is at once, 1 is the recorded pace, and 2 is twice as fast.
        faults: A `Fault`, a `Faults`, or a list of them, for the replayed responses.

    Raises:
        MissError: When the block ends, if a request had no response.
        FileFormatError: The file cannot be read, or cannot be added to.

    Example::

        with recording.cassette("plan.jsonl", record=True):
            reply = client.messages.create(**request)
    """
    path = Path(path).absolute()
    if record and path == DEMO:
        raise ValueError("the packaged demo cannot be recorded into")
    files = [path] if path.exists() and path.stat().st_size else []
    player = Player(files, speed=speed, faults=faults, match=match, ignore=ignore)
    return Cassette(path, _Deck(path, player, record, redact))


class Cassette:
    """What `cassette` and the fixture `claude_cassette` give: a view of the calls so far."""

    def __init__(self, path: Path, deck: "_Deck") -> None:
        self.path = path
        """The file that answers, as an absolute path."""
        self.requests = deck.requests
        """The JSON of each request so far, as a dict, for a test to assert on."""
        self.misses = deck.player.misses
        """Why each request that had no response had none. A test that expects one clears it."""
        self._deck = deck

    def __enter__(self) -> Self:
        self._deck.insert()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        self._deck.eject()
        self.check(error)

    def check(self, error: BaseException | None = None) -> None:
        """Raise `MissError` now if there were misses, and clear them. The block's end calls this.

        Args:
            error: An exception that is on its way already. It gets a note, and nothing is raised.
        """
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


class _Deck:
    """A cassette as the HTTP libraries see it."""

    def __init__(self, path: Path, player: Player, record: bool, redact: Edit | None) -> None:
        self.player, self.redact = player, redact
        self.requests: list[JSONObject] = []
        self._path, self._record = path, record
        self._writer: Writer | None = None
        self._lock = threading.Lock()

    def insert(self) -> None:
        if self._record and self._path.exists():
            self._opened()  # a file that cannot be added to is refused before anything is sent
        intercepting.insert(self)

    def eject(self) -> None:
        intercepting.eject(self)
        with self._lock:
            if self._writer:
                self._writer.close()
                self._writer = None

    def answer(self, call: Call) -> Played | Writer:
        """What to replay, or where to record the live response."""
        body = call.body or {}
        self.requests.append(body)
        try:
            played = self.player.play(replace(call, body=edited(body, self.redact)))
            if not isinstance(played, Miss):
                return played
            if self._record and call.body is not None:
                return self._opened()
            if self._record:  # its response would be written with no request, and answer any
                played = Miss("the request's body is not a JSON object, so it cannot be recorded")
        except Exception as error:  # a client would take it for a bad connection, and retry
            played = Miss(f"the cassette failed with {error!r}")
        return self.player.refuse(played)

    def _opened(self) -> Writer:
        with self._lock:
            self._writer = self._writer or Writer(self._path, append=True)
            return self._writer
