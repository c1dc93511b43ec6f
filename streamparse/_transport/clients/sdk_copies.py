"""The copy of an SDK client that a turn sends with, where options must be other than the user's."""

import sys
from typing import Any
from weakref import WeakKeyDictionary

from ..faults import bug_in

_MAKE_ERROR = "_make_connection_error"
# Making a copy costs a fifth of a short response, so it is kept until its original changes.
_copies: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()


def adjusted(client: Any, open_telemetry: Any) -> Any:
    if not ((client.max_retries > 0 or open_telemetry) and _is_safe_to_copy(client)):
        return client
    version = open_telemetry, [*map(id, vars(client).values())]
    if (kept := _copies.get(client)) is None or kept[0] != version:
        copy = client.copy(open_telemetry=open_telemetry)
        _raise_bugs_as_themselves(copy)
        kept = _copies[client] = version, copy
    return kept[1]


def _is_safe_to_copy(client: Any) -> bool:
    """A copy would lack what a subclass or a patch has added."""
    kind = type(client)
    is_plain = kind.__module__.partition(".")[0] == "anthropic" and hasattr(kind, "open_telemetry")
    return is_plain and not any(
        "create" in vars(m) for m in (client.messages, client.beta.messages)
    )


def _raise_bugs_as_themselves(copy: Any) -> None:
    """The SDK takes whatever a hook or a transport raises for a network fault, and retries it.

    Middleware could undo that, but having any makes a request a quarter dearer, and makes the SDK
    skip Bedrock's damaged frames. An SDK that lacks this method only retries before it raises.
    """
    make_error: Any = getattr(copy, _MAKE_ERROR, None)

    def unless_a_bug(*arguments: Any, **options: Any) -> Any:
        if (failure := sys.exception()) and (bug := bug_in(failure)):
            raise bug from bug.__cause__
        return make_error(*arguments, **options)

    setattr(copy, _MAKE_ERROR, unless_a_bug)
