"""Which recorded response comes next, going by a request's history alone.

Clients echo history with small differences, so messages are compared by their *marks*: the ids of
their calls and results, and their texts.
"""

from typing import Any

from ..._model.errors import StreamError
from ..._model.wire import JSONObject, answered_id, call_kind, nested_text, objects_in
from .._items import Response
from .answers import outcome


class Matcher:
    def __init__(self, responses: list[Response]) -> None:
        # A failure that was retried is passed over, or the retry could never be reached.
        self._order: list[Response] = []
        self._replies: list[tuple[str, ...]] = []
        retried: set[tuple[str, ...]] = set()
        for response in reversed(responses):
            asked, result = _marks(_history(response.request)), outcome(response)
            message = result.partial if isinstance(result, StreamError) else result
            if result is message or asked not in retried:
                self._order.append(response)
                self._replies.append(_marks([message.to_param()]) if message else ())
            retried.add(asked)
        self._order.reverse()
        self._replies.reverse()
        self._by_request = {
            _marks(_history(response.request)): response
            for response in reversed(self._order)
            if response.request
        }
        self._earlier_replies = len(
            _replies_in(_history(responses[0].request) if responses else [])
        )

    def response_for(self, request: JSONObject) -> Response | None:
        history = _history(request)
        if exact := self._by_request.get(_marks(history)):
            return exact
        replies = _replies_in(history)
        marks, position, number = _marks(replies), 0, 0
        for count, reply in enumerate(self._replies, 1):
            if reply and reply[-1] in marks[position:]:
                position, number = marks.index(reply[-1], position) + 1, count
        if 0 < number < len(self._order) and (recorded := self._order[number].request):
            if self._replies[number - 1][-1] not in _marks(_history(recorded)):
                return None  # the next response belongs to another conversation
        elif not number:  # a history written by hand: all there is to go by is its length
            is_prefilled = bool(history) and history[-1].get("role") == "assistant"
            number = max(len(replies) - is_prefilled - self._earlier_replies, 0)
        return self._order[number] if number < len(self._order) else None


def _history(request: JSONObject | None) -> list[JSONObject]:
    return objects_in((request or {}).get("messages"))


def _replies_in(history: list[JSONObject]) -> list[JSONObject]:
    return [message for message in history if message.get("role") == "assistant"]


def _marks(messages: list[JSONObject]) -> tuple[str, ...]:
    marks: list[Any] = []
    for message in messages:
        marks.append(nested_text(message, "content"))
        for block in objects_in(message.get("content")):
            call_id = block["id"] if call_kind(block) else None
            result_id = answered_id(block) and f"result of {block['tool_use_id']}"
            summary = block.get("type") == "compaction" and nested_text(block, "content")
            marks.append(call_id or result_id or summary or nested_text(block, "text"))
    return tuple(mark.strip() for mark in marks if mark and mark.strip())
