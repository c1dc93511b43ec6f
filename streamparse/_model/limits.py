"""How much a parser accepts before it refuses a stream."""

from msgspec import Struct

MIB = 1024 * 1024

# Deeper values would overflow the stack later, in whoever copies, encodes or pickles them.
MAX_DEPTH = 256


class Limits(Struct, frozen=True, kw_only=True):
    """Past any of these, a stream fails with a `LimitError`."""

    event_bytes: int = 64 * MIB
    """One SSE event. A fetched PDF arrives as one, in base64."""
    message_bytes: int = 256 * MIB
    """All the events of one message, framing included: about two million deltas."""
    blocks: int = 100_000
    """Content blocks in one message."""
    open_calls: int = 100_000
    """Calls that wait for a result, over all responses."""
