"""What a chat needs from a store."""

from collections.abc import AsyncIterator, Callable
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct


class StoreError(Exception):
    """The chats' store cannot be reached, is in use, or holds what this release cannot read.

    `Chat.lifespan` raises it at start-up. In a request it is logged, and the browser gets a 503.
    """


class Key(NamedTuple):
    user: str
    chat_id: str


Ending = Literal["stop", "delete"]


class Snapshot(Struct):
    records: list[bytes]
    revision: str
    """It is another after every change."""
    holder: str | None
    """The token of the turn that is running, if its worker is alive."""
    marks: dict[Ending, str]
    """A random word for the latest Stop, and for the latest deletion, if they were recent."""


Message = Literal["stop", "publish"]
OnMessage = Callable[[Key, str, Message], None]

MEMORY_SECONDS = 600
"""How long a mark lasts, and how long an answer is owed."""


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

    async def mark(self, key: Key, ending: Ending) -> None:
        """Renew one of the chat's `marks`. That changes its revision, even if it is empty."""

    async def set_owed(self, answer_id: str, is_owed: bool | None) -> bool:
        """Note whether a page is yet to get this answer, unless None. Returns whether one was."""

    async def tell(self, key: Key, token: str, message: Message) -> None:
        """Call `on_message` in the worker that made `token`."""

    async def publish(self, token: str, data: bytes, is_last: bool) -> None: ...

    def follow(self, key: Key, token: str) -> AsyncIterator[list[bytes]]:
        """All that is published for `token`, in batches. It ends soon after the turn has."""
