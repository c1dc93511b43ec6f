"""A running turn's owner: a task that drives `arun`, writes the log, and saves as it goes.

It outlives the request that began it. Its life has these steps, and no others:

    held, and saved as running -> running -> saved as over, and let go -> log closed

The log is closed last, so whoever has seen the end can send the next request at once.
"""

import asyncio
import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any

from .._conversation.claim import Outbox
from .._conversation.conversation import Conversation
from .._model.errors import StreamError
from .._model.events import (
    CallFinished,
    Event,
    Failed,
    InputDelta,
    MessageDone,
    TextDelta,
    ThinkingDelta,
)
from .._model.wire import JSONObject
from .._turns.arun import AsyncTurn, arun
from .._turns.driver import NothingToRun
from ..ui._chunks import Chunk
from ..ui._mapping import ChunkMapper
from ._log import Log
from ._records import Record
from ._refusals import is_refusal, without_suspects
from ._replaying import breaking_off
from ._stores.store import Key, Store, StoreError

_log = logging.getLogger("streamparse")

_NOT_SAVED = "The chat's store is unavailable, so this answer may not be saved."
_SECONDS_BETWEEN_SAVES = 1.0
_DELTAS = frozenset({TextDelta, ThinkingDelta, InputDelta})
_BUG = Failed("api", "the server failed", retryable=False)


class _DeltasStraightToLog(Outbox):
    """Waking the turn's task for each delta would cost as much as all else that we do with it."""

    def __init__(self, log: Log, mapper: ChunkMapper) -> None:
        super().__init__()
        self._add, self._feed = log.add, mapper.feed

    def put(self, events: Iterable[Event]) -> None:
        for event in events:
            if type(event) in _DELTAS and not self:
                self._add(self._feed(event))
            else:
                self.append(event)


class RunningTurn:
    def __init__(
        self,
        store: Store,
        key: Key,
        record: Record,
        conversation: Conversation,
        earlier_messages: list[JSONObject],
    ) -> None:
        """`record` has the runs so far, and `earlier_messages` the model's before this turn."""
        self.token, self.record, self.conversation = store.new_token(), record, conversation
        self.log = Log(record.chunks())
        self.mapper = ChunkMapper(
            record.answer_id, continues=bool(record.runs), earlier=self.log.earlier
        )
        self.is_published = False
        self._store, self._key, self._earlier_messages = store, key, earlier_messages
        self._turn: AsyncTurn | None = None
        self._is_stopped = False
        record.runs.append([])
        record.is_running = True
        self.log.add(self.mapper.start())

    def stop(self) -> None:
        self._is_stopped = True
        if self._turn:
            self._turn.stop()

    def encode(self, last: list[Chunk] | None = None, is_refused: bool = False) -> bytes:
        """The record as it is now, or with `last` as it will be when the turn is over."""
        self.record.set_last_run(self.log.merged() + (last or []))
        self.record.is_running = last is None
        state = json.loads(self.conversation.state())
        self.record.keep(without_suspects(state) if is_refused else state, self._earlier_messages)
        return self.record.encode()

    async def run(self, client: Any, tools: Any, options: Mapping[str, Any]) -> None:
        """Call it once the store has given this turn the chat."""
        failure, is_refused = None, False
        try:
            await self._drive(client, tools, options)
        except StreamError as error:
            _log.error("a chat's turn failed: %s", error)
            failure, is_refused = error.to_event(), is_refusal(error)
        except StoreError as error:
            _log.error("a chat's turn failed: %s", error)
            failure = _BUG
        except Exception:
            _log.exception("a chat's turn failed")
            failure = _BUG
        if failure:
            self._show(self.conversation.interrupt())  # the model keeps what the user has seen
        last = self.mapper.finish(self.conversation, failure)
        await self._end(self.encode(last, is_refused), last)

    async def _drive(self, client: Any, tools: Any, options: Mapping[str, Any]) -> None:
        if self._is_stopped:
            self._show(self.conversation.interrupt())
            return
        async with AsyncExitStack() as stack:
            try:
                turn = await stack.enter_async_context(
                    arun(client, self.conversation, tools, **options)
                )
            except NothingToRun:  # one call was denied, and another still waits
                return
            self._turn = turn
            turn.use_outbox(_DeltasStraightToLog(self.log, self.mapper))
            async for event in turn:
                self._show([event])
                if type(event) in (MessageDone, CallFinished) and self._is_worth_saving(event):
                    await self._save_progress()

    def _is_worth_saving(self, event: Event) -> bool:
        """No tool starts until the next event is asked for, so each is saved before it runs."""
        is_the_servers = isinstance(event, CallFinished) and event.call.kind != "client"
        return not is_the_servers and self.conversation.end_reason is None

    async def _save_progress(self) -> None:
        if not await self._store.save(self._key, self.token, self.encode(), release=False):
            self.stop()  # the chat was deleted, or taken over while this worker seemed dead

    async def _end(self, record: bytes, last: list[Chunk]) -> None:
        """While the store is down the viewers are told so, and the answer waits to be saved."""
        try:
            await self._store.save(self._key, self.token, record, release=True)
        except StoreError as error:
            _log.error("a chat's turn is not saved yet: %s", error)
            self.log.close(breaking_off(self.log.earlier + self.log.merged(), _NOT_SAVED))
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_SAVES)
                with suppress(StoreError):
                    await self._store.save(self._key, self.token, record, release=True)
                    return
        self.log.close(last)

    def _show(self, events: list[Event]) -> None:
        for event in events:
            self.log.add(self.mapper.feed(event))
