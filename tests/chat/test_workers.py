"""Worker processes that share chats, are killed, are shut down, and lose their Redis."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from secrets import token_hex

import pytest
import redis

from .. import wire as w
from ..loopback import HANG, Loopback, Reply
from .browser import Browser, chunks_in, decision, said, states, text_of, texts
from .replies import HELLO, OPENING, REST, asked
from .serving import free_port, redis_server, until

BROKEN_OFF = {"type": "error", "errorText": "The answer broke off. Please try again."}
UNAVAILABLE = 503, "The chat's store is unavailable."


def calling(name, id):
    return w.reply(w.text(0, "Wait."), w.call(1, id, name=name), reason="tool_use")


class Worker:
    """Requests wait in its socket's queue until it has started."""

    def __init__(self, site, store, times):
        self._log = site.folder / f"{token_hex(4)}.log"
        api = {"ANTHROPIC_BASE_URL": site.upstream.url, "ANTHROPIC_API_KEY": "key-0123456789"}
        with socket.create_server(("127.0.0.1", 0)) as listener, self._log.open("w") as log:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/chat"
            script, fd = Path(__file__).with_name("worker.py"), listener.fileno()
            command = [
                sys.executable,
                "-P",
                script,
                fd,
                store,
                site.folder / "ran",
                json.dumps(times),
            ]
            self.process = subprocess.Popen(
                list(map(str, command)), pass_fds=[fd], env=os.environ | api, stderr=log
            )

    def log(self):
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site:
    """Workers, and an API that has a list of replies for each question, and then says hello."""

    def __init__(self, folder, upstream):
        self.folder, self.upstream, self.replies, self.workers = folder, upstream, {}, []
        (folder / "ran").touch()
        upstream.answer = self._answer

    def start(self, store, **times):
        self.workers.append(Worker(self, store, times))
        return self.workers[-1]

    def ran(self):
        return (self.folder / "ran").read_text().split()

    def _answer(self, request):
        blocks = [b for m in request["messages"] if m["role"] == "user" for b in m["content"]]
        replies = self.replies.get([block["text"] for block in blocks if "text" in block][-1])
        return replies.pop(0) if replies else HELLO


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Loopback() as upstream:
        site = Site(tmp_path_factory.mktemp("workers"), upstream)
        yield site
        for worker in site.workers:
            worker.kill()


@pytest.fixture
def site(shared_site):
    shared_site.replies.clear()
    shared_site.upstream.requests.clear()
    (shared_site.folder / "ran").write_text("")
    yield shared_site
    assert not shared_site.upstream.ran_out_of_patience


@pytest.fixture(scope="module")
def pair(shared_site, running_redis):
    return shared_site.start(running_redis), shared_site.start(running_redis)


@pytest.fixture
def place(tmp_path, request):
    """Like `store`, but Redis is not emptied, since the pair is using it."""
    is_redis = request.param == "redis"
    return request.getfixturevalue("running_redis") if is_redis else str(tmp_path / "chats.db")


on_both_stores = pytest.mark.parametrize("place", ["sqlite", "redis"], indirect=True)


def browsers(*workers):
    """One for each worker, all in one new chat."""
    chat = token_hex(4)
    return [Browser(worker.url, chat=chat) for worker in workers]


def moved(browser, worker):
    return Browser(worker.url, chat=browser.chat)


def at_once(*actions):
    barrier = threading.Barrier(len(actions))

    def act(action):
        barrier.wait()
        return action()

    with ThreadPoolExecutor(len(actions)) as threads:
        return list(threads.map(act, actions))


def read_text(chunks, text):
    seen = ""
    while seen != text:
        seen += text_of([next(chunks)])


