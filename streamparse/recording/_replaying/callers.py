"""Who may call the server. Any page in the user's browser can send it a request."""

import re
from collections.abc import Mapping

_LOOPBACK = r"(?:(?:[a-z0-9-]+\.)*localhost|127(?:\.\d{1,3}){3}|\[::1\])"
_PORT = r"(?::\d+)?"
_LOCAL_ORIGIN = rf"https?://{_LOOPBACK}{_PORT}"


def objection(headers: Mapping[str, str], own_name: str, is_loopback: bool) -> str | None:
    # Withholding CORS headers only hides the answer: the request would still be sent and recorded.
    if "origin" in headers:
        if not re.fullmatch(_LOCAL_ORIGIN, headers["origin"]):
            return "only pages on localhost may call this server"
    elif headers.get("sec-fetch-site") == "cross-site":  # such as an image, which names no origin
        return "only pages on localhost may call this server"
    # A site can point a name of its own at this address, and so be of the same origin. On a
    # network, other programs need names that are not known here, as that of a container.
    is_browser = headers.get("user-agent", "").startswith("Mozilla/")
    own = rf"(?:{_LOOPBACK}|{re.escape(own_name.lower())}|[\d.]+|\[[\da-f:]+\]){_PORT}"
    if (is_loopback or is_browser) and not re.fullmatch(own, headers.get("host", "").lower()):
        return "this server answers only to its own address"
    return None


def cors(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """The response's headers for a caller to whom there is no objection."""
    if "origin" not in headers:
        return []
    allowed = {
        "access-control-allow-origin": headers["origin"],
        "access-control-allow-methods": headers.get("access-control-request-method"),
        "access-control-allow-headers": headers.get("access-control-request-headers"),
        "access-control-expose-headers": "*",
        "vary": "origin",
    }
    return [(name.encode(), value.encode("latin-1")) for name, value in allowed.items() if value]
