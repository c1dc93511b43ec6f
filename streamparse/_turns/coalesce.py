"""`coalesce`: fewer, larger deltas for a UI, with no delay to the first."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager

from .._conversation.claim import Outbox
from .._model.events import CallReady, Event
from .arun import AsyncTurn
from .halt import Halt
from .merging import MOST_CHARACTERS, Delta, MergingOutbox, piece_of

_MOST_EVENTS = 256


def coalesce(
    events: AsyncIterable[Event], interval: float
) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
    """Merge deltas into fewer, larger ones, so that a user interface draws less often.

    - The first delta of each block or field goes out at once. Later ones merge for up to
      `interval` seconds, and go out on time even if the stream falls quiet.
    - Any other event, or an error, comes after the text before it, so nothing is reordered. A
      call's `InputDelta` and `FieldDelta` events merge side by side.
    - An error is raised as itself.

    Args:
        events: An `AsyncTurn`, or any async iterable of events. Pass a turn itself and not a
            generator around it, so that a Stop finds the text that is held back. Any other source
            is read ahead by a task, so a slow consumer gets bigger deltas, until 256 events or
            256 Ki characters wait. An async generator is closed when the block ends.
        interval: The longest time that a delta is held back, in seconds.

    Example::

        async with sp.coalesce(turn, 0.05) as merged:
            async for event in merged:
                print(event)
    """
    if isinstance(events, AsyncTurn):
        return _MergedTurn(events, interval)
    return _MergedEvents(events, interval)


class _MergedTurn(AbstractAsyncContextManager[AsyncIterator[Event]]):
    """A turn merges in its own outbox, so that a Stop finds the events that are held back."""

    def __init__(self, turn: AsyncTurn, interval: float) -> None:
        self._turn, self._interval = turn, interval

    async def __aenter__(self) -> AsyncIterator[Event]:
        from .loops import running_loop

        self._turn.use_outbox(MergingOutbox(self._interval, running_loop().now))
        return self._turn

    async def __aexit__(self, *_: object) -> None:
        self._turn.use_outbox(Outbox())


class _MergedEvents(AbstractAsyncContextManager[AsyncIterator[Event]], AsyncIterator[Event]):
    """Any other source is read by a task, so that a timer can flush while it is silent."""

    def __init__(self, events: AsyncIterable[Event], interval: float) -> None:
        self._events, self._interval = events, interval
        self._halt = Halt()
        self._ending: BaseException | None = None
        self._characters = 0
        self._has_unseen_call = False

    async def __aenter__(self) -> AsyncIterator[Event]:
        from .loops import running_loop

        self._loop = loop = running_loop()
        self._outbox = MergingOutbox(self._interval, loop.now)
        self._news, self._room = loop.signal(), loop.signal()
        loop.start(self._fill, self._halt)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._halt.set()
        self._news.close()
        await self._loop.join()

    async def __anext__(self) -> Event:
        outbox = self._outbox
        while not outbox:
            if self._loop.now() >= outbox.due:
                outbox.flush()
            elif self._ending:
                ending, self._ending = self._ending, StopAsyncIteration()
                raise ending
            else:
                if self._has_unseen_call:
                    self._has_unseen_call = False
                    self._room.set()
                await self._news.wait(outbox.due)
        if self._is_full():
            self._room.set()
        event = outbox.popleft()
        if isinstance(event, Delta):
            self._characters -= len(piece_of(event))
        return event

    async def _fill(self) -> None:
        events, ending = self._events, None
        try:
            try:
                async for event in events:
                    await self._add(event)
            finally:
                # A halt that meets it while it is read ends it too. This is for the other times.
                if isinstance(events, AsyncGenerator):
                    await events.aclose()
        except BaseException as error:
            ending = None if self._halt.is_set else error
        self._ending = ending or StopAsyncIteration()
        self._outbox.flush()
        self._news.set()

    async def _add(self, event: Event) -> None:
        outbox, due_before = self._outbox, self._outbox.due
        outbox.put([event])
        if isinstance(event, Delta):
            self._characters += len(piece_of(event))
        # If a turn is behind these events, asking it for more would start the call's tool.
        self._has_unseen_call = isinstance(event, CallReady) and event.call.kind == "client"
        if outbox or outbox.due != due_before:
            self._news.set()
            await self._loop.checkpoint()
        while self._has_unseen_call or self._is_full():
            outbox.flush()
            self._news.set()
            await self._room.wait()

    def _is_full(self) -> bool:
        return len(self._outbox) > _MOST_EVENTS or self._characters > MOST_CHARACTERS
