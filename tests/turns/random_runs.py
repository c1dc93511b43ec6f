"""Plays several runs on one conversation, each by a random plan, and has them checked.

The seed decides the plans and the replies. How threads and tasks interleave is left to chance.
"""

import asyncio
import threading
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import replace
from random import Random

import aiohttp
import anthropic
import anyio
import anyio.from_thread
import httpx

import streamparse as sp

from ..strict_api import REQUEST
from ..wire import by_event
from . import guarantees
from .guarantees import Record, Snapshot, Timeline, expect, result_of
from .random_plans import LEAVE_THE_BLOCK, Plan, random_plan
from .random_replies import (
    ASYNC_TOOL,
    PLAIN_TOOL,
    bad_reply,
    good_reply,
    is_risky,
    overloaded,
    response_of,
)

LONGEST_BACKOFF = 60
_PLACES = {sp.CallReady: "call_ready", sp.CallFinished: "call_finished", sp.Failed: "failed"}


class ConsumerError(Exception):
    pass


class Scenario:
    """`run` is played from a coroutine too, which it blocks, so that both share one script."""

    def __init__(self, server, backend, seed):
        self.backend, self.seed, self.is_async = backend, seed, backend != "sync"
        self.rng = Random(f"{backend} {seed}")
        self.lock = threading.RLock()
        """Keeps each action of the test's together with the note that is made of it."""
        self.timeline = Timeline(sp.Conversation(REQUEST, fields=self.rng.random() < 0.3))
        self.saved = None
        self.runs, self.run_by_response, self.faults = [], {}, []
        self.url, server.answer = server.url, self._answer

    def play(self):
        with self.noting_faults():
            anyio.run(self._play, backend="trio" if self.backend == "trio" else "asyncio")

    def end_stalls(self):
        for run in self.runs:
            run.is_left.set()

    @contextmanager
    def noting_faults(self):
        """For code whose exceptions would be swallowed, such as a tool's."""
        try:
            yield
        except Exception as fault:
            while isinstance(fault, ExceptionGroup):
                fault = fault.exceptions[0]
            self.faults.append(fault)

    @asynccontextmanager
    async def open_turn(self, conversation, tools=None, **options):
        if self.is_async:
            async with sp.arun(self.client, conversation, tools, **options) as turn:
                yield turn
        else:
            with sp.run(self.client, conversation, tools, **options) as turn:
                yield turn

    def decide(self, timeline, rng, rate):
        denials = []
        for call in timeline.conversation.deferred:
            if rng.random() >= rate:
                continue
            if rng.random() < 0.7:
                timeline.approved.add(call.id)
                timeline.conversation.approve(call.id)
            else:
                denials += timeline.conversation.deny(call.id, rng.choice([None, "Not today."]))
        return denials

    async def _play(self):
        async with AsyncExitStack() as stack:
            client = self._new_client()
            if self.is_async:
                self.client = await stack.enter_async_context(client)
            else:
                self.client = stack.enter_context(client)
            self.rival_client = stack.enter_context(httpx.Client(base_url=self.url, verify=False))
            self.portal = await stack.enter_async_context(anyio.from_thread.BlockingPortal())
            plans = [random_plan(self.rng, self.backend) for _ in range(self.rng.randint(2, 5))]
            undrained = None
            for plan in [*plans, Plan()]:
                self._prepare(plan, Random(self.rng.random()))
                self.runs.append(run := Run(self, plan, undrained))
                undrained = await run.play()
                if self.faults:
                    return
            end_reason = self.timeline.conversation.end_reason
            expect(end_reason == "end_turn", 1, f"an undisturbed turn ended with {end_reason}")

    def _prepare(self, plan, rng):
        saved, self.saved = self.saved, None
        if rng.random() < 0.4:
            self.timeline = saved or self.timeline.restored()
        self.decide(self.timeline, rng, rate=1 if plan.is_calm else 0.5)
        conversation = self.timeline.conversation
        if conversation.end_reason and (plan.is_calm or rng.random() < 0.8):
            conversation.add_user("Go on")

    def _new_client(self):
        kind = self.rng.choice(["httpx", "sdk", *["aiohttp"] * (self.backend == "asyncio")])
        if kind == "aiohttp":
            return aiohttp.ClientSession(self.url)
        # With no certificates to load, a client is made many times faster.
        if kind == "httpx":
            client = httpx.AsyncClient if self.is_async else httpx.Client
            return client(base_url=self.url, verify=False, timeout=None)
        sdk, http = (
            (anthropic.AsyncAnthropic, anthropic.DefaultAsyncHttpxClient)
            if self.is_async
            else (anthropic.Anthropic, anthropic.DefaultHttpxClient)
        )
        return sdk(base_url=self.url, api_key="k", max_retries=0, http_client=http(verify=False))

    def _answer(self, request):
        if not request:  # the client hung up between its headers and its body
            return b""
        with self.noting_faults():
            response_id = request["metadata"]["user_id"]
            return self.run_by_response[response_id].answer(response_id, request)
        return b""


