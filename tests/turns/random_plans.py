"""What is to happen in one run: its options, and who ends it early, how and where."""

from dataclasses import dataclass

STOPS = ("stop", "interrupt")
RETURN_THE_EVENTS = ("interrupt", "abort", "add_user")
LEAVE_THE_BLOCK = ("break", "raise", "cancel_scope", "cancel_task")

_MOST_VISITS = {
    "event": 30,
    "call_ready": 2,
    "call_finished": 2,
    "failed": 1,
    "backoff": 1,
    "defer": 2,
    "edit_request": 2,
    "request": 2,
    "chunk": 12,
    "word": 3,
    "tool": 2,
}
_CONSUMER_PLACES = ["event", "event", "call_ready", "call_finished", "failed", "backoff"]
_OTHER_PLACES = ["defer", "edit_request", "request", *["chunk", "word", "tool"] * 3]


@dataclass(frozen=True)
class Plan:
    """The default is a run that nothing disturbs."""

    ending: str | None = None
    place: str | None = None
    visit: int = 0
    """The ending is set off when `place` has been passed this many times."""
    actor: str = "here"
    """Whoever is at `place`, or another "thread" or "task" after `delay`."""
    delay: float = 0
    hands_over: bool = False
    """Whether the next run begins before this one has been drained and left."""
    defers: bool = False
    coalesce: float | None = None
    max_retries: int = 0
    failure_rate: float = 0
    is_calm: bool = True


def random_plan(rng, backend):
    is_async = backend != "sync"
    endings = [None, *STOPS, *STOPS, "stop", "abort", "add_user", "break", "raise"]
    endings += ["cancel_scope"] * is_async + ["cancel_task"] * (backend == "asyncio")
    ending = rng.choice(endings)
    if ending in ("break", "raise"):
        place, actor = rng.choice(_CONSUMER_PLACES), "here"
    elif ending in LEAVE_THE_BLOCK:
        place, actor = rng.choice(_CONSUMER_PLACES + _OTHER_PLACES), "task"
    else:
        place = rng.choice(_CONSUMER_PLACES + _OTHER_PLACES) if ending else None
        actor = rng.choice(["here", "thread", "task" if is_async else "thread"])
    return Plan(
        ending,
        place,
        visit=rng.randrange(_MOST_VISITS.get(place, 1)),
        actor=actor,
        delay=rng.choice([0, 0, rng.uniform(0, 0.004)]),
        hands_over=ending not in LEAVE_THE_BLOCK and rng.random() < 0.4,
        defers=place == "defer" or rng.random() < 0.4,
        coalesce=rng.choice([None, None, 0.001, 3600, 3600]) if is_async else None,
        max_retries=rng.randint(place == "backoff", 2),
        failure_rate=0.7 if place == "failed" else 0.15,
        is_calm=False,
    )
