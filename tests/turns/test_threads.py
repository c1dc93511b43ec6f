"""The threads that `run` sends from, which serve one request after another."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context

import httpx

import streamparse as sp
from streamparse._turns import threads

from ..strict_api import REQUEST
from .playing import HELLO


def answer(hook):
    def handler(request):
        hook()
        return httpx.Response(200, content=HELLO)

    with sp.run(httpx.Client(transport=httpx.MockTransport(handler)), REQUEST) as turn:
        return list(turn)[-1].message.text


def test_a_thread_is_used_again_and_keeps_nothing_of_its_last_context():
    variable, seen, used = ContextVar("user", default=None), [], set()

    def work():
        used.add(threading.current_thread())
        seen.append(variable.get())
        variable.set("left behind")

    first = copy_context()
    first.run(variable.set, "ann")
    for context in first, *(copy_context() for _ in range(19)):
        threads.start(work, context).wait()
    assert seen == ["ann", *[None] * 19] and len(used) < 10


def test_a_hook_sees_the_callers_context_and_cannot_change_it():
    variable, seen = ContextVar("user"), []
    for user in "ann", "bo":
        variable.set(user)
        answer(lambda: [seen.append(variable.get(None)), variable.set("the hook's")])
    assert (seen, variable.get()) == (["ann", "bo"], "bo")


def test_no_request_waits_for_another():
    everyone = threading.Barrier(40, timeout=30)
    with ThreadPoolExecutor(40) as pool:
        assert set(pool.map(answer, [everyone.wait] * 40)) == {"Hello"}


def test_idle_threads_end_and_lose_no_work_as_they_do(monkeypatch):
    monkeypatch.setattr(threads, "_LONGEST_IDLE", 0)
    used = set()
    with ThreadPoolExecutor(4) as pool:
        hooks = [lambda: used.add(threading.current_thread())] * 100
        assert set(pool.map(answer, hooks)) == {"Hello"}
    for thread in used:
        thread.join(30)
    assert not any(thread.is_alive() for thread in used)


FORK_AND_EXIT = f"""
import os, signal, threading, httpx, streamparse as sp

def turn_with(handler):
    return sp.run(httpx.Client(transport=httpx.MockTransport(handler)), {REQUEST!r})

def say_hello():
    with turn_with(lambda request: httpx.Response(200, content={HELLO!r})) as turn:
        print(list(turn)[-1].message.text, flush=True)

say_hello()
if hasattr(os, "fork") and (child := os.fork()):
    os.waitpid(child, 0)
elif hasattr(os, "fork"):
    signal.alarm(20)
say_hello()
with turn_with(lambda request: (turn.stop(), threading.Event().wait())) as turn:
    print(list(turn)[-1].kind, flush=True)
"""


def test_a_fork_has_threads_of_its_own_and_a_stalled_one_does_not_delay_the_exit():
    printed = subprocess.check_output([sys.executable, "-c", FORK_AND_EXIT], timeout=60)
    assert printed.split() == [b"Hello", *[b"Hello", b"aborted"] * (1 + hasattr(os, "fork"))]