def test_resume_and_join_on_another_worker(site, pair):
    here, there = browsers(*pair)
    goes_on = threading.Event()
    site.replies["One"] = [Reply([w.sse(w.start(), w.text(0, *"abc")[:-1]), goes_on, REST])]
    live = chunks_in(here.post(said("One")).iter_lines())
    read_text(live, "abc")
    assert texts(there.history()) == ["One"]
    resumed, joined = there.resume(), chunks_in(there.post(said("One")).iter_lines())
    for chunks in resumed, joined:
        assert next(chunk["delta"] for chunk in chunks if "delta" in chunk) == "abc"
    goes_on.set()
    rest = list(live)
    assert list(resumed) == list(joined) == rest
    assert (text_of(rest), rest[-1]["type"], len(site.upstream.requests)) == ("lo", "finish", 1)
    assert (texts(there.history()), there.resume()) == (["One", "abclo"], None)


@pytest.mark.parametrize("how", ["stop", "a new message", "delete"])
def test_another_worker_ends_a_turn(how, site, pair):
    here, there = browsers(*pair)
    site.replies["One"] = [Reply([OPENING, HANG])]
    live, resumed = here.begin(said("One")), there.resume()
    read_text(resumed, "Hel")
    if how == "stop":
        assert there.stop() == 204
    elif how == "delete":
        assert there.http.delete(f"{there.url}/{there.chat}").status_code == 204
    assert text_of(there.send(said("Two", "u2"))) == "Hello"
    assert list(live)[-1] == list(resumed)[-1] == {"type": "abort"}
    kept = [] if how == "delete" else ["One", "Hel"]
    assert asked(site.upstream) == texts(here.history())[:-1] == [*kept, "Two"]


def test_an_approval_on_another_worker(site, pair):
    here, there = browsers(*pair)
    site.replies["One"] = [calling("pay", "p")]
    here.send(said("One"))
    assert text_of(there.send(there.answering(p=decision("p", True)))) == "Hello"
    assert (states(here.history()[1]), site.ran()) == (["output-available"], ["p"])


@pytest.mark.parametrize("attempt", range(3))
class TestTwoWorkersRace:
    def test_with_one_message(self, attempt, site, pair):
        answers = at_once(*[lambda b=b: b.send(said("One")) for b in browsers(*pair, *pair)])
        assert [text_of(chunks) for chunks in answers] == ["Hello"] * 4
        assert len({chunks[0]["messageId"] for chunks in answers}) == 1
        assert len(site.upstream.requests) == 1

    def test_with_two_messages(self, attempt, site, pair):
        here, there = browsers(*pair)
        sent = at_once(lambda: here.send(said("One")), lambda: there.send(said("Two", "u2")))
        history = texts(here.history())
        assert sorted(history[::2]) == ["One", "Two"] and history[3] == "Hello"
        assert [history[history.index(text) + 1] for text in ("One", "Two")] == [
            text_of(chunks) for chunks in sent
        ]

    def test_with_one_approval(self, attempt, site, pair):
        everyone, goes_on = browsers(*pair, *pair), threading.Event()
        site.replies["One"] = [calling("pay", "p"), Reply([OPENING, goes_on, REST])]
        everyone[0].send(said("One"))
        approval = everyone[0].answering(p=decision("p", True))
        answers = at_once(*[lambda b=b: b.begin(approval) for b in everyone])
        goes_on.set()
        assert ([text_of(rest) for rest in answers], site.ran()) == (["lo"] * 4, ["p"])

    def test_with_an_approval_and_a_denial(self, attempt, site, pair):
        here, there = browsers(*pair)
        site.replies["One"] = [calling("pay", "p")]
        here.send(said("One"))
        yes, no = (here.answering(p=decision("p", approved)) for approved in (True, False))
        responses = at_once(lambda: here.post(yes), lambda: there.post(no))
        statuses = [response.read() and response.status_code for response in responses]
        assert (statuses, states(here.history()[1]), site.ran()) in [
            ([200, 409], ["output-available"], ["p"]),
            ([409, 200], ["output-denied"], []),
        ]

    def test_with_an_approval_and_stop(self, attempt, site, pair):
        here, there = browsers(*pair)
        site.replies["One"] = [calling("pay", "hangs")]
        here.send(said("One"))
        approval = here.answering(hangs=decision("hangs", True))
        assert at_once(lambda: here.post(approval), there.stop)[1] == 204
        assert states(here.history()[-1]) == ["output-error"]


