"""What the loader smooths over, for a reader that judges the bytes themselves."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from .._items import Chunk, Head

_OPENING_SIZE = 4096


class Form(Struct):
    """How the file held the item that the loader gave last."""

    kind: Literal["sse", "bedrock", "json", "batch", "log", "exchanges"] = "sse"
    """`exchanges` are from a recording or an archive, whose heads and bodies are as they came."""
    section: int = 0
    """It changes with each HTTP head in the file. The loader may find many responses in one."""
    headers: dict[str, str] | None = None
    """Those above the section, if it has any."""
    opening: bytes = b""
    """How the section begins, with any BOM and white space."""

    def watch(self, chunks: Iterable[Chunk], head: Head | None = None) -> Iterator[Chunk]:
        """The same chunks, which begin a section, under `head` if it has one."""
        section = self.section = self.section + 1
        self.headers, self.opening = head.headers.copy() if head else None, b""
        for chunk in chunks:
            if section == self.section:  # the whole file's chunks pass here too
                self.opening += chunk.data[: _OPENING_SIZE - len(self.opening)]
            yield chunk
