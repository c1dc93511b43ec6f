"""Telling what bytes are when they are not events: a cut frame, a JSON body, another format."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any

from .._decoding import strict_json
from .._decoding.sse import read_frame
from .._model.errors import APIError, LimitError, ProtocolError, TruncatedError, excerpt
from .._model.secrets import Secrets
from .._model.wire import JSONObject, nested, nested_text
from .deep_inputs import quote_deep_inputs

END_MARKER = b"[DONE]"


def is_cut_frame(frame: bytes) -> bool:
    """Whether the last bytes of a body are the beginning of an event, and not all of it."""
    name, data, _, _ = read_frame(frame + b"\n\n")
    if not data:
        return data is not None or bool(name) or b"event: ".startswith(frame) or frame in b"data"
    try:
        strict_json.decode(data)
    except ValueError:
        return data.strip() != END_MARKER
    except LimitError:
        pass  # whoever reads the event will say so
    return False


def may_hold_content(cut_frame: bytes, is_inside_message: bool) -> bool:
    """Whether losing this frame matters. Losing a ping or the last word of a stream does not."""
    if is_inside_message:
        return bool(re.search(rb"content_|message_d|message_sta|error", cut_frame))
    if re.search(rb"ping|message_sto", cut_frame[:40]):
        return False
    return b"event: message_start".startswith(cut_frame) or bool(
        re.search(rb"{|_start|error", cut_frame)
    )


def is_error(untyped: Any) -> bool:
    """Gateways and Bedrock send errors that have no `type`."""
    return bool(nested(untyped, "error") or nested_text(untyped, "message"))


def read_document(received: bytes, secrets: Secrets) -> bytes:
    """A body with no events is of use only if it is a whole message or an error."""
    body = secrets.clean_bytes(received)
    try:
        document = strict_json.decode(body.rstrip())
    except LimitError:
        if (shallow := quote_deep_inputs(received)) == received:
            raise
        return read_document(shallow, secrets)
    except strict_json.Unfinished:
        if body.lstrip().startswith(b"{"):
            raise TruncatedError(f"the body is JSON that ends early: {excerpt(body)}") from None
    except ValueError:
        if body.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise ProtocolError("the body is UTF-16, but an event stream is UTF-8") from None
    else:
        kind = nested(document, "type")
        if kind == "message":
            return received
        if kind == "error" or is_error(document):
            raise APIError.from_body(document)
    raise ProtocolError(f"the body is no event stream; it begins {excerpt(body.rstrip())}")


def foreign_stream(first_event: JSONObject) -> ProtocolError:
    is_openai = "choices" in first_event or str(first_event.get("type")).startswith("response.")
    whose = "OpenAI's" if is_openai else "Gemini's" if "candidates" in first_event else "another"
    keys = excerpt(", ".join(first_event))  # not its values, which might be credentials
    return ProtocolError(
        f"the stream is in {whose} format, not Claude's; its first keys are {keys}"
    )
