"""Record Claude streams with their exact bytes and timing, read anyone's files, and replay them."""

from ._items import Chunk, FileFormatError, Response
from ._reading.loader import DEMO, load
from ._reading.reader import events
from ._reading.stats import CallTime, Stats, stats
from ._replaying.aimed import Fault, sweep
from ._replaying.cassette import Cassette, MissError, cassette
from ._replaying.faults import Faults
from ._replaying.replay import ReplayTransport, areplay, replay
from ._writing.recorder import Recorder, record

__all__ = [
    "DEMO",
    "CallTime",
    "Cassette",
    "Chunk",
    "Fault",
    "Faults",
    "FileFormatError",
    "MissError",
    "Recorder",
    "ReplayTransport",
    "Response",
    "Stats",
    "areplay",
    "cassette",
    "events",
    "load",
    "record",
    "replay",
    "stats",
    "sweep",
]
