"""Chats in Redis, for any number of workers.

Under the prefix `streamparse:`, a chat is a hash `chat:…` and a list `turns:…`, and `chats:…` sorts
a user's chats. The rest expires. A worker renews `worker:…` every second, and a chat is held only
while its holder's worker has that key. Each worker reads its own stream `inbox:…`, and a turn
writes to the stream `live:…` once a viewer on another worker has asked for it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from secrets import token_hex
from typing import Any

import msgspec

from ..._transport.extras import require
from .store import (
    MEMORY_SECONDS,
    Ending,
    Key,
    Message,
    OnMessage,
    Snapshot,
    StoreError,
)

_log = logging.getLogger("streamparse")

_BEAT_MS = 1000
_DEAD_AFTER_MS = 5000
_LIVE_SECONDS = 3600
_AFTER_THE_END_SECONDS = 60
_TIMEOUT_SECONDS = 5

# In every script, KEYS are the chat's hash, its list of turns, its user's chats and its marks.
_HOLDER = """
local holder = redis.call('HGET', KEYS[1], 'holder')
if holder and redis.call('EXISTS', 'streamparse:worker:' .. holder:match('^[^.]*')) == 0 then
    holder = false
end
local stop, delete = unpack(redis.call('HMGET', KEYS[4], 'stop', 'delete'))
local revision = (redis.call('HGET', KEYS[1], 'revision') or '') .. (stop or '') .. (delete or '')
"""
_READ = (
    _HOLDER + "return {redis.call('LRANGE', KEYS[2], ARGV[1], -1), revision, holder, stop, delete}"
)
_BEGIN = (
    _HOLDER
    + """