def stored_bytes(place, word):
    """The records that have this word, read behind the workers' backs."""
    if place.startswith("redis"):
        with redis.from_url(place) as client:
            records = [client.lindex(name, -1) for name in client.keys("streamparse:turns:*")]
    else:
        with closing(sqlite3.connect(place)) as db:
            records = [row[0] for row in db.execute("SELECT record FROM streamparse_turns")]
    return b"".join(record for record in records if word in record)


@on_both_stores
def test_a_killed_worker(place, site, request):
    """It dies with four chats, each at another moment of its turn."""
    is_shared = place.startswith("redis")
    victim = site.start(place, dead_after_ms=4000, beat_ms=100, draft_seconds=0.02)
    heir = request.getfixturevalue("pair")[0] if is_shared else None
    chats = answering, looking, paying, approving = [browsers(victim)[0] for _ in range(4)]
    site.replies |= {
        "Answer": [calling("lookup", "returns"), Reply([OPENING, HANG])],
        "Look": [calling("lookup", "hangs-1")],
        "Pay": [calling("pay", "hangs-2")],
        "Approve": [calling("pay", "hangs-3")],
    }
    for chat in chats:
        chat.send(said("Hi", "u0"))
    paying.send(said("Pay"))
    approving.send(said("Approve"))
    approvals = [
        (chat, chat.answering(**{id: decision(id, True)}))
        for chat, id in [(paying, "hangs-2"), (approving, "hangs-3")]
    ]
    read_text(chunks_in(answering.post(said("Answer")).iter_lines()), "Wait.Hel")
    looking.post(said("Look"))
    paying.post(approvals[0][1])
    until(lambda: len(site.ran()) == 3 and b'"delta":"Hel"' in stored_bytes(place, b'"Answer"'))
    viewers = [moved(chat, heir).resume() for chat in chats[:3] if heir]
    assert approving.post(approvals[1][1]).status_code == 200
    victim.kill()
    ran = site.ran()  # the last tool may or may not have begun

    heir = heir or site.start(place)
    if viewers:
        if late := moved(approving, heir).resume():  # while the worker still seems alive
            assert list(late)[-1] == BROKEN_OFF
        assert [list(viewer)[-1] for viewer in viewers] == [BROKEN_OFF] * 3
    for chat, approval in approvals:
        assert moved(chat, heir).post(approval).status_code == 409
    for chat, question in zip(chats, site.replies, strict=True):
        chat, has_returned = moved(chat, heir), chat is answering
        history = chat.history()
        seen = "Wait.Hel" if has_returned else "Wait."
        assert (texts(history), chat.resume()) == (["Hi", "Hello", question, seen], None)
        assert states(history[3]) == ["output-available" if has_returned else "output-error"]
        assert history[3]["metadata"]["stopReason"] == "error"
        assert text_of(chat.send(said("Again", "u2"))) == "Hello"
        result = site.upstream.requests[-1]["messages"][4]["content"][0]
        assert ("Done." if has_returned else "may have taken effect") in result["content"]
        assert "".join(asked(site.upstream)[3:-1]) == seen
    assert site.ran() == ran and len(set(ran)) == len(ran)


