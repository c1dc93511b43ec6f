"""`check_request`: find what the API would refuse, before sending it."""

from collections.abc import Mapping
from typing import Any

from .._model.message import plain_history
from .._model.wire import plain
from .check_messages import check_messages
from .check_tools import check_tools
from .problems import Problem
from .settings import given_keys


def check_request(request: Mapping[str, Any], *, zdr: bool = False) -> list[Problem]:
    """The problems in a request's history and tools. What it does not know, it lets pass.

    With `zdr`, tool settings that break Zero Data Retention are errors too.
    """
    body = given_keys(request)
    if isinstance(extra := body.get("extra_body"), dict):
        body |= extra
    listed = body.get("messages")
    messages = plain_history(
        message if isinstance(message, dict) or hasattr(message, "content") else {}
        for message in (listed if isinstance(listed, (list, tuple)) else ())
    )
    body["tools"] = plain(body.get("tools"))
    return [*check_messages(messages, body), *check_tools(body["tools"], zdr)]
