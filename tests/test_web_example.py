"""examples/web in headless Chromium."""

import os
import sys
import threading

import pytest
from playwright.sync_api import expect

from . import wire as w
from .loopback import HANG, Reply
from .paths import ROOT
from .processes import listening

APP = [sys.executable, ROOT / "examples/web/app.py", "--port", 0]
OPENING = w.sse(w.start(), w.text(0, "Hel")[:-1])
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, server):
    environment = os.environ | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "k"}
    with listening([*APP, "--model", "m"], env=environment) as url, browser.new_page() as page:
        page.goto(url)
        yield page


def test_the_packaged_demo_plays(browser):
    with listening(APP) as url, browser.new_page() as page:
        page.goto(url)
        page.click("#send")
        expect(page.locator(".text").last).to_contain_text("quarter to nine")
        expect(page.locator("[data-state=done]")).to_have_count(2)


def test_text_fields_and_cards_fill_in_while_the_stream_is_open(page, server):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    *opening, more, stop = w.call(2, "t1", '{"content": "one', ' two"}', name="write_file")
    go_on, finish, answer = threading.Event(), threading.Event(), threading.Event()
    first = w.sse(w.start(), w.text(0, markup), w.server_call(1, "s1"), opening)
    server.replies = [
        Reply([first, go_on, w.sse(more), finish, w.sse(stop, w.end("tool_use"))]),
        Reply([answer, w.reply(w.result(0, "s1", [{"title": "Found"}]))]),
    ]
    page.click("#send")
    expect(page.locator(".text")).to_have_text(markup)
    expect(page.locator("dd")).to_have_text("one")
    go_on.set()
    expect(page.locator("dd")).to_have_text("one two")
    finish.set()
    search, write = page.locator(".card h2").all()
    expect(write).to_have_attribute("data-state", "done")
    expect(search).to_have_attribute("data-state", "waiting")
    answer.set()
    expect(search).to_have_attribute("data-state", "done")
    assert page.evaluate("window.ran") is None


def test_stop_keeps_what_was_shown(page, server):
    server.replies = [Reply([OPENING, HANG]), w.reply(w.text(0, "Again"))]
    page.click("#send")
    expect(page.locator(".text")).to_have_text("Hel")
    page.click("#stop")
    assert server.all_clients_leave()
    page.fill("#text", "Go on")
    page.click("#send")
    expect(page.locator(".text")).to_have_text(["Hel", "Again"])
    assert server.requests[1]["messages"][1]["content"] == [{"type": "text", "text": "Hel"}]


def test_closing_the_tab_closes_the_upstream_connection(page, server):
    server.replies = [Reply([OPENING, HANG])]
    page.click("#send")
    expect(page.locator(".text")).to_have_text("Hel")
    assert server.connections
    page.close()
    assert server.all_clients_leave()
