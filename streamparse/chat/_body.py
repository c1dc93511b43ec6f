"""Reading a request's JSON, in bounded memory and only from the application's own pages."""

from starlette.requests import ClientDisconnect, Request

from .._model.limits import MIB
from ._asks import Refused

_LARGEST = 32 * MIB  # the API takes no more
_TOO_LARGE = f"The request is larger than {_LARGEST // MIB} MB. Only its newest message is needed."


async def read_body(request: Request) -> bytes:
    require_json(request)
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > _LARGEST:
        raise Refused(413, _TOO_LARGE)
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > _LARGEST:
                raise Refused(413, _TOO_LARGE)
    except ClientDisconnect:
        raise Refused(400, "The request ended early.") from None
    return bytes(body)


def require_json(request: Request) -> None:
    """A browser lets another site send this type only if the application's CORS allows it."""
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise Refused(415, "The request's content-type must be application/json.")
