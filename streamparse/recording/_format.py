"""The lines of our own recordings. Every release must open what earlier releases wrote."""

from msgspec import Struct

from .._model.wire import JSONObject
from ._items import Ending

FORMAT = "streamparse.recording"
VERSION = 1
PROMPT = "prompt"
"""The notice that holds a log's prompt. As a notice, it opens in every release."""


class Request(Struct, omit_defaults=True):
    t: float | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    body: JSONObject | None = None


class Line(Struct, omit_defaults=True, gc=False):
    """Which keys a line has says what it is."""

    format: str | None = None
    version: int | None = None
    id: int | None = None
    t: float | None = None
    status: int | None = None
    headers: dict[str, str] | None = None
    custom_id: str | None = None
    request: Request | None = None
    text: str | None = None
    base64: bytes | None = None
    end: Ending | None = None
    result: JSONObject | None = None
    notice: str | None = None
    detail: str | None = None
