"""The seven guarantees of a turn, as checks on what its users can see.

1. One run at a time. One that was stopped or left sends, starts and changes nothing afterwards.
2. A Stop acts at once.
3. After a Stop the closing events come, each once, and the last is `Failed(kind="aborted")`.
4. After a Stop the events add up to the history.
5. A call runs at most once, across saving and restoring too.
6. A deferred call runs only after `approve`.
7. A tool starts only after its `CallReady` has reached the consumer.

Guarantee 2 has no check here: what a Stop must not wait for stalls for ever, so the test hangs.
"""

from collections import Counter
from dataclasses import dataclass, field
from threading import get_ident

import streamparse as sp

from ..strict_api import fault_in
from .random_plans import LEAVE_THE_BLOCK, RETURN_THE_EVENTS, Plan
from .random_replies import blocks_in, is_risky, response_of, words_in


class Violation(AssertionError):
    pass


def expect(condition, guarantee, text):
    if not condition:
        raise Violation(f"guarantee {guarantee}: {text}")


def result_of(call_id):
    return f"the result of {call_id}"


@dataclass
class Timeline:
    """A conversation and what has been done in it. Restoring a saved one branches off another."""

    conversation: sp.Conversation
    ran: set = field(default_factory=set)
    deferred: set = field(default_factory=set)
    approved: set = field(default_factory=set)

    def restored(self):
        conversation = sp.Conversation.restore(self.conversation.state())
        return Timeline(conversation, {*self.ran}, {*self.deferred}, {*self.approved})


class Snapshot:
    def __init__(self, conversation):
        self.state, self.end_reason = conversation.state(), conversation.end_reason
        self.pending, self.to_run, self.deferred = (
            {call.id for call in calls}
            for calls in (conversation.pending, conversation.calls_to_run, conversation.deferred)
        )
        blocks = blocks_in(conversation.messages)
        self.words = words_in("".join(block.get("text", "") for block in blocks))
        self.calls = {block["id"] for block in blocks if "id" in block}
        self.answered = {block["tool_use_id"] for block in blocks if "tool_use_id" in block}
        self.results = {b["tool_use_id"]: b for b in blocks if b["type"] == "tool_result"}


@dataclass
class Record:
    """What was seen of one run."""

    plan: Plan
    timeline: Timeline
    before: Snapshot
    after: Snapshot | None = None
    """Taken as soon as the run was ended."""
    iterated: list = field(default_factory=list)
    returned: list = field(default_factory=list)
    """By `interrupt`, `abort` or `add_user`."""
    denials: list = field(default_factory=list)
    error: sp.StreamError | None = None
    ended_by: int | None = None
    """The thread in which the plan's ending was carried out."""
    iterated_before_ending: int | None = None
    """Set if the consumer asked for an event after the ending."""
    responses: dict = field(default_factory=dict)
    """For each request's id, whether it was made after the ending."""
    upstream_failures: int = 0
    ready: set = field(default_factory=set)
    """The calls whose `CallReady` the consumer has had time to act on."""

    @property
    def ending(self):
        return self.plan.ending if self.ended_by else None

    @property
    def is_revoked(self):
        """A cancellation takes effect only later, when it makes the consumer leave the block."""
        return self.ending not in (None, *LEAVE_THE_BLOCK)

    @property
    def events(self):
        return self.iterated + self.returned

    @property
    def was_cut_short(self):
        return any(map(_is_aborted, self.events))

    @property
    def was_stopped(self):
        """`stop` does nothing once the run is over, but `interrupt` still ends the turn."""
        return self.ending == "interrupt" or (self.ending == "stop" and self.was_cut_short)

    def of(self, *kinds):
        return [event for event in self.events + self.denials if isinstance(event, kinds)]


def check_request(record, response_id, request):
    expect(not record.responses[response_id], 1, f"{response_id} was sent after the run's end")
    errors = [problem for problem in sp.check_request(request) if problem.severity == "error"]
    fault = fault_in(request) or errors
    expect(not fault, 4, f"an illegal request, {fault}: {request['messages']}")


def check_tool_start(record, call_id, was_made_under_defer):
    timeline = record.timeline
    # From any other thread, a Stop may come between the start and the tool's first line.
    is_late = record.is_revoked and record.ended_by == get_ident()
    expect(not is_late, 1, f"{call_id} started after the run's end")
    expect(call_id not in timeline.ran, 5, f"{call_id} ran twice")
    if call_id in timeline.deferred or (was_made_under_defer and is_risky(call_id)):
        expect(call_id in timeline.approved, 6, f"{call_id} ran without approval")
    if response_of(call_id) in record.responses:
        expect(call_id in record.ready, 7, f"{call_id} started before its CallReady was seen")


def check_restored(timeline, running_call_id=None):
    found = Snapshot(timeline.conversation)
    _check_results(timeline, found)
    if running_call_id:
        is_said = _may_have_taken_effect(found.results[running_call_id])
        expect(is_said, 5, f"{running_call_id} was saved while it ran, and its result hides that")
    waiting = (timeline.deferred - timeline.approved) & found.to_run
    expect(waiting <= found.deferred, 6, f"{waiting} no longer wait after restoring")
    expect(not timeline.approved & found.deferred, 6, "an approval was lost in restoring")


def check_entry(before, error):
    expect(not isinstance(error, sp.BusyError), 1, "no live run has the conversation")
    can_only_wait = bool(before.deferred) and before.deferred == before.to_run
    expect(can_only_wait == bool(error), 6, f"{error!r}, with {before.deferred} deferred")
    expect(not error or ("approve" in str(error) and "deny" in str(error)), 6, repr(error))


def check_unchanged(record):
    is_same = record.timeline.conversation.state() == record.after.state
    expect(is_same, 1, "the conversation changed after the run's end")


