"""A user's UI message as content for the API. No file is fetched: they come as `data:` URLs."""

from base64 import b64decode, b64encode
from urllib.parse import unquote_to_bytes

from .._model.wire import JSONObject, nested_text
from ._asks import Refused

_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_PDF = "application/pdf"
_LONGEST_TITLE = 200


def content_of(message: JSONObject) -> list[JSONObject]:
    blocks = []
    for part in message["parts"]:
        if part["type"] == "file":
            blocks.append(_file_block(part))
        elif part["type"] == "text":
            if (text := nested_text(part, "text")) is None:
                raise Refused(400, "A text part has no text.")
            blocks += [{"type": "text", "text": text}] if text.strip() else []
    if not blocks:
        raise Refused(400, "The message is empty.")
    return blocks


def _file_block(part: JSONObject) -> JSONObject:
    url, name = nested_text(part, "url") or "", nested_text(part, "filename")
    if (media_type := nested_text(part, "mediaType")) is None:
        raise Refused(400, "A file part has no mediaType.")
    media_type = media_type.partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
    is_binary = media_type in (*_IMAGES, _PDF)
    if is_binary and url.startswith("https://"):
        source = {"type": "url", "url": url}  # for the API to fetch
    elif is_binary:
        data = b64encode(_bytes_in(url)).decode()
        source = {"type": "base64", "media_type": media_type, "data": data}
    else:
        source = {"type": "text", "media_type": "text/plain", "data": _text_in(_bytes_in(url))}
    if media_type in _IMAGES:
        return {"type": "image", "source": source}
    title = {"title": name[:_LONGEST_TITLE]} if name else {}
    return {"type": "document", "source": source, **title}


def _bytes_in(url: str) -> bytes:
    head, _, payload = url.partition(",")
    if not head.startswith("data:"):
        raise Refused(400, "A file needs a data: URL. An image or a PDF may have an https: one.")
    try:
        data = unquote_to_bytes(payload)
        data = b64decode(data, validate=True) if head.endswith(";base64") else data
    except ValueError:
        raise Refused(400, "A file's data is not valid base64.") from None
    if not data:
        raise Refused(400, "A file is empty.")
    return data


def _text_in(data: bytes) -> str:
    """Browsers give Markdown and source code all kinds of media types, or none."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        kinds = "JPEG, PNG, GIF, WebP, PDF, or text in UTF-8"
        raise Refused(400, f"A file must be {kinds}.") from None
