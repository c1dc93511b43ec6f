"""Any bytes as a request to a `Chat`, on a chat in each of several states."""

import asyncio
import json
import logging
from contextlib import contextmanager
from functools import partial

import httpx

from streamparse import check_request
from streamparse.chat import Chat

from ..chat.browser import decision, file, said
from ..chat.replies import HELLO, OPENING, calling
from ..chat.serving import REQUEST

URL = "http://chat.test/api/chat"
ANSWER_ID = b"the-answer"
"""It stands for the id that the server makes up."""
STATES = ["empty", "answered", "waiting", "running", "refused"]


class Upstream:
    """Its first answer brings the chat into the state. The rest say hello."""

    def __init__(self, state):
        self.state, self.requests, self.is_streaming = state, [], asyncio.Event()

    async def __call__(self, request):
        self.requests.append(json.loads(request.content))
        state = self.state if len(self.requests) == 1 else "answered"
        if state == "refused":
            return httpx.Response(400, json={"error": {"type": "invalid_request_error"}})
        body = {"waiting": calling("pay", "locate"), "running": self._stalling()}.get(state, HELLO)
        return httpx.Response(200, content=body, headers={"content-type": "text/event-stream"})

    async def _stalling(self):
        yield OPENING
        self.is_streaming.set()
        await asyncio.Event().wait()


async def pay(call):
    return "Paid."


@contextmanager
def no_logged_bug():
    """A turn's task logs what it did not expect, and the browser sees only a failed answer."""
    logger, records, handler = logging.getLogger("streamparse"), [], logging.Handler()
    handler.emit = records.append
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    assert not [record.exc_info for record in records if record.exc_info]


async def visit(route, data, state):
    upstream = Upstream(state)
    chat = Chat(
        REQUEST,
        {"pay": pay, "locate": None},
        store=":memory:",
        user=lambda request: "ann",
        client=httpx.AsyncClient(transport=httpx.MockTransport(upstream)),
        defer=lambda call: True,
    )
    http = httpx.AsyncClient(transport=httpx.ASGITransport(chat))

    def say(id, *files):
        return http.post(URL, json={"id": "c1", "messages": [said("One", id, files)]})

    async with asyncio.timeout(30), chat.lifespan(), http, asyncio.TaskGroup() as tasks:
        if state == "running":
            tasks.create_task(say("u1"))
            await upstream.is_streaming.wait()
        elif state != "empty":
            await say("u1", file("image/png", b"png"))
            answer_id = (await http.get(f"{URL}/c1")).json()[-1]["id"]
            data = data.replace(ANSWER_ID, answer_id.encode())
        headers = {"content-type": "application/json"}
        posted = tasks.create_task(http.post(URL + route, content=data, headers=headers))
        while state == "running" and not (await asyncio.wait([posted], timeout=0.02))[0]:
            await http.post(f"{URL}/c1/stop")  # it may have joined the turn that never ends
        response = await posted
        assert response.status_code in (200, 400, 409), response.text
        if response.status_code == 200:
            last = response.text.split("\n\n")[-2]
            assert last.startswith(("data: [DONE]", 'data: {"type":"RUN_')), last
        for chat_id in (summary["id"] for summary in (await http.get(URL)).json()):
            path = "".join(f"%{byte:02X}" for byte in chat_id.encode())
            assert (await http.get(f"{URL}/{path}")).json()
        assert '"stopReason":"end_turn"' in (await say("after")).text  # the chat is still usable
    for request in upstream.requests:
        assert not [problem for problem in check_request(request) if problem.severity == "error"]


def check(route, data):
    with no_logged_bug():
        asyncio.run(visit(route, data, STATES[len(data) % len(STATES)]))


def seeds(*bodies):
    """A body's length picks the chat's state, so each is padded to meet the one that it is for."""
    for body, state in bodies:
        data = json.dumps(body).encode()
        yield data + b" " * ((STATES.index(state) - len(data)) % len(STATES))


def _use_chat(*messages, **fields):
    return {"id": "c1", "messages": messages, **fields}


def _ag_ui(*messages, **fields):
    return {"threadId": "c1", "runId": "r1", "messages": messages, **fields}


def _user(content, id="u2"):
    return {"id": id, "role": "user", "content": content}


_ANSWERS = [
    {"toolCallId": "pay", **decision("pay", True, reason="Fine.")},
    {"toolCallId": "locate", "state": "output-available", "output": {"city": "Oslo"}},
]
_FAILURE = {"toolCallId": "locate", "state": "output-error", "errorText": "No GPS."}
_ANSWER = {"id": ANSWER_ID.decode(), "role": "assistant"}
_IMAGE = {"type": "image", "source": {"type": "data", "value": "cG5n", "mimeType": "image/png"}}
_RESUME = {"interruptId": "pay", "status": "resolved", "payload": {"approved": False}}

USE_CHAT = (
    partial(check, ""),
    [
        *seeds(
            (_use_chat(said("Hi", parts=[file("text/plain", b"a", filename="a")])), "empty"),
            (_use_chat(said("One"), said("Two", "u2") | {"metadata": {}}), "refused"),
            (_use_chat(said("Uno"), messageId="u1"), "running"),
            (_use_chat(said("One"), trigger="regenerate-message"), "answered"),
            (_use_chat(_ANSWER | {"parts": _ANSWERS}), "waiting"),
            (_use_chat(_ANSWER | {"parts": [_FAILURE]}), "waiting"),
        )
    ],
)
AG_UI = (
    partial(check, "/ag-ui"),
    [
        *seeds(
            (_ag_ui(_user([_IMAGE, {"type": "text", "text": "Hi"}])), "refused"),
            (_ag_ui(_user("Uno"), forwardedProps={"replaces": "u1"}), "answered"),
            (_ag_ui(_user("One", "u1"), forwardedProps={"rejoin": True}), "running"),
            (
                _ag_ui({"role": "tool", "toolCallId": "locate", "content": "a"}, resume=[_RESUME]),
                "waiting",
            ),
        )
    ],
)
