"""The SDK takes whatever a hook or a transport raises for a network fault, and retries it.

A turn must not pay for a response three times over a bug. Middleware could prevent that, but having
any makes a request a quarter dearer, and makes the SDK skip Bedrock's damaged frames. So the client
gets its own version of one private method, which differs only within a turn's requests. An SDK that
lacks the method only retries before it raises.
"""

import sys
from contextvars import ContextVar
from typing import Any

from ..faults import bug_in

MAKE_ERROR = "_make_connection_error"
_is_for_a_turn = ContextVar("streamparse.is_for_a_turn", default=False)


def raise_bugs_as_themselves(client: Any) -> None:
    """It holds for the current context, which must be the request's own."""
    _is_for_a_turn.set(True)
    if not hasattr(type(client), MAKE_ERROR) or MAKE_ERROR in vars(client):
        return

    def unless_a_bug(*arguments: Any, **options: Any) -> Any:
        if _is_for_a_turn.get() and (failure := sys.exception()) and (bug := bug_in(failure)):
            raise bug from bug.__cause__
        return getattr(type(client), MAKE_ERROR)(client, *arguments, **options)

    setattr(client, MAKE_ERROR, unless_a_bug)
