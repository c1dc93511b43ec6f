"""What a chat needs from a store."""

from collections.abc import AsyncIterator, Callable
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct


class StoreError(Exception):
    """The chats' store cannot be reached, is in use, or holds what this release cannot read."""


class Key(NamedTuple):
    user: str
    chat_id: str


class Snapshot(Struct):
    records: list[bytes]
    revision: str
    """It is another after every change."""
    holder: str | None
    """The token of the turn that is running, if its worker is alive."""


Message = Literal["stop", "publish"]
OnMessage = Callable[[Key, str, Message], None]


class Store(Protocol):
    """Every method may raise `StoreError`."""

    async def open(self, on_message: OnMessage) -> None: ...

    async def close(self) -> None: ...

    def new_token(self) -> str: ...

    async def summaries(self, user: str) -> list[bytes]:
        """Of the user's chats, the one whose last turn began latest first."""

    async def read(self, key: Key, last_only: bool = False) -> Snapshot: ...

    async def begin(
        self, key: Key, token: str, revision: str, position: int, record: bytes, summary: bytes
    ) -> bool:
        """Hold the chat, and make `record` its last, at `position`. All or nothing: it fails if
        the chat is held, or has changed since `revision`."""

    async def save(self, key: Key, token: str, record: bytes | None, release: bool) -> bool:
        """Replace the last record, if one is given. It fails unless `token` holds the chat."""

    async def delete(self, key: Key) -> None: ...

    async def count_reloads(self, key: Key, change: Literal[1, -1, 0]) -> bool:
        """Add one, take one, or with 0 forget them. Returns whether there was any before."""

    async def tell(self, key: Key, token: str, message: Message) -> None:
        """Call `on_message` in the worker that made `token`."""

    async def publish(self, token: str, data: bytes, is_last: bool) -> None: ...

    def follow(self, key: Key, token: str) -> AsyncIterator[list[bytes]]:
        """All that is published for `token`, in batches. It ends soon after the turn has."""


RELOAD_SECONDS = 30
"""How long a reload is counted."""