local token, expected, position, record, summary, now = unpack(ARGV)
if holder or revision ~= expected then return 0 end
redis.call('SET', 'streamparse:worker:' .. token:match('^[^.]*'), 1, 'PX', ARGV[7])
if position == '0' then redis.call('DEL', KEYS[2])
else redis.call('LTRIM', KEYS[2], 0, position - 1) end
redis.call('RPUSH', KEYS[2], record)
redis.call('HSET', KEYS[1], 'holder', token, 'revision', token, 'summary', summary)
redis.call('ZADD', KEYS[3], now, KEYS[1])
return 1
"""
)
_SAVE = """
local token, record, release, revision = unpack(ARGV)
if redis.call('HGET', KEYS[1], 'holder') ~= token then return 0 end
if record ~= '' then redis.call('LSET', KEYS[2], -1, record) end
if release == '1' then redis.call('HDEL', KEYS[1], 'holder') end
redis.call('HSET', KEYS[1], 'revision', revision)
return 1
"""
_DELETE = "redis.call('DEL', KEYS[1], KEYS[2]) redis.call('ZREM', KEYS[3], KEYS[1])"
_MARK = "redis.call('HSET', KEYS[4], ARGV[1], ARGV[2]) redis.call('EXPIRE', KEYS[4], ARGV[3])"


class RedisStore:
    def __init__(self, url: str) -> None:
        self._library = require("redis.asyncio", "redis", "a redis:// store")
        self._url = url

    async def open(self, on_message: OnMessage) -> None:
        """It does not fail while Redis is down: each request does, until it is back."""
        self._worker = token_hex(8)
        self._redis = self._library.from_url(
            self._url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            max_connections=2**16,  # each viewer of another worker's turn has one
        )
        self._listener = asyncio.create_task(self._listen(on_message))

    async def close(self) -> None:
        while not self._listener.done():  # redis-py can swallow a cancellation
            self._listener.cancel()
            await asyncio.wait([self._listener], timeout=0.1)
        with suppress(StoreError), self._reaching():
            await self._redis.delete(_name("worker", self._worker), _name("inbox", self._worker))
        await self._redis.aclose()

    def new_token(self) -> str:
        return f"{self._worker}.{token_hex(8)}"

    async def summaries(self, user: str) -> list[bytes]:
        with self._reaching():
            pipeline = self._redis.pipeline(transaction=False)
            for chat in await self._redis.zrevrange(_hashed("chats", user), 0, -1):
                pipeline.hget(chat, "summary")
            return list(filter(None, await pipeline.execute()))

    async def read(self, key: Key, last_only: bool = False) -> Snapshot:
        first = -1 if last_only else 0
        records, *words = await self._script(_READ, key, first)
        revision, holder, stop, delete = (word.decode() if word else "" for word in words)
        marks: dict[Ending, str] = {"stop": stop, "delete": delete}
        return Snapshot(records, revision, holder or None, {k: v for k, v in marks.items() if v})

    async def begin(
        self, key: Key, token: str, revision: str, position: int, record: bytes, summary: bytes
    ) -> bool:
        arguments = token, revision, position, record, summary, time.time(), _DEAD_AFTER_MS
        return bool(await self._script(_BEGIN, key, *arguments))

    async def save(self, key: Key, token: str, record: bytes | None, release: bool) -> bool:
        return bool(await self._script(_SAVE, key, token, record or b"", +release, token_hex(8)))

    async def delete(self, key: Key) -> None:
        await self._script(_DELETE, key)

    async def mark(self, key: Key, ending: Ending) -> None:
        await self._script(_MARK, key, ending, token_hex(8), MEMORY_SECONDS)

    async def set_owed(self, answer_id: str, is_owed: bool | None) -> bool:
        name = _name("owed", answer_id)
        with self._reaching():
            if is_owed:
                return bool(await self._redis.set(name, 1, ex=MEMORY_SECONDS, get=True))
            return bool(await (self._redis.exists if is_owed is None else self._redis.delete)(name))

    async def tell(self, key: Key, token: str, message: Message) -> None:
        inbox = _name("inbox", token.partition(".")[0])
        await self._append(
            inbox, msgspec.json.encode([key, token, message]), _AFTER_THE_END_SECONDS
        )

    async def publish(self, token: str, data: bytes, is_last: bool) -> None:
        seconds = _AFTER_THE_END_SECONDS if is_last else _LIVE_SECONDS
        await self._append(_name("live", token), data, seconds)

    async def follow(self, key: Key, token: str) -> AsyncIterator[list[bytes]]:
        after, has_ended = b"0", False
        while True:
            after, batch = await self._take(_name("live", token), after)
            if batch:
                yield batch
            elif has_ended:  # its last words come just after it lets go, so they were waited for
                return
            else:
                has_ended = (await self.read(key, last_only=True)).holder != token

    async def _listen(self, on_message: OnMessage) -> None:
        inbox, after, was_down = _name("inbox", self._worker), b"0", False
        while True:
            try:
                with self._reaching():
                    await self._redis.set(_name("worker", self._worker), 1, px=_DEAD_AFTER_MS)
                    after, batch = await self._take(inbox, after)
                    for data in batch:
                        on_message(*msgspec.json.decode(data, type=tuple[Key, str, Message]))
                    if batch:
                        await self._redis.xtrim(inbox, minid=after, approximate=False)
                was_down = False
            except StoreError as error:
                if not was_down:
                    _log.error("%s", error)
                was_down = True
                await asyncio.sleep(_BEAT_MS / 1000)

    async def _append(self, stream: str, data: bytes, seconds: int) -> None:
        with self._reaching():
            pipeline = self._redis.pipeline(transaction=False)
            await pipeline.xadd(stream, {"data": data}).expire(stream, seconds).execute()

    async def _take(self, stream: str, after: bytes) -> tuple[bytes, list[bytes]]:
        """The stream's entries after an id, and the last of their ids. It waits for one beat."""
        with self._reaching():
            found = await self._redis.xread({stream: after}, block=_BEAT_MS)
        entries = found[0][1] if found else []
        return entries[-1][0] if entries else after, [fields[b"data"] for _, fields in entries]

    async def _script(self, script: str, key: Key, *arguments: Any) -> Any:
        chat, turns, marks = (_hashed(kind, key) for kind in ("chat", "turns", "marks"))
        keys = chat, turns, _hashed("chats", key.user), marks
        with self._reaching():
            return await self._redis.eval(script, len(keys), *keys, *arguments)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (self._library.RedisError, OSError) as error:
            raise StoreError(f"Redis failed: {type(error).__name__}: {error}") from error


def _name(kind: str, id: str) -> str:
    return f"streamparse:{kind}:{id}"


def _hashed(kind: str, owner: str | Key) -> str:
    """No choice of ids can then give two chats one name."""
    return _name(kind, sha256(msgspec.json.encode(owner)).hexdigest())