def check_run(record):
    _check_last_events(record)
    _check_nothing_is_repeated(record)
    _check_text(record)
    _check_calls(record)
    if record.ending not in LEAVE_THE_BLOCK:
        _check_nothing_is_left_open(record)


def _check_last_events(record):
    events, after = record.events, record.after
    retries = [notice for notice in record.of(sp.Notice) if notice.code == "retry"]
    failures = len(retries) + bool(record.error)
    expect(failures <= record.upstream_failures, 1, f"a good response failed: {record.error!r}")
    if record.is_revoked and record.iterated_before_ending is not None:
        expect(record.was_cut_short, 3, f"no Failed(aborted) after {record.ending}")
        if record.ending in RETURN_THE_EVENTS:
            late = record.iterated[record.iterated_before_ending :]
            expect(not late, 3, f"{late} came after {record.ending} had returned the events")
    if record.was_cut_short:
        expect(record.ending, 1, "a run was aborted that nobody had ended")
        expect(not record.error, 3, f"{record.error!r} was raised after {record.ending}")
        expect(_is_aborted(events[-1]), 3, f"the last event is {events[-1]}")
        expect(sum(map(_is_aborted, events)) == 1, 3, "Failed(aborted) came twice")
    elif record.error:
        expect(isinstance(record.iterated[-1], sp.Failed), 3, "an error came without Failed")
    elif not record.ending:
        is_waiting = after.deferred and after.deferred == after.to_run
        expect(after.end_reason or is_waiting, 6, "the run ended with work left to do")
    if record.was_stopped:
        expect(after.end_reason and not after.pending, 4, "the turn is open after a Stop")


def _check_nothing_is_repeated(record):
    closed = record.of(sp.CallFinished, sp.CallDropped)
    counts = Counter(_delivered_words(record))
    counts.update((e.type, e.message.id) for e in record.of(sp.MessageStarted, sp.MessageDone))
    counts.update(("ready", event.call.id) for event in record.of(sp.CallReady))
    # A server call opens again if the response with its result fails.
    counts.update(("closed", event.call.id) for event in closed if event.call.kind == "client")
    repeated = [key for key, count in counts.items() if count > 1]
    expect(not repeated, 3, f"delivered twice: {repeated}")


def _check_text(record):
    before, after = record.before.words, record.after.words
    expect(after[: len(before)] == before, 4, "earlier text has changed")
    new = after[len(before) :]
    kept = [word for word in new if word[0] in record.responses]
    # A Stop that comes before this run's first response keeps an earlier run's cut text.
    expect(kept == new or record.was_stopped, 1, "text of an earlier run has joined the history")
    delivered = _delivered_words(record)
    whole = {event.message.id for event in record.of(sp.MessageDone)}
    due = [word for word in delivered if record.was_stopped or word[0] in whole]
    if record.ending in LEAVE_THE_BLOCK:
        kept = kept[: len(due)]  # a response may have become whole unseen
    expect(kept == due, 4, f"the history has {kept}, and the events have {due}")


def _check_calls(record):
    before, after = record.before, record.after
    _check_results(record.timeline, after, is_latest=False)
    expect(before.results.items() <= after.results.items(), 1, "an earlier result has changed")
    for event in record.of(sp.CallFinished, sp.CallDropped):
        kept = after.results.get(event.call.id)
        if isinstance(event, sp.CallDropped):
            is_void = kept["is_error"] if kept else event.call.id not in after.calls
            expect(is_void, 4, f"{event.call.id} was dropped, but the history goes on with it")
        elif event.call.kind == "client":
            expect(kept == event.result.to_dict(), 4, f"the history has {kept} for {event}")
    if record.was_stopped:
        expect(after.calls == after.answered, 4, "the history has a call with no result")


def _check_nothing_is_left_open(record):
    before, after = record.before, record.after
    edges = record.of(sp.BlockStarted, sp.BlockDone)
    starts, ends = edges[::2], edges[1::2]
    is_paired = [(sp.BlockStarted, e.index) for e in ends] == [(type(e), e.index) for e in starts]
    expect(is_paired, 4, f"blocks do not pair up: {[(e.type, e.index) for e in edges]}")
    made = {event.block.id for event in starts if isinstance(event.block, sp.ToolCall)}
    unseen = {id for id in after.calls - made if response_of(id) in record.responses}
    expect(not unseen, 4, f"{unseen} joined the history with no event")
    closed = {event.call.id for event in record.of(sp.CallFinished, sp.CallDropped)}
    unclosed = (made | before.pending) - closed - after.pending
    if not record.of(sp.MessageStarted):
        # An earlier run's cut response, which a Stop now keeps, may have finished a server call.
        unclosed -= after.answered - after.results.keys()
    expect(not unclosed, 4, f"{unclosed} had neither CallFinished nor CallDropped")


def _check_results(timeline, snapshot, is_latest=True):
    """A snapshot that is not the latest may lack calls that have run since."""
    for call_id in timeline.ran if is_latest else timeline.ran & snapshot.results.keys():
        result = snapshot.results.get(call_id)
        is_true = result and (
            result["content"] == result_of(call_id) or _may_have_taken_effect(result)
        )
        expect(is_true, 5, f"{call_id} ran, but its result is {result}")
    for call_id in snapshot.results.keys() - timeline.ran:
        expect(snapshot.results[call_id].get("is_error"), 5, f"{call_id} succeeded unrun")


def _delivered_words(record):
    return words_in("".join(event.text for event in record.of(sp.TextDelta)))


def _may_have_taken_effect(result):
    return result.get("is_error") and "may have taken effect" in result["content"]


def _is_aborted(event):
    return isinstance(event, sp.Failed) and event.kind == "aborted"
