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
        asked = self._essence(url, request) if request and has_request(response) else None
        with self._lock:
            if asked and self._match:
                pile = self._piles.setdefault(matching.key(asked), _Pile(asked))
            else:
                pile = self._unmatched[matching.counts_tokens(url)]
            self._count += 1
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
        asked, pile = {}, None
        if self._piles:
            # As it is first: that is quicker, and a test's stand-in for a key may be in a prompt.
            for known in (None, (), headers):
                asked = self._essence(url, request or {}, known)
                if pile := self._piles.get(matching.key(asked)):
                    break
        with self._lock:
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

    def _essence(self, url: str, request: JSONObject, headers: Headers | None = ()) -> JSONObject:
        """With no `headers` at all, nothing is blanked."""
        if headers is not None:
            request = _secrets.as_written(request, headers, url)
        return matching.essence(url, edited(request, self._ignore))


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
