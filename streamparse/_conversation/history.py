"""The `messages` of a conversation, and the edits that keep them legal.

An edit looks no further back than it must, so a response costs the same after any history.
"""

from collections.abc import Callable
from itertools import chain, groupby

from msgspec import Struct

from .._model.rules import mended_blocks, why_not_last
from .._model.wire import (
    JSONObject,
    answered_id,
    blocks_of,
    call_kind,
    nested,
    nested_text,
    objects_in,
    plain,
    role_of,
    unanswered_ids,
    without_blocks,
    without_calls,
    without_voided,
)
from .cache_marks import count_marks, keep_last_marks
from .call_ids import rename_calls
from .system_messages import misplaced, with_system_placed


class History(Struct):
    messages: list[JSONObject]
    results: dict[str, JSONObject] = {}
    """First results, by call id, that are not in `messages` yet."""
    updates: dict[str, JSONObject] = {}
    """Later results for running calls, which wait for the next user message."""
    for_claude: bool = True
    marks: int = 0
    """No more cache marks than this are in `messages`."""
    has_stray_system: bool = False
    """Whether a system message waits for a legal place."""
    withdrawn_tools: set[str] = set()
    """The tools that a `tool_removal` has taken away from the model."""

    def take_stock(self) -> None:
        roles = list(map(role_of, self.messages))
        for role, message in zip(roles, self.messages, strict=True):
            if role != "user":
                self._note_tool_changes(objects_in(message.get("content")))
        self.marks, self.has_stray_system = count_marks(self.messages), False
        if "system" in roles:
            self._place_system()

    def as_messages(self) -> list[JSONObject]:
        """A copy, with the results in their places."""
        copy = History(
            self.messages.copy(), self.results.copy(), self.updates.copy(), self.for_claude
        )
        copy.place_results()
        copy.place_updates()
        if self.has_stray_system:
            copy._place_system()
        return plain(copy.messages)

    def to_send(self, room_for_marks: Callable[[], int], is_resuming: bool) -> list[JSONObject]:
        """The messages of the next request. A token is only good with all that it continues."""
        self.place_updates()
        if self.has_stray_system:
            self._place_system(must_send=True)
        if self.marks and self.marks > (room := room_for_marks()):
            self.marks = keep_last_marks(self.messages, self.marks, room)
        messages = self.messages.copy()
        if not is_resuming:
            _trim_ending(messages)
        return messages

    def reply_start(self) -> int:
        """Where the assistant messages at the end begin. The API reads them as one."""
        at = len(self.messages)
        while at and role_of(self.messages[at - 1]) == "assistant":
            at -= 1
        return at

    def add_reply(
        self, blocks: list[JSONObject], was_resuming: bool = False, is_resuming: bool = False
    ) -> set[str]:
        """Append a response's content. Returns the ids of earlier calls that it voids."""
        blocks, start = self._without_orphans(blocks), len(self.messages)
        self.marks += count_marks(blocks)
        self._note_tool_changes(blocks)
        if any(block["type"] == "fallback" for block in blocks):
            start = self.reply_start()  # it reaches back over a pause
        elif (was_resuming or is_resuming) and self.reply_start() < start:
            start -= 1
        blocks = [*chain.from_iterable(map(blocks_of, self.messages[start:])), *blocks]
        whole, blocks = blocks, without_voided(blocks)
        voided = unanswered_ids(whole) - unanswered_ids(blocks) if blocks != whole else set()
        if not is_resuming:
            blocks = mended_blocks(blocks, self.for_claude)
        self.messages[start:] = [{"role": "assistant", "content": blocks}] if blocks else []
        if not is_resuming:
            rename_calls(self.messages, self.for_claude, start)
        for call_id in voided:
            self.results.pop(call_id, None)
        return voided

    def add_user(self, message: JSONObject) -> None:
        self.place_results()
        follows_system = any(role_of(last) == "system" for last in self.messages[-1:])
        self.messages.append(message)
        self.marks += count_marks(message)
        self.place_updates()
        if follows_system or self.has_stray_system:
            self._place_system()

    def place_results(self) -> None:
        """Put each result at the front of the user message after its call, in the calls' order."""
        if not self.results:
            return
        messages, at = self.messages, len(self.messages)
        first = at
        while self.results and at:
            end, answers = at, list[JSONObject]()
            while at and role_of(messages[at - 1]) == "assistant":
                at -= 1
                ids = [b["id"] for b in blocks_of(messages[at]) if call_kind(b) == "client"]
                answers[:0] = [self.results.pop(id) for id in ids if id in self.results]
            if answers:
                self._answer_at(end, answers)
                first = at
            at = max(at - 1, 0)
        self.results.clear()  # any that are left have lost their calls
        rename_calls(messages, self.for_claude, first)

    def place_updates(self) -> None:
        """Only a message that the API has not answered yet can carry them."""
        if not (self.updates and self.messages):
            return
        at = len(self.messages) - 1
        while at > 0 and role_of(self.messages[at]) == "system":
            at -= 1
        if role_of(last := self.messages[at]) == "user":
            updates = list(self.updates.values())
            rest = [block for block in blocks_of(last) if answered_id(block) not in self.updates]
            self.messages[at] = {**last, "content": updates + rest}
            self.marks += count_marks(updates)
            self.updates.clear()

    def remove_open_server_calls(self) -> set[str]:
        """No client can answer these, so the only legal way to close them is to take them out."""
        start = len(self.messages)
        while start and not speaks(self.messages[start - 1]):
            start -= 1
        ids = open_server_ids(self.messages[start:])
        self.remove_calls(ids, start)
        return ids

    def remove_calls(self, ids: set[str], start: int = 0) -> None:
        if not ids:
            return
        kept: list[JSONObject] = []
        for _, group in groupby(self.messages[start:], key=role_of):
            turn = list(group)
            parts = [without_calls(blocks_of(message), ids) for message in turn]
            whole = without_calls(chain.from_iterable(map(blocks_of, turn)), ids)
            if whole != list(chain.from_iterable(parts)):  # thinking in another message goes too
                parts = [whole] + [[]] * (len(turn) - 1)
            for message, after in zip(turn, parts, strict=True):
                if after == blocks_of(message):
                    kept.append(message)
                elif after := mended_blocks(after, self.for_claude):
                    kept.append({**message, "content": after})
        self.messages[start:] = kept
        self.has_stray_system |= any(role_of(message) == "system" for message in kept)

    def _note_tool_changes(self, blocks: list[JSONObject]) -> None:
        for block in blocks:
            if block.get("type") == "compaction":
                self._note_tool_changes(objects_in(block.get("tool_changes")))
            elif block.get("type") == "tool_removal":
                self.withdrawn_tools.add(nested_text(block, "tool", "name") or "")
            elif block.get("type") == "tool_addition":
                tool = nested(block, "tool", "definition") or block.get("tool")
                self.withdrawn_tools.discard(nested_text(tool, "name") or "")

    def _place_system(self, must_send: bool = False) -> None:
        messages = self.messages
        messages[:] = with_system_placed(messages, self.for_claude, must_send)
        self.has_stray_system = any(True for _ in misplaced(messages, self.for_claude))

    def _without_orphans(self, blocks: list[JSONObject]) -> list[JSONObject]:
        """The API refuses a result whose call does not wait. Calls are mostly near the end."""
        # Nor does it take a client's result from the assistant, so such a pair is left out.
        if echoed := {answered_id(block) for block in blocks if block["type"] == "tool_result"}:
            blocks = without_calls([b for b in blocks if b["type"] != "tool_result"], echoed)
        gone: set[int] = set()
        for at, call_id in enumerate(map(answered_id, blocks)):
            if call_id is not None:
                earlier = (reversed(blocks_of(message)) for message in reversed(self.messages))
                before = chain(
                    (blocks[i] for i in reversed(range(at))), chain.from_iterable(earlier)
                )
                last = next((b for b in before if call_id in (b.get("id"), answered_id(b))), {})
                if not call_kind(last):
                    gone.add(at)
        return without_blocks(blocks, gone)

    def _answer_at(self, position: int, answers: list[JSONObject]) -> None:
        messages = self.messages
        self.marks += count_marks(answers)
        if position < len(messages) and role_of(messages[position]) == "user":
            rest = blocks_of(messages[position])
            messages[position] = {**messages[position], "content": answers + rest}
        else:
            messages.insert(position, {"role": "user", "content": answers})


def speaks(message: JSONObject) -> bool:
    """Whether the user says more here than results, after which no server call may be open."""
    is_users = role_of(message) == "user"
    return is_users and any(block.get("type") != "tool_result" for block in blocks_of(message))


def open_server_ids(messages: list[JSONObject]) -> set[str]:
    blocks = [block for message in messages for block in blocks_of(message)]
    return unanswered_ids(blocks) - {b["id"] for b in blocks if call_kind(b) == "client"}


def _trim_ending(messages: list[JSONObject]) -> None:
    """For one request only: the history keeps the text as it was shown."""
    while messages and role_of(last := messages[-1]) == "assistant":
        blocks = blocks_of(last)
        if blocks and not why_not_last(blocks[-1]):
            return
        if blocks and (text := blocks[-1].get("text", "").rstrip()):
            is_string = isinstance(last["content"], str)
            content = text if is_string else [*blocks[:-1], {**blocks[-1], "text": text}]
            messages[-1] = {**last, "content": content}
        else:
            messages[-1:] = [{**last, "content": blocks[:-1]}] if blocks[:-1] else []
