"""One small adapter for each kind of client that can send a request."""

from collections.abc import Callable
from typing import Any

from .aiohttp import AiohttpClient
from .client import Client
from .httpx import HttpxClient
from .sdk import SDKClient

__all__ = ["Client", "adapt"]


def adapt(
    client: Any, read_timeout: float | None, is_wanted: Callable[[], bool], open_telemetry: Any
) -> Client:
    """Silence may last `read_timeout`. Once `is_wanted` is false, nothing more is sent.

    `open_telemetry` replaces an SDK client's option of that name, unless it is None.
    """
    if hasattr(client, "messages"):
        return SDKClient(client, read_timeout, is_wanted, open_telemetry)
    if hasattr(client, "build_request"):
        return HttpxClient(client, read_timeout, is_wanted)
    if hasattr(client, "ws_connect"):
        return AiohttpClient(client, read_timeout)
    raise TypeError(f"a client is the SDK's, httpx's or aiohttp's, not {type(client).__name__}")
