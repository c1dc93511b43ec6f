"""The real `Chat` of `@ai-sdk/react`, with `ai` 6 and 7, against a `Chat` on each store."""

import asyncio
import itertools
import json
import select
import subprocess
import threading
from types import SimpleNamespace

import pytest

from .. import wire as w
from ..loopback import HANG, Reply, refusal
from ..paths import ROOT
from .browser import Browser, file, states, texts
from .replies import HELLO, OPENING, REST, asked, calling
from .serving import until

OSLO = {"output": {"city": "Oslo"}}
_tab_ids = itertools.count()


@pytest.fixture(scope="module", params=["ai", "ai7"])
def node(request):
    """Gives a command to the one process that has all tabs."""
    if not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm install`")

    def tell(*command):
        print(json.dumps(command), file=process.stdin, flush=True)
        assert select.select([process.stdout], [], [], 60)[0], f"no answer to {command}"
        answer = json.loads(process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    script = ["node", ROOT / "tests/node/drive_use_chat.js", request.param]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(script, **pipes) as process:
        yield tell
        process.kill()


class Tab:
    """A page that has loaded the history, validated it, and asked for the running turn."""

    def __init__(self, node, url, **tools):
        self._node, self._id, self.url = node, next(_tab_ids), url
        node("load", self._id, url, tools)
        self.request("resumeStream")

    def start(self, method, argument=None):
        self._node("start", self._id, method, argument)

    def request(self, method, argument=None):
        self._node("request", self._id, method, argument)

    def look(self):
        return SimpleNamespace(**self._node("look", self._id))

    def settle(self):
        return until(lambda: (seen := self.look()).isIdle and seen)

    def begin(self, text, **more):
        self.settle()
        self.request("sendMessage", {"text": text, **more})

    def say(self, text, **more):
        self.begin(text, **more)
        return self.settle()

    def decide(self, call_id, approved, **more):
        self.start("addToolApprovalResponse", {"id": call_id, "approved": approved, **more})

    def wait_for_text(self, text):
        until(lambda: texts(self.look().messages)[-1].endswith(text))

    def agrees(self, errors=()):
        """Wait for the end, and hold the messages to those that a fresh page gets."""
        seen, fresh = self.settle(), Tab(self._node, self.url).settle()
        assert (seen.errors, fresh.errors, fresh.statuses) == (list(errors), [], [])
        assert seen.messages == fresh.messages == Browser(self.url).history()
        return seen


def as_replayed(messages):
    """`ai` 6 has no chunk for a decision, so a replay shows a denial without it, and an approved
    call as one that needed no approval."""
    messages = json.loads(json.dumps(messages))
    for part in (part for message in messages for part in message["parts"]):
        approval = part.get("approval", {})
        approval.pop("reason", None)
        if approval.pop("approved", None):
            del part["approval"]
    return messages


def results(upstream):
    return upstream.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def workers(start_chat, store, upstream):
    """Starts as many as the store can serve, up to two, and gives the URL of each."""
    upstream.answer = lambda request: upstream.replies.pop(0) if upstream.replies else HELLO
    count = 2 if store.startswith("redis") else 1
    return lambda **options: [start_chat(**options) for _ in range(count)]


@pytest.fixture
def url(workers, start_chat):
    return start_chat()


def test_text_files_edit_and_regenerate(node, url, upstream):
    tab = Tab(node, url)
    files = [
        file("image/png", b"png"),
        file("application/pdf", b"pdf", filename="a.pdf"),
        file("text/markdown", "# Tromsø".encode(), filename="a.md"),
    ]
    tab.say("One", files=files, metadata={"mood": "good"})
    assert [(block["type"], block.get("source")) for block in results(upstream)] == [
        ("image", {"type": "base64", "media_type": "image/png", "data": "cG5n"}),
        ("document", {"type": "base64", "media_type": "application/pdf", "data": "cGRm"}),
        ("document", {"type": "text", "media_type": "text/plain", "data": "# Tromsø"}),
        ("text", None),
    ]
    tab.say("Two")
    tab.say("Three")
    messages = tab.agrees().messages
    assert texts(messages) == ["One", "Hello", "Two", "Hello", "Three", "Hello"]
    assert messages[1]["metadata"]["stopReason"] == "end_turn"
    assert messages[1]["metadata"]["usage"]["output_tokens"] == 7

    upstream.replies = [w.reply(w.text(0, text)) for text in ("Last", "Edited", "First")]
    tab.request("regenerate")
    assert texts(tab.agrees().messages) == ["One", "Hello", "Two", "Hello", "Three", "Last"]
    tab.say("Dos", messageId=messages[2]["id"])
    assert texts(tab.agrees().messages) == [*asked(upstream), "Edited"]
    assert asked(upstream) == ["One", "Hello", "Dos"]
    tab.request("regenerate", {"messageId": messages[1]["id"]})
    assert texts(tab.agrees().messages) == ["One", "First"]
    assert upstream.requests[-1] == upstream.requests[0]


def test_approval_and_denial(node, url, upstream, ran):
    upstream.replies = [
        w.reply(w.call(0, "a", name="pay"), w.call(1, "b", name="pay"), reason="tool_use"),
        w.reply(w.call(0, "c", name="pay"), reason="tool_use"),
    ]
    tab = Tab(node, url)
    tab.say("Pay")
    assert states(tab.agrees().messages[1]) == ["approval-requested"] * 2
    tab.decide("a", True, reason="Fine.")
    assert (tab.settle().statuses, ran) == ([200], [])
    tab.decide("b", False, reason="Too dear.")
    tab.agrees()
    paid, denied = results(upstream)
    assert json.loads(paid["content"]) == {"ok": "pay"} and "Too dear." in denied["content"]

    reloaded = Tab(node, url)
    reloaded.settle()
    reloaded.decide("c", False)
    answer = reloaded.agrees().messages[1]
    assert states(answer) == ["output-available", "output-denied", "output-denied"]
    assert (tab.look().statuses, reloaded.look().statuses) == ([200, 200], [200])
    assert (texts([answer]), ran, len(upstream.requests)) == (["Hello"], ["a"], 3)


def test_sending_automatically_does_not_loop(node, url, upstream):
    """An answer that ends on a result looks to the client like one that waits to be sent."""
    upstream.replies = [calling("lookup"), w.reply(w.call(0, "cut", '{"n"'), reason="max_tokens")]
    seen = Tab(node, url).say("One")
    assert states(seen.messages[1]) == ["output-available", "output-error"]
    assert (seen.statuses, len(upstream.requests)) == ([200, 409], 2)


@pytest.mark.parametrize(
    ("outcome", "content"),
    [(OSLO, '{"city":"Oslo"}'), ({"state": "output-error", "errorText": "No GPS."}, "No GPS.")],
    ids=["result", "error"],
)
def test_a_tool_of_the_browsers_runs_once(outcome, content, node, workers, upstream):
    goes_on, urls = threading.Event(), workers()
    upstream.replies = [calling("lookup", "locate"), Reply([OPENING, goes_on, REST])]
    tab = Tab(node, urls[0], locate=outcome)
    tab.begin("Where?")
    tab.wait_for_text("Hel")
    reloaded = [Tab(node, url, locate=outcome) for url in urls]
    goes_on.set()
    seen, located = tab.agrees(), results(upstream)[1]
    assert (seen.ran, seen.statuses) == (["locate"], [200, 200])
    assert (located["content"], located.get("is_error", False)) == (content, outcome != OSLO)
    for other in (each.settle() for each in reloaded):
        assert (other.ran, other.statuses, other.errors) == ([], [], [])
        assert other.messages == seen.messages


def test_a_reload_runs_a_tool_that_the_last_page_left_open(node, workers, upstream):
    urls, upstream.replies = workers(), [calling("locate")]
    assert Tab(node, urls[0], locate=None).say("Where?").ran == ["locate"]
    seen = Tab(node, urls[-1], locate=OSLO).agrees()
    assert (seen.ran, texts(seen.messages)) == (["locate"], ["Where?", "Hello"])


def test_two_tabs_that_answer_one_call_both_get_the_rest(node, workers, upstream):
    goes_on, urls = threading.Event(), workers()
    upstream.replies = [calling("locate"), Reply([OPENING, goes_on, REST])]
    first = Tab(node, urls[0])
    first.say("Where?")
    second = Tab(node, urls[-1])
    second.settle()
    call = {"tool": "locate", "toolCallId": "locate"}
    first.request("addToolOutput", call | OSLO)
    second.request("addToolOutput", call | {"output": {"city": "Bergen"}})
    goes_on.set()
    assert first.agrees().messages == second.agrees().messages
    assert (results(upstream)[0]["content"], len(upstream.requests)) == ('{"city":"Oslo"}', 2)


def test_progress(node, workers, upstream):
    goes_on = threading.Event()

    async def lookup(call):
        yield {"done": 1}
        yield {"done": 2}
        await asyncio.to_thread(goes_on.wait, 20)
        yield {"done": 3}

    def shown(tab):
        part = (tab.look().messages[-1]["parts"] or [{}])[-1]
        return part.get("output"), part.get("preliminary")

    urls, upstream.replies = workers(tools={"lookup": lookup}), [calling("lookup")]
    tabs = [Tab(node, urls[0])]
    tabs[0].begin("Look")
    tabs += [Tab(node, url) for url in urls]
    until(lambda: all(shown(tab) == ({"done": 2}, True) for tab in tabs))
    goes_on.set()
    for tab in tabs:
        part = tab.agrees().messages[1]["parts"][1]
        assert (part["output"], part.get("preliminary")) == ({"done": 3}, None)


def test_citations(node, url, upstream):
    page = {"url": "https://example.test/oslo", "title": "Oslo"}
    citation = {"type": "web_search_result_location", **page, "cited_text": "It rains."}
    cited = w.text(3, "it rains")
    cited.insert(1, w.delta(3, "citations_delta", citation=citation | {"encrypted_index": "x"}))
    search = w.server_call(0, "s", '{"query":"Oslo"}')
    hits = w.result(1, "s", [{"type": "web_search_result", **page, "encrypted_content": "x"}])
    upstream.replies = [w.reply(search, hits, w.text(2, "They say "), cited)]
    tab = Tab(node, url)
    assert tab.say("Weather?").statuses == [200]
    _, searched, source, plain, quoted = tab.agrees().messages[1]["parts"]
    assert (searched["providerExecuted"], searched["state"]) == (True, "output-available")
    assert source == {"type": "source-url", "sourceId": page["url"], **page}
    assert "providerMetadata" not in plain
    assert quoted["providerMetadata"] == {"anthropic": {"citations": [citation]}}


def test_stop(node, workers, upstream):
    urls, upstream.replies = workers(), [Reply([OPENING, HANG])]
    tabs = [Tab(node, urls[0])]
    tabs[0].begin("One")
    tabs[0].wait_for_text("Hel")
    tabs += [Tab(node, url) for url in urls]
    assert Browser(urls[-1]).stop() == 204
    for tab in tabs:
        answer = tab.agrees().messages[1]
        assert (texts([answer]), answer["metadata"]["stopReason"]) == (["Hel"], "interrupted")
    tabs[-1].say("Two")
    assert texts(tabs[-1].agrees().messages) == [*asked(upstream), "Hello"]
    assert asked(upstream) == ["One", "Hel", "Two"]


def test_the_clients_own_stop_only_leaves(node, workers, upstream):
    goes_on, urls = threading.Event(), workers()
    upstream.replies = [Reply([OPENING, goes_on, REST])]
    tab = Tab(node, urls[0])
    tab.begin("One")
    tab.wait_for_text("Hel")
    tab.start("stop")
    tab.settle()
    reloaded = Tab(node, urls[-1])
    tab.request("resumeStream")
    goes_on.set()
    assert texts(tab.agrees().messages) == texts(reloaded.agrees().messages) == ["One", "Hello"]


def test_an_upstream_failure(node, url, upstream):
    upstream.replies = [refusal(403, "permission_error", "Secret."), OPENING]
    tab, errors = Tab(node, url), ["The response failed.", "The response failed. Please try again."]
    tab.say("One")
    assert tab.agrees(errors[:1]).messages[1]["metadata"]["stopReason"] == "error"
    tab.request("regenerate")
    assert texts(tab.agrees(errors).messages) == ["One", "Hel"]
    tab.say("Two")
    assert texts(tab.agrees(errors).messages) == ["One", "Hel", "Two", "Hello"]


def test_a_reload_at_every_event(node, workers, upstream):
    """Each moment gets a new tab on each worker, and all of them stay to the end of the run."""
    running = {name: threading.Event() for name in ("find", "yes")}
    ran = []

    def tool(call):
        ran.append(call.id)
        running[call.id].wait(20)
        return {"ok": call.id}

    def play(events, gates):
        for event, gate in zip(events, gates, strict=True):
            gate.set()
            if text := event.get("delta", {}).get("text") or event.get("delta", {}).get("thinking"):
                stayer.wait_for_text(text)
            reload()

    def reload():
        tabs.extend(Tab(node, url) for url in urls)

    def finish(call_id):
        until(lambda: call_id in ran)
        reload()
        running[call_id].set()

    finding = w.thinking(0, "Let me ", "look."), w.call(1, "find", '{"n"', ":1}")
    paying = (
        w.text(0, "I will ", "pay."),
        *(w.call(n, id, '{"n":2}', name="pay") for n, id in [(1, "yes"), (2, "no")]),
    )
    responses = [
        w.flat(w.start("msg_1"), *finding, w.end("tool_use")),
        w.flat(w.start("msg_2"), *paying, w.end("tool_use")),
        w.flat(w.start("msg_3"), w.thinking(0, "Done."), w.text(1, "Pa", "id."), w.end()),
    ]
    scripts = [(events, [threading.Event() for _ in events]) for events in responses]
    upstream.replies = [HELLO] + [
        Reply(
            [step for event, gate in zip(*script, strict=True) for step in (gate, w.frame(event))]
        )
        for script in scripts
    ]
    urls, tabs = workers(tools={"lookup": tool, "pay": tool}), []
    stayer = Tab(node, urls[0])
    stayer.say("Hi")
    stayer.begin("Pay")
    reload()
    play(*scripts[0])
    finish("find")
    play(*scripts[1])
    waiting = stayer.agrees().messages
    assert states(waiting[3]) == ["output-available", "approval-requested", "approval-requested"]
    for seen in (tab.settle() for tab in tabs):
        assert (seen.messages, seen.errors, seen.statuses) == (waiting, [], [])

    del tabs[: -len(urls)]
    stayer.decide("no", False, reason="Too dear.")
    stayer.decide("yes", True)
    until(lambda: "yes" in ran)
    for tab in tabs:  # it has the message as it was before the decisions
        tab.request("resumeStream")
    finish("yes")
    play(*scripts[2])
    final = stayer.agrees().messages
    assert states(final[3]) == ["output-available", "output-available", "output-denied"]
    assert (texts(final)[3], ran) == ("Let me look.I will pay.Done.Paid.", ["find", "yes"])
    for seen in (tab.settle() for tab in tabs):
        assert (as_replayed(seen.messages), seen.errors) == (as_replayed(final), [])
        assert seen.statuses == []