@on_both_stores
def test_a_worker_that_is_shut_down_loses_nothing(place, site, request):
    """One turn finishes in the time that is left, though its page has gone. Another is given none
    while its page watches, and keeps its text. On SQLite the chat has no lifespan."""
    mounted = not place.startswith("redis")

    def shut_down(question, text, **settings):
        (chat,) = browsers(worker := site.start(place, mounted=mounted, **settings))
        response = chat.post(said(question))
        read_text(chunks := chunks_in(response.iter_lines()), text)
        if question == "Quick":
            response.close()
        worker.process.terminate()
        if question == "Quick":
            waiting = "background tasks" if mounted else "application shutdown"
            until(lambda: f"Waiting for {waiting}" in worker.log())
            goes_on.set()
        else:
            assert list(chunks)[-1] == {"type": "abort"}
        worker.process.wait(30)
        assert "Application shutdown complete" in worker.log() and "Traceback" not in worker.log()
        return chat

    goes_on = threading.Event()
    site.replies |= {
        "Quick": [Reply([OPENING, goes_on, REST])],
        "Slow": [calling("lookup", "l"), Reply([OPENING, HANG])],
    }
    quick = shut_down("Quick", "Hel")
    slow = shut_down("Slow", "Wait.Hel", shutdown_timeout=0)

    heir = request.getfixturevalue("pair")[0] if place.startswith("redis") else site.start(place)
    answers = [moved(chat, heir).history()[1] for chat in (quick, slow)]
    assert texts(answers) == ["Hello", "Wait.Hel"]
    assert [answer["metadata"]["stopReason"] for answer in answers] == ["end_turn", "interrupted"]
    moved(slow, heir).send(said("Again", "u2"))
    assert (asked(site.upstream), site.ran()) == (["Slow", "Wait.", "", "Hel", "Again"], ["l"])


def test_a_second_process_on_one_sqlite_file(site, tmp_path):
    (first,) = browsers(site.start(tmp_path / "chats.db"))
    first.send(said("One"))
    second = site.start(tmp_path / "chats.db")
    second.process.wait(30)
    assert "Application startup failed" in second.log()
    assert "for several workers use Redis" in second.log()
    assert texts(first.history()) == ["One", "Hello"]


def test_redis_goes_down_and_comes_back(site, tmp_path):
    def outcome(response):
        response.read()
        return response.status_code, response.text

    def is_up(browser):
        return browser.http.get(browser.url).status_code == 200

    port = free_port()
    workers = [site.start(f"redis://127.0.0.1:{port}") for _ in range(2)]
    here, there = browsers(*workers)
    assert outcome(here.post(said("One"))) == UNAVAILABLE
    assert "Redis failed: ConnectionError" in workers[0].log()

    with redis_server(tmp_path, port):
        assert text_of(here.send(said("One"))) == "Hello"
        assert is_up(there)
    assert outcome(here.post(said("Two", "u2"))) == UNAVAILABLE
    assert outcome(there.http.get(f"{there.url}/{there.chat}")) == UNAVAILABLE
    assert len(site.upstream.requests) == 1

    # One turn ends while Redis is down, one comes to a tool, and one outlasts it.
    (calling_a_tool,), (lasting, watching) = browsers(workers[0]), browsers(*workers)
    is_down, is_back = threading.Event(), threading.Event()
    more = w.frame(w.delta(0, "text_delta", text="-"))
    call = w.sse(w.stop(0), w.call(1, "l"), w.end("tool_use"))
    site.replies |= {
        "Two": [Reply([OPENING, is_down, REST])],
        "Look": [Reply([OPENING, is_down, call])],
        "Last": [Reply([OPENING, is_down, more, is_back, REST])],
    }
    with redis_server(tmp_path, port):
        ending, looking = here.begin(said("Two", "u2")), calling_a_tool.begin(said("Look"))
        live, cut_off = lasting.begin(said("Last")), watching.resume()
        read_text(cut_off, "Hel")
    is_down.set()
    read_text(live, "-")
    assert list(cut_off)[-1] == BROKEN_OFF
    for chunks in ending, looking:
        assert "store is unavailable" in list(chunks)[-1]["errorText"]

    with redis_server(tmp_path, port):
        resumed = watching.resume()
        read_text(resumed, "Hel-")
        is_back.set()
        rest = list(live)
        assert (list(resumed), text_of(rest), rest[-1]["type"]) == (rest, "lo", "finish")
        assert texts(watching.history()) == ["Last", "Hel-lo"]
        until(lambda: texts(there.history()) == ["One", "Hello", "Two", "Hello"])
        until(lambda: texts(calling_a_tool.history()) == ["Look", "Hel"])
        assert text_of(there.send(said("Three", "u3"))) == "Hello"
        assert text_of(calling_a_tool.send(said("Again", "u2"))) == "Hello"
    assert site.ran() == []
    assert not any("Traceback" in worker.log() for worker in workers)
