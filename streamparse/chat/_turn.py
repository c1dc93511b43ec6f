"""A running turn's owner: a task that drives `arun`, writes the log, and saves as it goes.

It outlives the request that began it. Its life has these steps, and no others:

    held, and saved as running -> running -> saved as over, and let go -> log closed

The log is closed last, so whoever has seen the end can send the next request at once.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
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
from .._turns.arun import AsyncTurn, arun
from .._turns.driver import NothingToRun
from ..ui._chunks import Chunk
from ..ui._mapping import ChunkMapper
from ._log import Cursor, Log
from ._records import Record, model_messages
from ._stores.store import Key, Store, StoreError
from ._suspects import is_refusal, without_suspects

_log = logging.getLogger("streamparse")

_NOT_SAVED = "The chat's store is unavailable, so this answer may not be saved."
_SECONDS_BETWEEN_ATTEMPTS = 1.0
_SECONDS_BETWEEN_DRAFTS = 2.0
# A draft costs as much as the chat is large, so a large chat gets fewer.
_DRAFT_BYTES_PER_SECOND = 2_000_000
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
        earlier: list[Record],
    ) -> None:
        """`record` has the runs so far, and `earlier` the turns before this one."""
        self.position = len(earlier)
        self.first_question = (earlier[0] if earlier else record).question
        self.token, self.record, self.conversation = store.new_token(), record, conversation
        self.log = Log(record.chunks())
        self.mapper = ChunkMapper(
            record.answer_id, continues=bool(record.runs), earlier=self.log.earlier
        )
        self.is_published = False
        self._store, self._key, self._earlier_messages = store, key, model_messages(earlier)
        self._saving = asyncio.Lock()
        self._state_size = 0
        self._turn: AsyncTurn | None = None
        self._is_stopped = False
        record.runs.append([])
        record.is_running = True
        self.log.add(self.mapper.start())

    def stop(self) -> None:
        self._is_stopped = True
        if self._turn:
            self._turn.stop()

    def encode(self, last: list[Chunk] | None = None) -> bytes:
        """The record as it is now, or with `last` as it will be when the turn is over."""
        self.record.set_last_run(self.log.merged() + (last or []))
        self.record.is_running = last is None
        self._state_size = len(state := self.conversation.state())
        self.record.keep(json.loads(state), self._earlier_messages)
        return self.record.encode()

    async def run(self, client: Any, tools: Any, options: Mapping[str, Any]) -> None:
        """Call it once the store has given this turn the chat."""
        failure, drafts = None, asyncio.create_task(self._save_drafts())
        try:
            await self._drive_past_a_refusal(partial(self._drive, client, tools, options))
        except StreamError as error:
            _log.error("a chat's turn failed: %s", error)
            failure = error.to_event()
        except StoreError as error:
            _log.error("a chat's turn failed: %s", error)
            failure = _BUG
        except Exception:
            _log.exception("a chat's turn failed")
            failure = _BUG
        finally:
            drafts.cancel()
        if failure:
            self._show(self.conversation.interrupt())  # the model keeps what the user has seen
        last = self.mapper.finish(self.conversation, failure)
        await self._end(self.encode(last), last)

    async def _drive_past_a_refusal(self, drive: Callable[[], Awaitable[None]]) -> None:
        whole = self.conversation
        try:
            return await drive()
        except StreamError as error:
            if not (is_refusal(error) and (smaller := without_suspects(whole))):
                raise
            _log.warning("a chat's request is sent again without its likely cause: %s", error)
        self.conversation = smaller
        try:
            await drive()
        finally:
            if len(smaller.responses) == len(whole.responses):  # so nothing is proved against them
                self.conversation = whole
                if self._is_stopped:
                    whole.interrupt()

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

    async def _save_drafts(self) -> None:
        """Save the answer as it grows, so that a worker that is killed loses little of it."""
        unsaved = Cursor(self.log)
        unsaved.read()
        while not self.log.is_closed:  # redis-py can swallow a cancellation
            for_its_size = self._state_size / _DRAFT_BYTES_PER_SECOND
            await asyncio.sleep(max(_SECONDS_BETWEEN_DRAFTS, for_its_size))
            if not self.log.is_closed and unsaved.read():
                try:
                    await self._save_progress()
                except StoreError:  # the turn may outlast the store's absence
                    unsaved = Cursor(self.log)

    async def _save_progress(self) -> None:
        async with self._saving:  # or an older record could land on a newer one
            is_held = await self._store.save(self._key, self.token, self.encode(), release=False)
        if not is_held:
            self.stop()  # the chat was deleted, or taken over while this worker seemed dead

    async def _end(self, record: bytes, last: list[Chunk]) -> None:
        """While the store is down the viewers are told so, and the answer waits to be saved."""
        try:
            await self._store.save(self._key, self.token, record, release=True)
        except StoreError as error:
            _log.error("a chat's turn is not saved yet: %s", error)
            self.log.break_off(_NOT_SAVED)
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_ATTEMPTS)
                with suppress(StoreError):
                    await self._store.save(self._key, self.token, record, release=True)
                    return
        self.log.close(last)

    def _show(self, events: list[Event]) -> None:
        for event in events:
            self.log.add(self.mapper.feed(event))
