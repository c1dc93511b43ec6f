"""Which of a response's calls must wait for another, and which must not run at all."""

from typing import NamedTuple

from .._conversation.history import History
from .._model.blocks import ToolCall, block_from_wire
from .._model.wire import answered_id, blocks_of, call_kind, role_of
from .toolbox import Toolbox


class Queues(NamedTuple):
    next_after: dict[str, ToolCall]
    """By the id of each call, the one that waits for it."""
    doomed: list[ToolCall]
    """The calls whose toolset has failed before them."""


def queues_of(waiting: list[ToolCall], toolbox: Toolbox, history: History) -> Queues:
    """It goes by the history, so a failure or a denial in an earlier run counts too."""
    queues = Queues({}, [])
    if not any(map(toolbox.queue_of, waiting)):
        return queues
    results, reply = dict(history.results), []
    for message in reversed(history.messages):
        reply = blocks_of(message)
        if role_of(message) == "assistant":
            break
        results |= {id: block for block in reply if (id := answered_id(block))}
    by_id, last_in, failed = {call.id: call for call in waiting}, dict[str, str](), set[str]()
    for made in (block_from_wire(block) for block in reply if call_kind(block)):
        if not (isinstance(made, ToolCall) and (queue := toolbox.queue_of(made))):
            continue
        if (call := by_id.get(made.id)) is None:
            if results.get(made.id, {}).get("is_error") and toolbox.halts_on_failure(made):
                failed.add(queue)
        elif queue in failed:
            queues.doomed.append(call)
        else:
            if queue in last_in:
                queues.next_after[last_in[queue]] = call
            last_in[queue] = call.id
    return queues
