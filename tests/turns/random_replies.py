"""Random answers to a request, good and bad, whose text and calls say where they came from."""

import re

from .. import wire as w
from ..loopback import BREAK, Reply, refusal

PLAIN_TOOL, ASYNC_TOOL = "lookup", "async_lookup"
_WORD = re.compile(r"<([\w-]+):\d+é>")


def words_in(text):
    """Each word with the id of the response that said it."""
    return [(found[1], found[0]) for found in _WORD.finditer(text)]


def response_of(call_id):
    return call_id.split("_")[0]


def is_risky(call_id):
    return call_id.endswith("_risky")


def blocks_in(messages):
    contents = (message["content"] for message in messages)
    return [block for content in contents if isinstance(content, list) for block in content]


def overloaded(retry_after):
    return refusal(529, "overloaded_error", **{"retry-after": str(retry_after)})


def good_reply(rng, request, response_id, tool_names, is_last):
    return Reply(_chunked(rng, w.sse(_events(rng, request, response_id, tool_names, is_last))))


def bad_reply(rng, request, response_id, tool_names):
    events = _events(rng, request, response_id, tool_names, is_last=False)
    unfinished = events[: rng.choice([1, rng.randint(1, len(events) - 2)])]
    body = w.sse(unfinished)
    return rng.choice(
        [
            overloaded(retry_after=0),
            refusal(400, "invalid_request_error"),
            Reply(_chunked(rng, body + w.sse(w.OVERLOADED))),
            Reply([*_chunked(rng, body[: rng.randint(0, len(body))]), BREAK]),
        ]
    )


def _chunked(rng, body):
    if rng.random() < 0.25:
        return w.by_event(body)
    return w.at_random(body, rng.random(), most=rng.choice([60, 400, 10_000]))


def _events(rng, request, response_id, tool_names, is_last):
    blocks = []

    def add(build, *arguments, **fields):
        blocks.append(build(len(blocks), *arguments, **fields))

    def new_id(mark):
        return f"{response_id}_{len(blocks)}_{mark}"

    def add_text():
        first = 10 * len(blocks)
        add(w.text, *(f"<{response_id}:{first + n}é>" for n in range(rng.randint(1, 4))))

    for call_id in _open_server_calls(request):
        add(w.result, call_id)
    if rng.random() < 0.2:
        add(w.thinking, "H", "m")
    add_text()
    if rng.random() < 0.2:
        add(w.server_call, call_id := new_id("search"), '{"query":', '"q"}')
        add(w.result, call_id)
        add_text()

    reason = "end_turn" if is_last else rng.choice(["end_turn", "pause_turn", *["tool_use"] * 5])
    if reason == "pause_turn" or (reason == "tool_use" and rng.random() < 0.15):
        add(w.server_call, new_id("search"), '{"query":"q"}')
    for _ in range(rng.randint(1, 3) if reason == "tool_use" else 0):
        fragments = ["{oops"] if rng.random() < 0.05 else ['{"q":', '"a', 'b"}']
        mark = rng.choice(["safe", "risky"])
        add(w.call, new_id(mark), *fragments, name=rng.choice(tool_names))
    return w.flat(w.start(response_id), *blocks, w.end(reason))


def _open_server_calls(request):
    blocks = blocks_in(request["messages"])
    answered = {block.get("tool_use_id") for block in blocks}
    calls = [block["id"] for block in blocks if block["type"] == "server_tool_use"]
    return [call_id for call_id in calls if call_id not in answered]
