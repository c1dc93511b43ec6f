"""A turn's log, carried through the store to viewers on other workers."""

import asyncio
import logging
from itertools import count

import msgspec
from msgspec import Struct

from .._model.wire import JSONObject
from ..ui._chunks import typed
from ._log import Cursor, Log
from ._records import BROKEN_OFF, Record, records_in
from ._stores.store import Key, Store, StoreError

_log = logging.getLogger("streamparse")

_SECONDS_BETWEEN_WRITES = 0.25


class _Batch(Struct):
    chunks: list[JSONObject] | None
    """None says that the turn had ended before anyone asked, so the store has all of it."""
    is_last: bool
    number: int = 0
    """A write that seemed to fail may have been made, and a store that restarts may lose some."""


async def publish(store: Store, token: str, log: Log | None) -> None:
    """It is one more viewer, so a slow store gets larger deltas and delays no one else."""
    if log is None:
        await store.publish(token, msgspec.json.encode(_Batch(None, True)), is_last=True)
        return
    cursor, has_news, is_last, numbers = Cursor(log), asyncio.Event(), False, count()
    log.listeners.append(has_news.set)
    while not is_last:
        has_news.clear()
        chunks, is_last = cursor.read(), log.is_closed
        if chunks or is_last:
            await _write(
                store, token, _Batch(msgspec.to_builtins(chunks), is_last, next(numbers)), log
            )
        else:
            await has_news.wait()


async def _write(store: Store, token: str, batch: _Batch, log: Log) -> None:
    """A turn may outlast the store's absence, and its viewers then come back."""
    while True:
        try:
            return await store.publish(token, msgspec.json.encode(batch), batch.is_last)
        except StoreError:
            if log.is_closed:
                raise
            await asyncio.sleep(_SECONDS_BETWEEN_WRITES)


async def mirror(store: Store, key: Key, token: str, record: Record, log: Log) -> None:
    """Fill `log` with the run that `record` is in, and close it however that ends."""
    try:
        await store.tell(key, token, "publish")
        if await _follow(store, key, token, log):
            return
        if not log.entries:
            run = len(record.runs) - 1
            for stored in records_in(snapshot := await store.read(key)):
                if stored.answer_id == record.answer_id and snapshot.holder != token:
                    log.close(stored.chunks(slice(run, run + 1)))
                    return
    except StoreError as error:
        _log.error("%s", error)
    log.break_off(BROKEN_OFF)


async def _follow(store: Store, key: Key, token: str, log: Log) -> bool:
    expected = 0
    async for entries in store.follow(key, token):
        for batch in (msgspec.json.decode(entry, type=_Batch) for entry in entries):
            if batch.number > expected or (batch.chunks is None and not expected):
                return False
            if batch.number < expected:
                continue
            expected += 1
            log.add(map(typed, batch.chunks or ()))
            if batch.is_last:
                log.close()
                return True
    return False
