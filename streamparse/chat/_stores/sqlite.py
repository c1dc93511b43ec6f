"""Chats in an SQLite file, for one process. Who holds a chat is known only in memory."""

import asyncio
import os
import sqlite3
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from secrets import token_hex
from typing import Generic, TypeVar

from .store import (
    MEMORY_SECONDS,
    Ending,
    Key,
    Message,
    OnMessage,
    Snapshot,
    StoreError,
)

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS streamparse_chats (
    user TEXT, chat_id TEXT, revision TEXT, began_at REAL, summary BLOB,
    PRIMARY KEY (user, chat_id));
CREATE TABLE IF NOT EXISTS streamparse_turns (
    user TEXT, chat_id TEXT, position INTEGER, record BLOB,
    PRIMARY KEY (user, chat_id, position));
"""
_THE_CHAT = "WHERE user = ? AND chat_id = ?"


class _Expiring(Generic[T]):
    """Values that are forgotten `MEMORY_SECONDS` after they were last put."""

    def __init__(self) -> None:
        self._entries = OrderedDict[Hashable, tuple[float, T]]()

    def get(self, key: Hashable, default: T) -> T:
        entries = self._entries
        while entries and next(iter(entries.values()))[0] < time.monotonic():
            entries.popitem(last=False)
        return entries[key][1] if key in entries else default

    def put(self, key: Hashable, value: T) -> None:
        self._entries[key] = time.monotonic() + MEMORY_SECONDS, value
        self._entries.move_to_end(key)


class SQLiteStore:
    """One thread has the database, the holders and the marks, so each method is atomic."""

    def __init__(self, path: str) -> None:
        self._path = path if path == ":memory:" else os.path.realpath(path)
        self._holders: dict[Key, tuple[str, int]] = {}
        self._owed = _Expiring[bool]()
        self._marks = _Expiring[dict[Ending, str]]()
        self._connections = ExitStack()
        self._thread: ThreadPoolExecutor | None = None

    async def open(self, on_message: OnMessage) -> None:
        self._on_message = on_message
        if self._thread:  # for a new event loop, on which no earlier turn goes on
            await self._run(self._holders.clear)
            return
        self._thread = ThreadPoolExecutor(1, "streamparse-sqlite")
        try:
            await self._run(self._connect)
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._thread:
            await self._run(self._connections.close)
            self._thread.shutdown()
            self._thread = None

    def new_token(self) -> str:
        return token_hex(8)

    async def summaries(self, user: str) -> list[bytes]:
        query = "SELECT summary FROM streamparse_chats WHERE user = ? ORDER BY began_at DESC"
        return await self._run(lambda: [row[0] for row in self._db.execute(query, [user])])

    async def read(self, key: Key, last_only: bool = False) -> Snapshot:
        def read() -> Snapshot:
            order = "position DESC LIMIT 1" if last_only else "position"
            query = f"SELECT record FROM streamparse_turns {_THE_CHAT} ORDER BY {order}"
            records = [row[0] for row in self._db.execute(query, key)]
            holder, _ = self._holders.get(key, (None, 0))
            return Snapshot(records, self._revision(key), holder, self._marks.get(key, {}))

        return await self._run(read)

    async def begin(
        self, key: Key, token: str, revision: str, position: int, record: bytes, summary: bytes
    ) -> bool:
        def begin() -> bool:
            if key in self._holders or self._revision(key) != revision:
                return False
            with self._db as db:
                db.execute(
                    f"DELETE FROM streamparse_turns {_THE_CHAT} AND position > ?", [*key, position]
                )
                row = [*key, token, time.time(), summary]
                db.execute("REPLACE INTO streamparse_chats VALUES (?, ?, ?, ?, ?)", row)
                self._write(key, position, record)
            self._holders[key] = token, position
            return True

        return await self._run(begin)

    async def save(self, key: Key, token: str, record: bytes | None, release: bool) -> bool:
        def save() -> bool:
            holder, position = self._holders.get(key, (None, 0))
            if holder != token:
                return False
            if record is not None:
                with self._db:
                    self._write(key, position, record)
            if release:
                del self._holders[key]
            return True

        return await self._run(save)

    async def delete(self, key: Key) -> None:
        def delete() -> None:
            with self._db as db:
                db.execute(f"DELETE FROM streamparse_turns {_THE_CHAT}", key)
                db.execute(f"DELETE FROM streamparse_chats {_THE_CHAT}", key)
            self._holders.pop(key, None)

        await self._run(delete)

    async def mark(self, key: Key, ending: Ending) -> None:
        marks = self._marks
        await self._run(lambda: marks.put(key, marks.get(key, {}) | {ending: token_hex(8)}))

    async def set_owed(self, answer_id: str, is_owed: bool | None) -> bool:
        was_owed = self._owed.get(answer_id, False)
        if is_owed is not None and (is_owed or was_owed):
            self._owed.put(answer_id, is_owed)
        return was_owed

    async def tell(self, key: Key, token: str, message: Message) -> None:
        self._on_message(key, token, message)

    async def publish(self, token: str, data: bytes, is_last: bool) -> None:
        """There is no other process to hear it."""

    async def follow(self, key: Key, token: str) -> AsyncIterator[list[bytes]]:
        """A turn that this process does not have has just ended."""
        yield []

    def _connect(self) -> None:
        if self._path != ":memory:":
            self._keep_other_processes_out()
            os.close(os.open(self._path, os.O_CREAT, 0o600))  # chats are private
        self._db = self._connections.enter_context(closing(sqlite3.connect(self._path)))
        self._db.executescript(_SCHEMA)

    def _keep_other_processes_out(self) -> None:
        """The lock is on a file of its own, so that a backup can still read the chats."""
        lock = sqlite3.connect(f"{self._path}-lock", timeout=1)
        self._connections.callback(lock.close)
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StoreError(
                f"another Chat is using {self._path}. SQLite serves one process: "
                'for several workers use Redis, as in store="redis://localhost"'
            ) from None

    def _revision(self, key: Key) -> str:
        row = self._db.execute(
            f"SELECT revision FROM streamparse_chats {_THE_CHAT}", key
        ).fetchone()
        return "".join([*(row or ()), *self._marks.get(key, {}).values()])

    def _write(self, key: Key, position: int, record: bytes) -> None:
        row = [*key, position, record]
        self._db.execute("REPLACE INTO streamparse_turns VALUES (?, ?, ?, ?)", row)
        self._db.execute(
            f"UPDATE streamparse_chats SET revision = ? {_THE_CHAT}", [token_hex(8), *key]
        )

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"SQLite failed on {self._path}: {error}") from error
