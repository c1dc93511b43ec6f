"""Taking the credentials out of a URL, and leaving what says which resource it is."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from .credentials import SECRET_NAME, is_token

BLANK = "[redacted]"
_PARTS = r"(?s)([^/?#]*//)?(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(.*)"
_SIGNATURE = r"(?i)(^|[-_])(sig|signature|hmac|jwt|pass|pwd)$|accesskeyid|accessid"
# These come with a signature, and change whenever it does.
_SIGNING = r"(?i)x-(amz|goog)-.*|expires|policy|key-pair-id|s[eptvr]|spr|sk[a-z]{1,3}"
_NAMES_A_THING = r"(?i)(.*id|v|version|hash|name|file|path|url|src|q|query|text)"
_MODEL_IN_PATH = r"(?=/models?/.+(?:[rR]awPredict|/invoke[\w-]*|/count-tokens)/?$)"


class Stripped(NamedTuple):
    url: str
    secrets: list[str]
    suspects: list[str]
    """What was taken out and may as well be a mere name."""


def strip(url: str, is_endpoint: bool) -> Stripped:
    """An endpoint is the API or an MCP server, where any token is taken for a credential.

    In the URL of an image or a document, a token may be what picks it.
    """
    scheme, user, host, path, rest = re.findall(_PARTS, url)[0]
    secrets, suspects = [user.partition(":")[2] or user], []
    if is_endpoint:
        base, *model = re.split(_MODEL_IN_PATH, path, maxsplit=1)
        suspects += [part for part in base.split("/") if _is_secret_segment(part)]
        path = "/".join(BLANK if p in suspects else p for p in base.split("/")) + "".join(model)
    fields = re.findall(r"([?&#])(?:([^=&#]*)=)?([^&#]*)", rest)
    is_signed = any(re.search(_SIGNATURE, name) for _, name, _ in fields)
    kept = ""
    for mark, name, value in fields:
        looks_secret = is_token(unquote(value)) and not value.startswith("[redacted")
        is_named = re.search(SECRET_NAME, name) and (looks_secret or name.lower() != "key")
        if is_named or re.search(_SIGNATURE, name):
            secrets.append(value)
        elif is_endpoint and looks_secret:
            suspects.append(value)
        elif not (is_signed and re.fullmatch(_SIGNING, name)):
            if looks_secret and len(value) >= 16 and not re.fullmatch(_NAMES_A_THING, name):
                suspects.append(value)
                value = _fingerprint(value)
            kept += ("?" if mark == "&" and not kept else mark) + f"{name}=" * bool(name) + value
    return Stripped(scheme + host + path + kept, secrets, suspects)


def _is_secret_segment(part: str) -> bool:
    return part != BLANK and not re.match("count[-_]tokens", part) and is_token(unquote(part))


def _fingerprint(value: str) -> str:
    """Keeps requests apart that differ only in a value which is not safe to write."""
    from hashlib import sha256

    return f"[redacted:{sha256(value.encode(errors='replace')).hexdigest()[:12]}]"
