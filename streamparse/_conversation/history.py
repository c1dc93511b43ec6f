"""The `messages` of a conversation, and the edits that keep them legal."""

from itertools import chain

from msgspec import Struct

from .._model.wire import (
    JSONObject,
    answered_id,
    call_kind,
    objects_in,
    plain,
    unanswered_ids,
    without_calls,
    without_refused,
    without_voided,
)


class History(Struct):
    messages: list[JSONObject]
    results: dict[str, JSONObject] = {}
    """First results, by call id, that are not in `messages` yet."""
    updates: dict[str, JSONObject] = {}
    """Later results for running calls, which wait for the next user message."""

    def as_messages(self) -> list[JSONObject]:
        """A copy, with the results in their places."""
        copy = History(self.messages.copy(), self.results.copy(), self.updates.copy())
        copy.place_results()
        copy.place_updates()
        return plain(copy.messages)

    def add_reply(self, blocks: list[JSONObject]) -> set[str]:
        """Append a response's content. Returns the ids of earlier calls that it voids."""
        blocks, voided = self._without_orphans(blocks), set[str]()
        if any(block["type"] == "fallback" for block in blocks):
            # Neighbouring assistant messages are one turn, and a fallback reaches back over it.
            while self.messages and self.messages[-1].get("role") == "assistant":
                blocks = _blocks_of(self.messages.pop()) + blocks
            voided = unanswered_ids(blocks)
            blocks = without_voided(blocks)
            voided -= unanswered_ids(blocks)
        if blocks:
            self.messages.append({"role": "assistant", "content": blocks})
        for call_id in voided:
            self.results.pop(call_id, None)
        return voided

    def add_user(self, content: str | list[JSONObject]) -> None:
        self.place_results()
        self.messages.append({"role": "user", "content": content})
        self.place_updates()

    def place_results(self) -> None:
        """Put each result at the front of the user message after its call, in the calls' order."""
        messages, at = self.messages, len(self.messages)
        while self.results and at:
            end, answers = at, list[JSONObject]()
            while at and messages[at - 1].get("role") == "assistant":
                at -= 1
                ids = [b["id"] for b in objects_in(messages[at].get("content")) if call_kind(b)]
                answers[:0] = [self.results.pop(id) for id in ids if id in self.results]
            if answers:
                self._answer_at(end, answers)
            at = max(at - 1, 0)

    def place_updates(self) -> None:
        """Only a message that the API has not answered yet can carry them."""
        if self.updates and self.messages and (last := self.messages[-1]).get("role") == "user":
            rest = [block for block in _blocks_of(last) if answered_id(block) not in self.updates]
            self.messages[-1] = {**last, "content": [*self.updates.values(), *rest]}
            self.updates.clear()

    def remove_open_server_calls(self) -> set[str]:
        """No client can answer these, so the only legal way to close them is to take them out."""
        blocks = [block for message in self.messages for block in _blocks_of(message)]
        client_ids = {block["id"] for block in blocks if call_kind(block) == "client"}
        if ids := unanswered_ids(blocks) - client_ids:
            kept = []
            for message in self.messages:
                before = _blocks_of(message)
                if (after := without_calls(before, ids)) == before:
                    kept.append(message)
                elif after := without_refused(after):
                    kept.append({**message, "content": after})
            self.messages = kept
        return ids

    def _without_orphans(self, blocks: list[JSONObject]) -> list[JSONObject]:
        """The API refuses a result whose call it cannot see. Calls are mostly near the end."""
        orphans = set(filter(None, map(answered_id, blocks)))
        for earlier in chain([blocks], map(_blocks_of, reversed(self.messages))):
            orphans -= {block["id"] for block in earlier if call_kind(block)}
            if not orphans:
                return blocks
        return without_refused([block for block in blocks if answered_id(block) not in orphans])

    def _answer_at(self, position: int, answers: list[JSONObject]) -> None:
        messages = self.messages
        if position < len(messages) and messages[position].get("role") == "user":
            rest = _blocks_of(messages[position])
            messages[position] = {**messages[position], "content": answers + rest}
        else:
            messages.insert(position, {"role": "user", "content": answers})


def _blocks_of(message: JSONObject) -> list[JSONObject]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects_in(content)
