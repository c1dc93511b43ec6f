"""Recorded responses, each found by the request that it answered."""

import threading
from collections.abc import Callable, Iterable
from copy import deepcopy

from msgspec import Struct

from ..._model.errors import error_body
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from .. import _secrets
from .._items import Response
from . import answers, matching
from .matching import Edit

_Behind = dict[str, set[str]]
_SAME_FINGERPRINT = (
    "this request differs from an earlier one only in a secret, and the two secrets have the same "
    "fingerprint, so the recording cannot tell whose response is whose. Change one of the secrets."
)


class Found(Struct, frozen=True):
    number: int
    """Its place among the shelf's responses, from 1."""
    response: Response


class Miss(Struct, frozen=True):
    explanation: str

    @property
    def response(self) -> Response:
        """An error in the API's shape, which no client retries."""
        body = error_body("invalid_request_error", f"streamparse: {self.explanation}")
        response = answers.http_error(400, body)
        response.headers["x-should-retry"] = "false"
        return response


class _Pile(Struct):
    """The responses to equal requests."""

    asked: JSONObject
    found: list[Found] = []
    taken: int = 0
    behind: _Behind = {}
    """The secrets that its fingerprints stood for when it was first asked for."""

    def claim(self, behind: _Behind) -> bool:
        """Whether these are its secrets. Short ones may differ and yet share a fingerprint."""
        return all(self.behind.setdefault(mark, found) == found for mark, found in behind.items())


class Shelf:
    """Unless `match`, or if none of them has a request, responses answer anything, in order.

    With `repeat`, the last response to a request answers it from then on. Threads may share it.
    """

    def __init__(
        self,
        responses: Iterable[Response] = (),
        *,
        match: bool = True,
        ignore: Edit | None = None,
        repeat: bool = False,
    ) -> None:
        self._match, self._ignore, self._repeat = match, ignore, repeat
        self._piles: dict[bytes, _Pile] = {}
        self._unmatched = {counts_tokens: _Pile({}) for counts_tokens in (False, True)}
        self._lock = threading.Lock()
        self._count = 0
        for response in responses:
            self.add(response)

    def add(self, response: Response, *, is_taken: bool = False) -> int:
        """Gives its number. One that has just been recorded `is_taken` already."""
        url, request = response.url or "", response.request
        is_known = request and has_request(response)
        asked, behind = self._essence(url, request or {}) if is_known else ({}, {})
        with self._lock:
            if asked and self._match:
                pile = self._piles.setdefault(matching.key(asked), _Pile(asked))
            else:
                pile = self._unmatched[matching.counts_tokens(url)]
            self._count += 1
            if pile.claim(behind):  # else it would be repeated to the other secret's request
                pile.found.append(Found(self._count, response))
                pile.taken += is_taken
            return self._count

    def take(
        self,
        url: str,
        request: JSONObject | None,
        headers: Headers = (),
        stays: Callable[[Found], bool] = lambda found: False,
    ) -> Found | Miss:
        """`url` may be a path alone. `request` and `headers` are as the client sent them.

        A response that `stays` is also the next one for this request.
        """
        asked: JSONObject = {}
        behind: _Behind = {}
        pile = None
        if self._piles:
            # As it is first: that is quicker, and a test's stand-in for a key may be in a prompt.
            for known in (None, (), headers):
                asked, behind = self._essence(url, request or {}, known)
                if pile := self._piles.get(matching.key(asked)):
                    break
        with self._lock:
            pile = pile or self._blanked_further(asked)
            if pile and not pile.claim(behind):
                return Miss(_SAME_FINGERPRINT)
            candidate = pile if self._piles else self._unmatched[matching.counts_tokens(url)]
            if candidate and candidate.taken < len(candidate.found):
                found = candidate.found[candidate.taken]
                candidate.taken += not stays(found)
                return found
            if pile and self._repeat:
                return pile.found[-1]
            recorded = [(each.found[0].number, each.asked) for each in self._piles.values()]
            unusable = sum(len(each.found) for each in self._unmatched.values()) if recorded else 0
        text = f"the recording has no response for this request (it holds {self._count})"
        if unusable:
            text += f". {unusable} response(s) cannot be matched, as the file lacks their requests"
        if pile:
            text += f". It was recorded {len(pile.found)} time(s), and is now made once more."
        elif recorded:
            number, diff = matching.nearest(asked, recorded)
            text += f". The nearest is that of response {number} (- recorded, + asked):\n{diff}"
        return Miss(text)

    def _blanked_further(self, asked: JSONObject) -> _Pile | None:
        if "[redacted:" in (text := matching.key(asked).decode()):
            for key, pile in self._piles.items():
                if _secrets.is_blanked_further(key.decode(), text):
                    return pile
        return None

    def _essence(
        self, url: str, request: JSONObject, headers: Headers | None = ()
    ) -> tuple[JSONObject, _Behind]:
        """Also the secrets behind its fingerprints. With no `headers` at all, none is blanked."""
        behind: _Behind = {}
        if headers is not None:
            secrets = _secrets.RequestSecrets(headers, request, url)
            request, behind = secrets.clean_request(request) or {}, secrets.behind
        asked = matching.essence(url, edited(request, self._ignore))
        key = matching.key(asked) if behind else b""
        return asked, {mark: found for mark, found in behind.items() if mark.encode() in key}


def has_request(response: Response) -> bool:
    """A log may show the prompts but not all that was sent, and the demo's were never sent."""
    request = response.request or {}
    is_whole = "max_tokens" in request and request.get("model") != "demo-model"
    return bool(request and (response.url or is_whole))


def edited(request: JSONObject, edit: Edit | None) -> JSONObject:
    if edit is None:
        return request
    result = edit(request := deepcopy(request))
    return request if result is None else result
