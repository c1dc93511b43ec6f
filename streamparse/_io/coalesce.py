"""`coalesce`: fewer, larger deltas for a UI, with no delay to the first."""

import math
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from .._model.events import BlockDone, Event, FieldDelta, InputDelta, TextDelta, ThinkingDelta
from .background import background

Delta = TextDelta | ThinkingDelta | InputDelta | FieldDelta

# Past either of these, reading waits for the consumer.
_MOST_EVENTS = 256
_MOST_CHARACTERS = 256 * 1024


@asynccontextmanager
async def coalesce(
    events: AsyncIterable[Event], interval: float
) -> AsyncIterator[AsyncIterator[Event]]:
    """Merge the deltas of one block or field for up to `interval` seconds.

    Use it as `async with coalesce(events, 0.05) as merged`. The first delta of each block or
    field goes out at once, and any other event flushes what is held.
    """
    async with background() as tasks:
        merged = _Merged(interval)
        tasks.start_soon(merged.fill, events)
        yield merged


class _Merged:
    def __init__(self, interval: float) -> None:
        import anyio

        self._anyio = anyio
        self._interval = interval
        self._ready: deque[Event] = deque()
        # With `fields=True`, raw and decoded deltas alternate, so each type merges by itself.
        self._runs: dict[type, tuple[Delta, list[str]]] = {}
        self._characters = 0
        self._due = -math.inf
        self._ending: BaseException | None = None
        self._has_news, self._has_room = anyio.Event(), anyio.Event()

    async def fill(self, events: AsyncIterable[Event]) -> None:
        try:
            async for event in events:
                if self._add(event):
                    self._has_news.set()
                    await self._anyio.lowlevel.checkpoint()
                while len(self._ready) > _MOST_EVENTS or self._characters > _MOST_CHARACTERS:
                    self._flush()
                    self._has_room = self._anyio.Event()
                    self._has_news.set()
                    await self._has_room.wait()
            self._ending = StopAsyncIteration()
        except Exception as error:
            self._ending = error
        self._flush()
        self._has_news.set()

    def __aiter__(self) -> AsyncIterator[Event]:
        return self

    async def __anext__(self) -> Event:
        anyio = self._anyio
        while not self._ready:
            is_holding = any(pieces for _, pieces in self._runs.values())
            if is_holding and anyio.current_time() >= self._due:
                self._flush()
            elif self._ending:
                ending, self._ending = self._ending, StopAsyncIteration()
                raise ending
            else:
                self._has_news = anyio.Event()
                with anyio.CancelScope(deadline=self._due if is_holding else math.inf):
                    await self._has_news.wait()
        event = self._ready.popleft()
        if isinstance(event, Delta):
            self._characters -= len(_piece(event))
        self._has_room.set()
        return event

    def _add(self, event: Event) -> bool:
        """Whether the consumer has something new to act on."""
        if not isinstance(event, Delta):
            self._flush()
            if isinstance(event, BlockDone):  # the next block may have the same index
                self._runs.clear()
            self._ready.append(event)
            return True
        piece, run = _piece(event), self._runs.get(type(event))
        self._characters += len(piece)
        if run and _continues(run[0], event):
            run[1].append(piece)
            return len(run[1]) == 1
        self._flush()
        self._runs = {kind: run for kind, run in self._runs.items() if run[0].index == event.index}
        self._runs[type(event)] = event, []
        self._ready.append(event)
        self._due = self._anyio.current_time() + self._interval
        return True

    def _flush(self) -> None:
        for first, pieces in self._runs.values():
            if pieces:
                key = "fragment" if isinstance(first, InputDelta) else "text"
                self._ready.append(replace(first, **{key: "".join(pieces)}))
                self._due = self._anyio.current_time() + self._interval
                pieces.clear()


def _piece(delta: Delta) -> str:
    return delta.fragment if type(delta) is InputDelta else delta.text  # type: ignore[union-attr]


def _continues(first: Delta, delta: Delta) -> bool:
    if type(first) is FieldDelta and type(delta) is FieldDelta and first.path != delta.path:
        return False
    return first.index == delta.index
