"""Which recorded response the server gives. Unlike a test, it has many clients and a long life."""

from collections.abc import Callable
from itertools import count
from typing import Literal, TypeAlias

from ..._decoding import strict_json
from ..._model.errors import StreamError
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from .._items import JSON, Chunk, Head, Response
from . import answers
from .history import Matcher
from .shelf import Found, Miss, Shelf, has_request

Mode: TypeAlias = Literal["match", "any-request", "in-order", "record"]


class Chooser:
    """Messages are numbered as `load` gives them, and a count of tokens has the number 0."""

    def __init__(self, responses: list[Response], mode: Mode) -> None:
        self._mode, self._held, self._next = mode, len(responses), count(1)
        self._numbers: dict[int, int] = {}
        self._given: set[int] = set()
        self._shelf = Shelf(match=mode != "in-order", repeat=True)
        self._matches_nothing = mode == "any-request" or not any(map(has_request, responses))
        loose = []
        for response in sorted(responses, key=lambda response: response.is_token_count):
            self._number(response)
            if self._matches_nothing and mode != "in-order":
                loose.append(response)
            else:
                self._shelf.add(response)
        # What answers anything goes by the history, so that clients need not take turns.
        self._history = Matcher([response for response in loose if not response.is_token_count])
        self._count = next((response for response in loose if response.is_token_count), None)

    def add(self, response: Response) -> None:
        """One that has just been recorded."""
        self._number(response)
        self._shelf.add(response, is_taken=True)
        self._given.add(id(response))

    def take(
        self, path: str, request: JSONObject, headers: Headers, stays: Callable[[int], bool]
    ) -> Found | Miss:
        found = self._shelf.take(path, request, headers, lambda f: stays(self._number(f.response)))
        if isinstance(found, Miss) and self._mode != "record":
            found = self._loosely(path, request) or found
        if isinstance(found, Miss):
            return found
        response = found.response
        if self._mode == "record":
            if id(response) in self._given and _has_failed(response):
                return Miss("a failure is not repeated, or its retry could never be recorded")
            self._given.add(id(response))
        return Found(self._number(response), response)

    def _loosely(self, path: str, request: JSONObject) -> Found | Miss | None:
        answers_anything = self._matches_nothing or self._mode == "in-order"
        if Head(url=path).is_token_count:
            response = self._count or (_estimate(path, request) if answers_anything else None)
        else:
            response = self._history.response_for(request)
        if response is None and answers_anything:
            return Miss(f"the recording has no response for this request (it holds {self._held})")
        return None if response is None else Found(0, response)

    def _number(self, response: Response) -> int:
        if not response.is_token_count and id(response) not in self._numbers:
            self._numbers[id(response)] = next(self._next)
        return self._numbers.get(id(response), 0)


def _estimate(path: str, request: JSONObject) -> Response:
    body = strict_json.encode({"input_tokens": len(strict_json.encode(request)) // 4})
    return Response(url=path, headers=JSON.copy(), chunks=[Chunk(body, 0.0)])


def _has_failed(response: Response) -> bool:
    if response.is_token_count:
        return (response.status_code, response.ending) != (200, "complete")
    return isinstance(answers.outcome(response), StreamError)
