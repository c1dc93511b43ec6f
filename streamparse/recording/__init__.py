"""Record Claude streams with their exact bytes and timing, read anyone's files, and replay them."""

from ._faults import Faults
from ._items import Chunk, FileFormatError, Response
from ._loader import DEMO, load
from ._reader import events
from ._recorder import Recorder, record
from ._replay import ReplayTransport, areplay, replay
from ._stats import CallTime, Stats, stats

__all__ = [
    "DEMO",
    "CallTime",
    "Chunk",
    "Faults",
    "FileFormatError",
    "Recorder",
    "ReplayTransport",
    "Response",
    "Stats",
    "areplay",
    "events",
    "load",
    "record",
    "replay",
    "stats",
]
