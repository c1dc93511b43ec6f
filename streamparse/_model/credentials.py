"""How a credential is told from other text, by its shape or by the name before it."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

SECRET_NAME = r"(?i)token$|key$|auth$|secret|password|credential|authorization|cookie"
"""For the name of a header, of a URL's parameter or of a request's field."""
SHORTEST_SECRET = 8

# How the keys of well-known services begin, and go on.
_SHAPES = {
    ("sk-ant-",): r"[\w-]{8,}",
    ("sk-proj-", "sk-svcacct-", "sk-or-", "sk_live_", "rk_live_", "github_pat_"): r"[\w-]{16,}",
    ("glpat-", "xoxb-", "xoxp-", "xapp-", "ya29.", "AIza"): r"[\w-]{20,}",
    ("sk-", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "hf_", "npm_"): r"[A-Za-z0-9]{20,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}\b",
    ("ABSK", "bedrock-api-key-"): r"[\w+/]{40,}=*",
    ("eyJ",): r"[\w-]{8,2000}\.eyJ[\w-]+\.[\w-]+",
    (
        "-----BEGIN",
    ): r"[A-Z ]{0,20} PRIVATE KEY-----(?:[\w\s+/=]|\\+[nr/])+(?:-----END[A-Z ]+-----)?",
}
OPENINGS = [opening for openings in _SHAPES for opening in openings]
_SHAPED = "|".join(re.escape(start) + rest for starts, rest in _SHAPES.items() for start in starts)
_INSIDE_A_WORD = r"(?<=[A-Za-z0-9+])(?<!\\[nrt])(?<!%[0-9A-F]{2})(?!sk-ant-)"

_LABEL = (
    r"(?i:(?:api|access|secret|private|subscription)[_-]?key|secret|passw(?:or)?d|authorization"
    r"|(?:auth|access|refresh|session|security|api|bot)[_-]?token|-auth|cookie)"
)
_LABELLED = (
    rf"(?:(?:{_LABEL}|(?P<weak>_KEY|_TOKEN))\\?[\"']? ?[:=] ?\\?[\"']?"
    r"(?:(?:Bearer|Basic|Token) )?|Bearer "
    r"|[?&](?i:token|sig|(?:x-amz-|x-goog-)?signature)=)(?P<value>[\w.+/=~%-]{8,}+)(?![(\[])"
    r"|://[^\s/:@\"\[]{0,200}:(?P<in_url>[^\s/@\"\\$<{\[]+)@"
)
# A password may hold any character. The text may be JSON, whose own quotes must stay.
_PASSWORD = r"""(?x)
    (?P<label>(?i:passw(?:or)?d|passphrase|secret(?:[_-]?key)?))
    (?P<sign>(?:\\?["'])?[ ]?[:=][ ]?)
    (?: (?P<quote>\\?["'])(?![\s,:+)}\]])
        (?P<quoted>(?:(?!(?P=quote)|"[,:}\]])(?:[^\\\n]|\\.)){1,256}+)(?P=quote)
      | (?:\\?["'])?(?![=,:+)}\]>|])
        (?P<bare>(?:[^\s"'`\\]|\\[^nrt"'\s]|["'`](?=\w)){1,256}+)
    )"""
_PLACEHOLDER = (
    r"\$[{(].*|\$[A-Z_][A-Z\d_]*|\$[a-z_>-]+|[<{\[].*[>}\]]|%\(.*|%\w+%|[\W_xX]+|[~.]*/[a-z.]+/.*"
    r"|[A-Z]+(_[A-Z\d]+)+|(?i:none|null|true|false|string|undefined|required|change_?me)"
    r"|(?i:passw(or)?d|secret|([a-z]+ )*your[a-z _.-]*)"
    # A form's labels and messages, and the names of hashes, encodings and types.
    r"|(?i:(enter|confirm|repeat|new|current|forgot|reset|change|invalid|wrong|incorrect)"
    r"( [a-z]+){,2} password[.:?!]?|passwords? (is|must|should|do|cannot) [a-z\d ,.]+)"
    r"|(?i:sha-?(1|256|512)|argon2(id)?|pbkdf2|base64|utf-?8|wpa[23]|aes-?(128|256)|bytes32)"
)
_CODE = (
    r"[<{\[(].*|[A-Za-z_][\w.:]*[(\[<].*"
    r"|(?=.*(?:[._]|->|::))(?:[A-Za-z_]++\d{0,2}+(?:\??\.|->|::|(?=_)|\Z))++"
)
_CURL_USER = r"curl [^\n]{0,300}?(?<= )(?:-u|--user) [^\s:]{1,100}:([^\s\"'\\$<{\[]{4,256})"
_SHORTEST_PASSWORD = 4
_LABEL_HINTS = ("key", "secret", "pass", "auth", "token", "cookie", "bearer", "://", "curl ")
_PLAIN_PART = r"[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,3}\d{0,2}|[A-Z]{1,4}|\d{0,8}|v\d+[a-z]+\d?"


def shaped(text: str) -> Iterator[Span]:
    """Where there are keys of well-known services."""
    for found in re.finditer(_SHAPED, text, re.ASCII):
        if not re.compile(_INSIDE_A_WORD).match(text, found.start()):
            yield found.span()


def labelled(text: str) -> Iterator[Span]:
    """Where there are values such as those of `DB_PASSWORD=...` and `Authorization: ...`.

    The spans come in no order, and may overlap.
    """
    if not may_have_labels(text):
        return
    for found in re.finditer(_LABELLED, text, re.ASCII):
        if found["in_url"]:
            yield found.span("in_url")
        elif _is_literal(value := found["value"].rstrip(".")) and (
            not found["weak"] or is_random(value, 8)  # `SORT_KEY` and `S3_KEY` name no credentials
        ):
            yield found.start("value"), found.start("value") + len(value)
    yield from (found.span(1) for found in re.finditer(_CURL_USER, text))
    for found in re.finditer(_PASSWORD, text, re.ASCII):
        value = found["quoted"] or found["bare"].rstrip(".,:;)}]")
        if _is_password(value, found):
            start = found.start("quoted" if found["quoted"] else "bare")
            yield start, start + len(value)


def may_have_labels(text: str) -> bool:
    """Far quicker than the search."""
    return any(map(text.lower().__contains__, _LABEL_HINTS))


def is_token(word: str) -> bool:
    """Whether it is something other than words, dates and small numbers."""
    parts = re.split(r"[-_.:/,+ ]", word)
    says_so = len(parts) > 1 and re.search(r"(?i)secret|token|passw|(\b|_)key(\b|_)", word)
    is_plain = all(re.fullmatch(_PLAIN_PART, part) for part in parts)
    return len(word) >= SHORTEST_SECRET and bool(says_so or not is_plain)


def is_random(word: str, shortest: int = 16) -> bool:
    """Whether it has a long run of letters and digits, as no name has."""
    runs = re.findall(rf"[^\W_]{{{shortest},}}", word)
    return not all(run.isalpha() or run.isdigit() for run in runs)


def _is_password(value: str, found: re.Match[str]) -> bool:
    """As against a placeholder, code or prose."""
    if len(value) < _SHORTEST_PASSWORD or "[redacted" in value or re.fullmatch(_PLACEHOLDER, value):
        return False
    if found["quoted"]:
        return True
    is_setting = found["label"].isupper() and found["sign"] == "="
    if re.search("[\"']", found["sign"]) or re.fullmatch(_CODE, value):
        return is_setting and not re.search(r"[(\[](.*[)\]\"']|$)|^\D+\.\D+$", found["bare"])
    is_word = re.fullmatch(
        r"(?i)[*_]*[^\W\d]+([-'][^\W\d]+)*[*_!?:]*|(passw|secret)[a-z]*\d", value
    )
    return is_setting or not (is_word or value.isdigit() or not re.search("[!-~]", value))


def _is_literal(value: str) -> bool:
    """As against a variable or a path, which may stand in the same place in code."""
    if re.match(r"[~.]*/[a-z.]+/", value) or not re.search("[A-Za-z]", value):
        return False
    if re.fullmatch(r"[A-Za-z_.]++(?:\d{1,2}+(?:[_.][A-Za-z_.]++|\Z))*+", value):
        return is_random(value)
    return is_token(value) or bool(re.search(r"\d", value))
