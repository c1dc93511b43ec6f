"""A turn's log, carried through the store to viewers on other workers."""

import asyncio
import logging

import msgspec
from msgspec import Struct

from .._model.wire import JSONObject
from ..ui._chunks import typed
from ._log import Cursor, Log
from ._records import BROKEN_OFF, Record, records_in
from ._replaying import breaking_off
from ._stores.store import Key, Store, StoreError

_log = logging.getLogger("streamparse")


class _Batch(Struct):
    chunks: list[JSONObject] | None
    """None says that the turn had ended before anyone asked, so the store has all of it."""
    is_last: bool


async def publish(store: Store, token: str, log: Log | None) -> None:
    """It is one more viewer, so a slow store gets larger deltas and delays no one else."""
    if log is None:
        await store.publish(token, msgspec.json.encode(_Batch(None, True)), is_last=True)
        return
    cursor, has_news, is_last = Cursor(log), asyncio.Event(), False
    log.listeners.append(has_news.set)
    while not is_last:
        has_news.clear()
        chunks, is_last = cursor.read(), log.is_closed
        if chunks or is_last:
            batch = _Batch(msgspec.to_builtins(chunks), is_last)
            await store.publish(token, msgspec.json.encode(batch), is_last)
        else:
            await has_news.wait()


async def mirror(store: Store, key: Key, token: str, record: Record, log: Log) -> None:
    """Fill `log` with the run that `record` is in, and close it however that ends."""
    try:
        await store.tell(key, token, "publish")
        if await _follow(store, key, token, log):
            return
        if not log.entries:
            run = len(record.runs) - 1
            for stored in records_in(await store.read(key)):
                if stored.answer_id == record.answer_id:
                    log.close(stored.chunks(slice(run, run + 1)))
                    return
    except StoreError as error:
        _log.error("%s", error)
    log.close(breaking_off(log.earlier + log.merged(), BROKEN_OFF))


async def _follow(store: Store, key: Key, token: str, log: Log) -> bool:
    async for entries in store.follow(key, token):
        for batch in (msgspec.json.decode(entry, type=_Batch) for entry in entries):
            if batch.chunks is None and not log.entries:
                return False
            log.add(map(typed, batch.chunks or ()))
            if batch.is_last and batch.chunks is not None:
                log.close()
                return True
    return False
