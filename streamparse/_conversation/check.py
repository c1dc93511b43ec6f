"""`check_request`: find what the API would refuse, before sending it."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._model.message import plain_history
from .._model.rules import is_claude
from .._model.wire import JSONObject, plain
from .cache_marks import MARKED_SETTINGS, MOST_MARKS, marks_in, marks_in_settings
from .check_messages import check_messages
from .check_tools import check_tools
from .problems import Problem, error, newer_version
from .settings import given_keys


def check_request(request: Mapping[str, Any], *, zdr: bool = False) -> list[Problem]:
    """Find what the API would refuse in a request's history and tools, without sending it.

    What it does not know, it lets pass, and it reads no files. `streamparse check` runs it on a
    JSON file.

    Args:
        request: The arguments of `messages.create` as a dict. It may hold the SDK's objects.
        zdr: Whether to report settings of the web tools that break Zero Data Retention. Nothing
            else is checked for that.

    Returns:
        The problems, or an empty list if it finds none.
    """
    body = given_keys(request)
    if isinstance(extra := body.get("extra_body"), dict):
        body |= extra
    listed = body.get("messages")
    messages = plain_history(
        message if isinstance(message, dict) or hasattr(message, "role") else {}
        for message in (listed if isinstance(listed, (list, tuple)) else ())
    )
    body |= {key: plain(body.get(key)) for key in MARKED_SETTINGS}
    return [
        *check_messages(messages, body),
        *check_tools(body["tools"], zdr),
        *_check_settings(messages, body),
    ]


def _check_settings(messages: list[JSONObject], body: JSONObject) -> Iterator[Problem]:
    marks = [*marks_in_settings(body.get), *marks_in(messages, "messages")]
    if len(marks) > MOST_MARKS:
        text = f"The request has {len(marks)} cache marks, and may have {MOST_MARKS}."
        yield error("too_many_cache_marks", marks[MOST_MARKS], text, "Remove the earliest.")
    for key in ("temperature", "top_p", "top_k") if is_claude(body.get("model")) else ():
        if body.get(key) is not None:
            yield newer_version("sampling_setting", key, f"`{key}`")