class Run:
    def __init__(self, scenario, plan, predecessor):
        if predecessor and plan.ending == "cancel_task":
            plan = replace(plan, ending="cancel_scope")  # only a scope can spare the predecessor
        self.plan, self.number = plan, len(scenario.runs)
        self.record = Record(plan, scenario.timeline, Snapshot(scenario.timeline.conversation))
        self.is_left = threading.Event()
        self._scenario, self._lock, self._predecessor = scenario, scenario.lock, predecessor
        self._timeline, self._conversation = scenario.timeline, scenario.timeline.conversation
        self._visits = Counter()
        self._is_doomed = self._is_over = self._is_drained = False
        self._turn = self._actor = None
        self._running_tools = {PLAIN_TOOL: set(), ASYNC_TOOL: set()}

    async def play(self):
        """Returns itself if it leaves its last events and its block for the next run to finish."""
        async with self._cancellable(), AsyncExitStack() as self._block:
            if not await self._enter():
                await self._finish_predecessor()
                return None
            await self._consume()
            if self.plan.hands_over and self.record.ending:
                await self._finish_predecessor()
                guarantees.check_unchanged(self.record)
                self._block = self._block.pop_all()
                return self
        await self._finish_predecessor()
        await self._conclude()
        guarantees.check_unchanged(self.record)
        return None

    async def finish(self):
        """The next run has the conversation by now, and none of this may touch it."""
        self._turn.stop()
        while not self._is_drained:
            await self._take_event()
        await self._block.aclose()
        await self._conclude()

    def answer(self, response_id, request):
        plan, rng = self.plan, self._rng(response_id)
        guarantees.check_request(self.record, response_id, request)
        self._pass_or_stall("request")
        tool_names = [PLAIN_TOOL, *[ASYNC_TOOL] * self._scenario.is_async]
        if plan.place == "backoff" or rng.random() < plan.failure_rate:
            self.record.upstream_failures += 1
            if plan.place == "backoff":
                return overloaded(retry_after=LONGEST_BACKOFF)
            reply = bad_reply(rng, request, response_id, tool_names)
        else:
            is_last = len(self.record.responses) > (0 if plan.is_calm else 2)
            reply = good_reply(rng, request, response_id, tool_names, is_last)
            if plan.place == "word":
                reply.steps = by_event(b"".join(reply.steps))
        return replace(reply, steps=self._paced(reply.steps, rng))

    def _rng(self, *purpose):
        return Random(f"{self._scenario.backend} {self._scenario.seed} {self.number} {purpose}")

    # The consumer

    async def _enter(self):
        plan, error = self.plan, None
        opening = self._scenario.open_turn(
            self._conversation,
            {PLAIN_TOOL: self._plain_tool}
            | ({ASYNC_TOOL: self._async_tool} if self._scenario.is_async else {}),
            defer=self._defer if plan.defers else None,
            edit_request=self._label_request,
            max_retries=plan.max_retries,
        )
        try:
            self._events = self._turn = await self._block.enter_async_context(opening)
        except (ValueError, sp.BusyError) as refusal:
            error = refusal
        guarantees.check_entry(self.record.before, error)
        if plan.coalesce and not error:
            merging = sp.coalesce(self._turn, plan.coalesce)
            self._events = await self._block.enter_async_context(merging)
        return not error

    async def _consume(self):
        plan, rng = self.plan, self._rng("consumer")
        self._pass("event")
        while not self._is_drained:
            if self.record.ending == "raise":
                raise ConsumerError
            if self.record.ending == "break" or (self.record.ending and plan.hands_over):
                return
            if event := await self._take_event():
                await self._react(event, rng)
        with self._lock:
            self._is_over = self._is_over or plan.ending in LEAVE_THE_BLOCK
        await _until(lambda: not self._running_tools[ASYNC_TOOL])

    async def _take_event(self):
        record = self.record
        if record.ending and record.iterated_before_ending is None:
            record.iterated_before_ending = len(record.iterated)
        event = None
        try:
            is_async = self._scenario.is_async
            event = await anext(self._events, None) if is_async else next(self._events, None)
        except sp.StreamError as error:
            record.error = error
        self._is_drained = event is None
        record.iterated += [event] if event else []
        return event

    async def _react(self, event, rng):
        if rng.random() < (0.5 if isinstance(event, sp.CallReady) else 0.05):
            await anyio.sleep(rng.choice([0, 0.001]))
        self._pass("event")
        is_retry = isinstance(event, sp.Notice) and event.code == "retry"
        self._pass("backoff" if is_retry else _PLACES.get(type(event)))
        if isinstance(event, sp.CallReady) and not self.record.is_revoked:
            self.record.ready.add(event.call.id)
        if rng.random() < 0.1:
            self._meddle(rng)
        if rng.random() < 0.03:
            with self._expecting_busy() as is_live:
                async with (
                    self._scenario.open_turn(self._conversation) if is_live else nullcontext()
                ):
                    pass
        if rng.random() < 0.15:
            await self._finish_predecessor()

    async def _finish_predecessor(self):
        predecessor, self._predecessor = self._predecessor, None
        if predecessor:
            with anyio.CancelScope(shield=True):
                await predecessor.finish()

    async def _conclude(self):
        with self._lock:
            self._is_over = True
            self.record.after = self.record.after or Snapshot(self._conversation)
        self.is_left.set()
        await _until(lambda: not self._running_tools[PLAIN_TOOL])
        await _until(lambda: not (self._actor and self._actor.is_alive()))
        guarantees.check_run(self.record)

    @asynccontextmanager
    async def _cancellable(self):
        with suppress(ConsumerError), anyio.CancelScope() as self._scope:
            if self.plan.ending != "cancel_task":
                yield
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._timeout:
                    try:
                        yield
                    finally:
                        self._is_over = True

    # What the run calls

    def _label_request(self, request):
        response_id = f"run{self.number}-{len(self.record.responses)}"
        self._pass("edit_request")
        with self._lock:
            self._scenario.run_by_response[response_id] = self
            self.record.responses[response_id] = self.record.is_revoked
        return request | {"metadata": {"user_id": response_id}}

    def _defer(self, call):
        self._pass("defer")
        with self._lock:
            if is_risky(call.id):
                self._timeline.deferred.add(call.id)
            self._save_sometimes(self._rng("defer", call.id))
        return is_risky(call.id)

    def _plain_tool(self, call):
        with self._running(call) as rng:
            if self._pass("tool") and self._scenario.is_async:
                self.is_left.wait()
            time.sleep(rng.choice([0, 0.002]))
        return result_of(call.id)

    async def _async_tool(self, call):
        with self._running(call) as rng:
            if self._pass("tool"):
                await anyio.sleep_forever()
            await anyio.sleep(rng.choice([0, 0.002]))
        return result_of(call.id)

    @contextmanager
    def _running(self, call):
        rng, running = self._rng("tool", call.id), self._running_tools[call.name]
        maker = self._scenario.run_by_response[response_of(call.id)]
        with self._scenario.noting_faults(), self._lock:
            running.add(call.id)
            guarantees.check_tool_start(self.record, call.id, maker.plan.defers)
            self._timeline.ran.add(call.id)
            self._meddle(rng, call.id)
            with self._expecting_busy() as is_live:
                if is_live:
                    with sp.run(self._scenario.rival_client, self._conversation):
                        pass
        try:
            yield rng
        finally:
            running.discard(call.id)

    def _paced(self, steps, rng):
        for step in steps:
            yield step
            if self.plan.place == "word" and isinstance(step, bytes) and b"text_delta" in step:
                yield 0.003  # so that `coalesce` is likely to be holding the word back
                self._pass_or_stall("word")
            if rng.random() < 0.05:
                yield 0.001
                with self._scenario.noting_faults():
                    self._save_sometimes(rng)
            self._pass_or_stall("chunk")

    # What others do meanwhile

    def _meddle(self, rng, running_call_id=None):
        with self._lock:
            if not self.record.ending:
                self.record.denials += self._scenario.decide(self._timeline, rng, rate=0.4)
            self._save_sometimes(rng, running_call_id)

    def _save_sometimes(self, rng, running_call_id=None):
        with self._lock:
            if rng.random() < 0.5 and self is self._scenario.runs[-1] and not self._is_over:
                self._scenario.saved = self._timeline.restored()
                guarantees.check_restored(self._scenario.saved, running_call_id)

    @contextmanager
    def _expecting_busy(self):
        with self._lock, suppress(sp.BusyError):
            is_live = not self.record.ending
            yield is_live
            expect(not is_live, 1, "a second run began beside a live one")

    def _pass(self, place):
        """Set off the ending if this is its moment. Returns whether it has been set off."""
        if self._turn is None:  # `defer` may be called on entering, before there is a turn to end
            return False
        plan = self.plan
        with self._lock:
            visit = self._visits[place]
            self._visits[place] += 1
            if plan.ending and (place, visit) == (plan.place, plan.visit) and not self._is_over:
                self._is_doomed = True
                if plan.actor == "here":
                    self._end()
                else:
                    self._actor = threading.Thread(target=self._end_from_afar, daemon=True)
                    self._actor.start()
            return self._is_doomed

    def _pass_or_stall(self, place):
        if self._pass(place):
            self.is_left.wait()

    def _end_from_afar(self):
        time.sleep(self.plan.delay)
        if self.plan.actor == "task":
            self._scenario.portal.call(self._end)
        else:
            self._end()

    def _end(self):
        record, conversation = self.record, self._conversation
        with self._scenario.noting_faults(), self._lock:
            if self._is_over:
                return
            match self.plan.ending:
                case "stop":
                    for _ in range(self._rng("presses").randint(1, 2)):
                        self._turn.stop()
                case "interrupt":
                    record.returned = conversation.interrupt()
                case "abort":
                    record.returned = conversation.abort()
                case "add_user":
                    try:
                        record.returned = conversation.add_user("Rather this")
                    except ValueError:
                        record.returned = conversation.add_user("Rather this", cancel_calls=True)
                case "cancel_scope":
                    self._scope.cancel()
                case "cancel_task":
                    self._timeout.reschedule(0)
            if self.plan.ending not in LEAVE_THE_BLOCK:
                record.after = Snapshot(conversation)
            record.ended_by = threading.get_ident()


async def _until(condition):
    while not condition():
        await anyio.sleep(0.001)
