"""A chat back end for `useChat` and AG-UI, as an ASGI application. It needs the `chat` extra."""

from .._transport.extras import require

require("starlette", "chat", "streamparse.chat")

from ._app import Chat  # noqa: E402
from ._stores.store import StoreError  # noqa: E402

__all__ = ["Chat", "StoreError"]
