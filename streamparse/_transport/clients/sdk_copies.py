"""The copy of an SDK client that a traced turn sends with, so that the SDK writes on our spans."""

from typing import Any
from weakref import WeakKeyDictionary

from .sdk_bugs import MAKE_ERROR

# Making a copy costs a fifth of a short response, so it is kept until its original changes.
_copies: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()


def with_telemetry(client: Any, open_telemetry: Any) -> Any:
    if not (open_telemetry and _is_safe_to_copy(client)):
        return client
    version = open_telemetry, [*map(id, vars(client).values())]
    if (kept := _copies.get(client)) is None or kept[0] != version:
        kept = _copies[client] = version, client.copy(open_telemetry=open_telemetry)
    return kept[1]


def _is_safe_to_copy(client: Any) -> bool:
    """A copy would lack what a subclass or a patch has added."""
    if not (_is_the_sdks(client) and hasattr(type(client), "open_telemetry")):
        return False
    resources = client.messages, client.beta.messages
    return all(_is_the_sdks(part) and not _is_patched(part) for part in (client, *resources))


def _is_the_sdks(part: object) -> bool:
    return type(part).__module__.partition(".")[0] == "anthropic"


def _is_patched(part: object) -> bool:
    return any(
        callable(getattr(type(part), name, None)) for name in vars(part).keys() - {MAKE_ERROR}
    )
