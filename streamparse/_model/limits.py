"""How much a parser accepts before it refuses a stream."""

from msgspec import Struct

MIB = 1024 * 1024

# Deeper values would overflow the stack later, in whoever copies, encodes or pickles them.
MAX_DEPTH = 256


class Limits(Struct, frozen=True, kw_only=True):
    """How much a parser accepts. Past any of these, the response fails with a `LimitError`.

    They bound the memory that a broken or hostile server can make you use. Sizes count the bytes
    after decompression.

    Example::

        parser = Parser(limits=Limits(event_bytes=2**20))
    """

    event_bytes: int = 64 * MIB
    """The size of one event, 64 MiB by default. A fetched PDF arrives as one, in base64."""
    message_bytes: int = 256 * MIB
    """The size of all of a message's events as sent. The default is 256 MiB, or about two million
    deltas."""
    blocks: int = 100_000
    """The content blocks in one message, 100,000 by default."""
    open_calls: int = 100_000
    """The calls that wait for a result, over all responses, 100,000 by default."""
