"""All that can be done to a user's chats, apart from HTTP."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from secrets import token_hex
from typing import Any, NamedTuple

import msgspec

from .._model.wire import JSONObject
from ..ui._chunks import Chunk
from ..ui._ui_message import ui_message
from . import _plans, _relay
from ._asks import Answer, Ask, Refused, Say
from ._content import content_of
from ._log import Log
from ._records import (
    BROKEN_OFF,
    Record,
    conversation_after,
    records_in,
    ui_messages,
)
from ._setup import Kit, Setup
from ._stores.store import Ending, Key, Message, Snapshot, Store, StoreError
from ._turn import RunningTurn

_log = logging.getLogger("streamparse")

_LONGEST_TITLE = 80
_MOST_ATTEMPTS = 20
_SECONDS_TO_STOP = 10.0
_SECONDS_TO_SAVE_AT_SHUTDOWN = 2.0


class View(NamedTuple):
    """What one HTTP response is to show."""

    log: Log
    is_replay: bool
    """Whether the client builds the message from its start, and does not go on with its own."""
    fill: Callable[[], Coroutine[Any, Any, None]] | None = None
    """What must run for as long as the log is followed, if the turn is another worker's."""
    saved: Sequence[Chunk] = ()
    """What the store has of that worker's run, with which `fill` has yet to begin."""
    is_new: bool = False
    """Whether this request began the run."""


_Outcome = RunningTurn | View | None
"""A turn to start, one to join, or None if the chat has changed and must be read again."""


