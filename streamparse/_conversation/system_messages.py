"""Where a `system` message may stand: after the user has spoken, and before the assistant does."""

from collections.abc import Iterator

from .._model.wire import JSONObject, answered_id, blocks_of, call_kind, role_of


def misplaced(messages: list[JSONObject], for_claude: bool) -> Iterator[int]:
    systems = [at for at, message in enumerate(messages) if role_of(message) == "system"]
    places = _places(messages, for_claude) if systems else []
    for earlier, at in enumerate(systems):
        if not places[at - earlier]:
            yield at


def with_system_placed(
    messages: list[JSONObject], for_claude: bool, must_send: bool
) -> list[JSONObject]:
    """Move each to the next legal place. One that has none yet goes back, if it cannot wait."""
    if "system" not in map(role_of, messages):
        return messages
    places = _places(messages, for_claude)
    spoken: list[JSONObject] = []
    systems: dict[int, list[JSONObject]] = {}
    for message in messages:
        if role_of(message) != "system":
            spoken.append(message)
            continue
        here = len(spoken)
        tried = [range(here, len(places)), range(here if must_send else 0)[::-1]]
        place = next((at for side in tried for at in side if places[at]), here)
        _add(systems.setdefault(place, []), message)
    return [m for at in range(len(places)) for m in (*systems.get(at, ()), *spoken[at : at + 1])]


def _places(messages: list[JSONObject], for_claude: bool) -> list[bool]:
    """Whether one may stand before each of the other messages, and after the last."""
    places: list[bool] = []
    waiting: set[str | None] = set()
    may_follow = False
    for message in messages:
        if (role := role_of(message)) == "system":
            continue
        places.append(may_follow and role == "assistant")
        blocks = blocks_of(message)
        for block in blocks:
            waiting.discard(answered_id(block))
            if call_kind(block):
                waiting.add(block["id"])
        may_follow = not waiting and (role == "user" or any(map(answered_id, blocks[-1:])))
    places.append(may_follow)
    places[0] = not for_claude  # other servers take their system prompt there
    return places


def _add(neighbours: list[JSONObject], message: JSONObject) -> None:
    """A system message follows no other, so they are joined unless their settings clash."""
    last = neighbours[-1] if neighbours else {}
    clashes = last.get("clear_at") != message.get("clear_at")
    if not last or clashes or (last.get("output_config") and message.get("output_config")):
        neighbours.append(message)
    else:
        neighbours[-1] = {**last, **message, "content": blocks_of(last) + blocks_of(message)}
