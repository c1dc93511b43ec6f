"""What the loader smooths over, for a reader that judges the bytes themselves."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from .._items import Chunk, Head
from .peek import Peekable


class Form(Struct):
    """How the file held the item that the loader gave last."""

    kind: Literal["sse", "bedrock", "json", "batch", "log", "exchanges"] = "sse"
    """`exchanges` are from a recording or an archive, whose heads and bodies are as they came."""
    section: int = 0
    """It changes with each HTTP head in the file. The loader may find many responses in one."""
    headers: dict[str, str] | None = None
    """Those above the section, if it has any."""
    has_bom: bool = False

    def begin(self, chunks: Iterable[Chunk], head: Head | None = None) -> Peekable:
        """A section begins, under `head` if it has one."""
        stream = Peekable(chunks)
        self.section += 1
        self.headers = head.headers.copy() if head else None
        self.has_bom = stream.start(len(BOM_UTF8)) == BOM_UTF8
        return stream