class Chats:
    def __init__(self, store: Store, client: Any, setup: Setup) -> None:
        self._store, self._client, self._setup = store, client, setup
        self._turns: dict[str, RunningTurn] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def open(self) -> None:
        await self._store.open(self._on_message)

    async def close(self, seconds_to_finish: float) -> None:
        """The turns that do not finish in time are stopped, and keep what they have."""
        await self._wait_for_tasks(seconds_to_finish)
        self.stop_all()
        await self._wait_for_tasks(_SECONDS_TO_SAVE_AT_SHUTDOWN)
        for task in self._tasks:
            task.cancel()
        await self._store.close()

    def stop_all(self) -> None:
        for turn in self._turns.values():
            turn.stop()

    async def summaries(self, user: str) -> list[msgspec.Raw]:
        return [msgspec.Raw(summary) for summary in await self._store.summaries(user)]

    async def history(self, key: Key) -> list[JSONObject]:
        """A page asks for the stream next, and the turn may end in between. So an answer that
        the latest history lacked is owed. Nothing says which page asks, so it is owed only until
        any page has it: a page that gets it twice could show it twice."""
        records = records_in(snapshot := await self._store.read(key))
        if records:
            is_owed = bool(snapshot.holder) or _waits_for_the_browser(records[-1])
            await self._store.set_owed(records[-1].answer_id, is_owed)
        return ui_messages(records, is_running=bool(snapshot.holder))

    async def resume(self, key: Key) -> View | None:
        snapshot = await self._store.read(key, last_only=True)
        for record in records_in(snapshot):
            # React may drop a stream and ask again, and the browser's tool must still run.
            stays_owed = None if _waits_for_the_browser(record) else False
            if await self._store.set_owed(record.answer_id, stays_owed) or snapshot.holder:
                return self._view(key, snapshot, record, is_replay=True)
        return None

    async def submit(self, user: str, ask: Ask) -> View:
        """The application's functions may be slow. The marks tell of a Stop that came meanwhile."""
        key = Key(user, ask.chat_id)
        at_arrival = await self._store.read(key, last_only=True)
        kit = await self._setup.for_user(user)
        for _ in range(_MOST_ATTEMPTS):  # each ends early only if another request came between
            snapshot = await self._store.read(key)
            if _came_between("delete", at_arrival, snapshot):
                raise Refused(409, "The chat was deleted.")
            if isinstance(ask, Say):
                outcome = await self._say(key, kit, snapshot, ask)
            else:
                outcome = await self._answer(key, kit, snapshot, ask)
            if isinstance(outcome, RunningTurn):
                if _came_between("stop", at_arrival, snapshot):
                    outcome.stop()
                outcome = await self._start(key, kit.tools, snapshot, outcome)
            if outcome:
                return outcome
        raise Refused(409, "Other requests keep changing this chat.")

    async def stop(self, key: Key) -> None:
        """A turn that waits for the user ends too, so that its calls can no longer be approved."""
        await self._store.mark(key, "stop")
        answer_id = None
        for _ in range(_MOST_ATTEMPTS):  # meanwhile it may come to wait, or be approved
            records = records_in(snapshot := await self._store.read(key))
            if not records or answer_id not in (None, records[-1].answer_id):
                return
            answer_id = records[-1].answer_id
            if snapshot.holder:
                await self._stop_running(key, snapshot.holder)
            elif records[-1].is_waiting:
                # It asks nothing of the application, whose functions might fail.
                model = records[-1].state["responses"][-1]["message"].get("model")
                turn = self._next_run(key, records, {"model": model})
                turn.stop()
                await self._start(key, None, snapshot, turn)
            else:
                await self._store.set_owed(answer_id, False)
                return

    async def delete(self, key: Key) -> None:
        await self._store.mark(key, "delete")
        if holder := (await self._store.read(key, last_only=True)).holder:
            await self._stop_running(key, holder)
        await self._store.delete(key)

    async def _say(self, key: Key, kit: Kit, snapshot: Snapshot, say: Say) -> _Outcome:
        records = records_in(snapshot)
        plan = _plans.plan_for(say, records, is_running=bool(snapshot.holder))
        if plan is None:
            return self._view(key, snapshot, records[-1], is_replay=True)
        content = content_of(plan.question)  # a message that is refused must stop nothing
        if snapshot.holder:
            await self._stop_running(key, snapshot.holder)
            return None
        earlier = records[: plan.position]
        conversation = conversation_after(earlier, kit.request, self._setup.parser_options)
        conversation.add_user(content, cancel_calls=True)
        record = Record(
            question=plan.question,
            answer_id=f"answer-{token_hex(12)}",
            intent="edit" if say.run_id else say.intent,  # AG-UI words all three alike
            run_id=say.run_id,
            runs=[],
        )
        return RunningTurn(self._store, key, record, conversation, earlier)

    async def _answer(self, key: Key, kit: Kit, snapshot: Snapshot, answer: Answer) -> _Outcome:
        records = records_in(snapshot)
        if not records or answer.answer_id not in (None, records[-1].answer_id):
            raise _plans.nothing_to_do()
        if snapshot.holder and _plans.is_early(answer, records[-1]):
            await self._wait_until_let_go(key, snapshot.holder)
            return None
        if snapshot.holder and _plans.is_repeated(answer, records[-1]):
            return self._view(key, snapshot, records[-1], is_replay=False)
        if not records[-1].is_waiting:
            raise _plans.nothing_to_do()
        turn = self._next_run(key, records, kit.request)
        turn.log.add(_plans.apply(answer, turn.conversation, turn.mapper))
        return turn

    def _next_run(self, key: Key, records: list[Record], request: Mapping[str, Any]) -> RunningTurn:
        conversation = conversation_after(records, request, self._setup.parser_options)
        return RunningTurn(self._store, key, records[-1], conversation, records[:-1])

    async def _start(
        self, key: Key, tools: Any, snapshot: Snapshot, turn: RunningTurn
    ) -> View | None:
        """The turn's own task takes the chat, so a request that is cancelled cannot strand it."""
        claim = snapshot.revision, turn.position, turn.encode(), _summary(key, turn.first_question)
        self._turns[turn.token] = turn
        is_held = asyncio.ensure_future(self._store.begin(key, turn.token, *claim))

        async def own() -> None:
            try:
                if await is_held:
                    await turn.run(self._client, tools, self._setup.run_options)
            finally:
                del self._turns[turn.token]
                if not turn.log.is_closed:
                    turn.log.break_off(BROKEN_OFF)

        self._spawn(own())
        return (
            View(turn.log, is_replay=False, is_new=True) if await asyncio.shield(is_held) else None
        )

    def _view(self, key: Key, snapshot: Snapshot, record: Record, is_replay: bool) -> View:
        token = snapshot.holder
        if token and (turn := self._turns.get(token)):
            return View(turn.log, is_replay)
        log, saved = Log(record.chunks(slice(-1))), record.chunks(slice(-1, None))
        if token:
            fill = partial(_relay.mirror, self._store, key, token, record, log)
            return View(log, is_replay, fill, saved)
        log.close(saved)
        return View(log, is_replay)

    async def _stop_running(self, key: Key, token: str) -> None:
        """Returns once the turn is saved and has let go, or its worker counts as dead."""
        if turn := self._turns.get(token):
            turn.stop()
        else:
            await self._store.tell(key, token, "stop")
        await self._wait_until_let_go(key, token)

    async def _wait_until_let_go(self, key: Key, token: str) -> None:
        deadline, pause = time.monotonic() + _SECONDS_TO_STOP, 0.001
        while (await self._store.read(key, last_only=True)).holder == token:
            if time.monotonic() > deadline:
                raise Refused(503, "The running turn has not ended yet. Please try again.")
            await asyncio.sleep(pause := min(pause * 2, 0.1))

    def _on_message(self, key: Key, token: str, message: Message) -> None:
        turn = self._turns.get(token)
        if turn is None:  # it has ended, or the store's answer to `begin` never reached us
            self._spawn(self._store.save(key, token, None, release=True))
        if message == "stop":
            if turn:
                turn.stop()
        elif turn is None:
            self._spawn(_relay.publish(self._store, token, None))
        elif not turn.is_published:
            turn.is_published = True
            self._spawn(_relay.publish(self._store, token, turn.log))

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            is_clear = isinstance(error, StoreError)
            _log.error("a chat's task failed: %s", error, exc_info=None if is_clear else error)

    async def _wait_for_tasks(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)


def _came_between(ending: Ending, before: Snapshot, after: Snapshot) -> bool:
    return after.marks.get(ending) not in (None, before.marks.get(ending))


def _waits_for_the_browser(record: Record) -> bool:
    """A page runs its tools only for calls that come in a stream, not for those in the history."""
    parts = ui_message(record.chunks())["parts"] if record.is_waiting else ()
    return any(p.get("state") == "input-available" and "providerExecuted" not in p for p in parts)


def _summary(key: Key, first_question: JSONObject) -> bytes:
    words = (part.get("text") or part.get("filename") for part in first_question["parts"])
    title = " ".join(word for word in words if isinstance(word, str))[: 4 * _LONGEST_TITLE]
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    title = " ".join(title.split())[:_LONGEST_TITLE]
    return msgspec.json.encode({"id": key.chat_id, "title": title, "updatedAt": now})
