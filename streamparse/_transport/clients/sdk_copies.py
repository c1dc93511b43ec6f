"""The copy of an SDK client that a turn sends with, where options must be other than the user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from ..faults import bug_in

# Making a copy costs a fifth of a short response, so it is kept until its original changes.
_copies: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()


def adjusted(client: Any, open_telemetry: Any) -> Any:
    # With any middleware, the SDK reads Bedrock's frames itself, and skips those that are damaged.
    is_raw_bedrock = "Bedrock" in type(client).__name__ and not getattr(client, "middleware", ())
    unwraps = client.max_retries > 0 and not is_raw_bedrock
    if not ((unwraps or open_telemetry) and _is_safe_to_copy(client)):
        return client
    version = open_telemetry, [*map(id, vars(client).values())]
    if (kept := _copies.get(client)) is None or kept[0] != version:
        ours = [_async_unwrap if hasattr(client, "__aenter__") else _unwrap] if unwraps else []
        copy = client.copy(middleware=[*client.middleware, *ours], open_telemetry=open_telemetry)
        kept = _copies[client] = version, copy
    return kept[1]


def _is_safe_to_copy(client: Any) -> bool:
    """A copy would lack what a subclass or a patch has added."""
    kind = type(client)
    is_plain = kind.__module__.partition(".")[0] == "anthropic" and hasattr(kind, "open_telemetry")
    return is_plain and not any(
        "create" in vars(m) for m in (client.messages, client.beta.messages)
    )


@contextmanager
def _raising_bugs_as_themselves() -> Iterator[None]:
    """The SDK takes whatever a hook or a transport raises for a network fault, and retries it."""
    try:
        yield
    except Exception as failure:
        if (bug := bug_in(failure)) is None or bug is failure:
            raise
        raise bug from bug.__cause__


def _unwrap(request: Any, call_next: Any) -> Any:
    with _raising_bugs_as_themselves():
        return call_next(request)


async def _async_unwrap(request: Any, call_next: Any) -> Any:
    with _raising_bugs_as_themselves():
        return await call_next(request)
