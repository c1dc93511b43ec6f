"""What each stop reason means for a response's calls, its content and its turn."""

from typing import NamedTuple


class Stop(NamedTuple):
    runs_calls: bool = False
    """Client calls survive it."""
    cuts: bool = False
    """It may come in the middle of a block."""
    continues: bool = False
    """The content goes back with no user message."""
    discards: bool = False
    """The response stays out of the history."""


_STOPS: dict[str | None, Stop] = {
    "tool_use": Stop(runs_calls=True),
    "end_turn": Stop(runs_calls=True),  # gateways say this where the API says `tool_use`
    "stop_sequence": Stop(),
    "pause_turn": Stop(continues=True),
    "compaction": Stop(continues=True),
    "refusal": Stop(cuts=True, discards=True),
    "schema_enforcement_failed": Stop(cuts=True, discards=True),
    "max_tokens": Stop(cuts=True),
    "server_timeout": Stop(cuts=True),
    "model_context_window_exceeded": Stop(cuts=True),
}
_ANY_OTHER = Stop(cuts=True)  # none, or one that is new
STOP_REASONS = frozenset(filter(None, _STOPS))


def meaning_of(stop_reason: str | None) -> Stop:
    return _STOPS.get(stop_reason, _ANY_OTHER)
