"""The states of a turn, and every transition between them.

A turn is all that follows one user message: responses, tool calls and their results. It is over
once the conversation has an `end_reason`. Until then it is driven by *runs*, one at a time. A turn
may take several, as when one fails, or ends to wait for a person.

A run begins by claiming the conversation, and only the holder of a live claim may send a request,
start a tool or change the history. The claim is always in one `Phase`:

                +-------------------- SETTLE --------------------+
                v                                                |
    (claim) -> READY ------------------ CALL ---------------> CALLING
               | | ^ ^
               | | | +-- RESUME -- BACKING_OFF <-- RETRY --+
               | | +------------------- SETTLE ------------+
               | +--------------------- SEND ---------> RECEIVING
               +-- FAIL --> FAILING <-- FAIL --------------+
               |              |
               +-- FINISH --> ENDED            any live phase -- REVOKE --> REVOKED

`stop`, `interrupt`, `abort`, `add_user` and leaving the `with` block revoke the claim. Whoever
revokes it also tidies the conversation, at once and under its lock. The run has nothing left to do
then but hand out its last events, so the next run need not wait for it.

A client call that is ready has a `Permit`. Permits belong to the conversation and are saved with
it, so they hold whichever run comes next, in whichever process:

    FREE -- DEFER --> DEFERRED -- APPROVE --> APPROVED -- START --> STARTED
     | ^                 |                                             ^
     | +---- RELEASE ----+                                             |
     +------------------------------- START ---------------------------+

    FREE -- HAND_OVER --> ELSEWHERE -- TAKE_BACK --> FREE

A run that has a `defer` function defers every new call, and releases those that the function lets
pass, so a call is never free because nobody had time to ask. Nothing leads out of STARTED, so no
call runs twice. A result, from a tool or from `deny`, ends the call and its permit in any state.
A call is ELSEWHERE while the last run had `None` for its tool. An eager call is STARTED before it
is ready, and loses its permit if it is dropped.
"""

from enum import StrEnum, auto


class Phase(StrEnum):
    READY = auto()
    """Between two steps. What comes next is read off the conversation."""
    RECEIVING = auto()
    BACKING_OFF = auto()
    CALLING = auto()
    FAILING = auto()
    """`Failed` is on its way to the consumer, and the error follows it."""
    ENDED = auto()
    REVOKED = auto()


class Step(StrEnum):
    SEND = auto()
    CALL = auto()
    SETTLE = auto()
    RETRY = auto()
    RESUME = auto()
    FAIL = auto()
    FINISH = auto()
    REVOKE = auto()


PHASES: dict[Phase, dict[Step, Phase]] = {
    Phase.READY: {
        Step.SEND: Phase.RECEIVING,
        Step.CALL: Phase.CALLING,
        Step.FAIL: Phase.FAILING,
        Step.FINISH: Phase.ENDED,
        Step.REVOKE: Phase.REVOKED,
    },
    Phase.RECEIVING: {
        Step.SETTLE: Phase.READY,
        Step.RETRY: Phase.BACKING_OFF,
        Step.FAIL: Phase.FAILING,
        Step.REVOKE: Phase.REVOKED,
    },
    Phase.BACKING_OFF: {Step.RESUME: Phase.READY, Step.REVOKE: Phase.REVOKED},
    Phase.CALLING: {Step.SETTLE: Phase.READY, Step.REVOKE: Phase.REVOKED},
    Phase.FAILING: {Step.FINISH: Phase.ENDED, Step.REVOKE: Phase.REVOKED},
    Phase.ENDED: {},
    Phase.REVOKED: {},
}
LIVE = frozenset(phase for phase, steps in PHASES.items() if steps)


class Permit(StrEnum):
    FREE = auto()
    DEFERRED = auto()
    APPROVED = auto()
    STARTED = auto()
    ELSEWHERE = auto()


class Act(StrEnum):
    DEFER = auto()
    RELEASE = auto()
    APPROVE = auto()
    START = auto()
    HAND_OVER = auto()
    TAKE_BACK = auto()


PERMITS: dict[Permit, dict[Act, Permit]] = {
    Permit.FREE: {
        Act.DEFER: Permit.DEFERRED,
        Act.START: Permit.STARTED,
        Act.HAND_OVER: Permit.ELSEWHERE,
    },
    Permit.DEFERRED: {Act.RELEASE: Permit.FREE, Act.APPROVE: Permit.APPROVED},
    Permit.APPROVED: {Act.START: Permit.STARTED},
    Permit.STARTED: {},
    Permit.ELSEWHERE: {Act.TAKE_BACK: Permit.FREE},
}


class Permits:
    """The permit of each call, by its id."""

    def __init__(self, given: dict[str, Permit]) -> None:
        self.given = given
        """A call that is not here is free."""

    def of(self, call_id: str) -> Permit:
        return self.given.get(call_id, Permit.FREE)

    def apply(self, call_id: str, act: Act) -> bool:
        """Make the transition if there is one, and say whether there was."""
        if is_allowed := act in PERMITS[self.of(call_id)]:
            self.given[call_id] = PERMITS[self.of(call_id)][act]
        return is_allowed

    def end(self, call_id: str) -> None:
        self.given.pop(call_id, None)
