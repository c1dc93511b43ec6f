"""examples/web in headless Chromium."""

import json
import os
import sys
import threading

import httpx
import pytest
from playwright.sync_api import expect

from .. import wire as w
from ..loopback import HANG, Loopback, Reply, refusal
from ..paths import ROOT
from ..processes import listening

# The `serve` extra has neither of these.
LAUNCHER = """
import runpy, sys
sys.modules.update(aiohttp=None, anthropic=None)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
APP = [sys.executable, "-c", LAUNCHER, ROOT / "examples/web/app.py", "--port", 0]
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
LONG = "line\n" * 80
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def upstream():
    with Loopback() as running:
        yield running


@pytest.fixture(scope="module")
def url(upstream):
    environment = os.environ | {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": "k"}
    with listening([*APP, "--model", "m", "--ask"], env=environment) as url:
        yield url


@pytest.fixture
def server(upstream):
    upstream.replies, upstream.requests, upstream.ran_out_of_patience = [], [], False
    yield upstream
    assert not upstream.ran_out_of_patience


@pytest.fixture(scope="module")
def tab(browser):
    with browser.new_context(viewport={"width": 900, "height": 600}) as context:
        yield context.new_page()


@pytest.fixture
def page(tab, url):
    """A new user's. The tab is shared, since opening one takes longer than most tests."""
    tab.unroute_all()
    tab.context.clear_cookies()
    tab.goto(url)
    yield tab
    assert tab.page_errors() == []


def send(page, text="Hi"):
    page.fill("#text", text)
    page.click("#send")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def opening(text):
    return w.sse(w.start(), w.text(0, text)[:-1])


def more(text):
    return w.sse(w.delta(0, "text_delta", text=text))


def expect_uncovered(locator):
    """A toolbar on top of it would leave it in the viewport."""
    expect(locator).to_be_in_viewport(ratio=1)
    box, bar = locator.bounding_box(), locator.page.locator("form").bounding_box()
    assert box["y"] + box["height"] <= bar["y"]


def test_the_packaged_demo_plays_for_any_tab_and_message(tab):
    with listening([*APP, "--speed", 10]) as url, tab.context.new_page() as other:
        tab.goto(url)
        other.goto(url)
        tab.click("#welcome button")
        send(other)
        send(tab, "Again")
        for page, answers in (other, 1), (tab, 2):
            expect(page.get_by_text("quarter to nine")).to_have_count(answers)
            expect(page.locator("[data-state=done]")).to_have_count(2 * answers)
        loaded = tab.evaluate("performance.getEntriesByType('resource').map((r) => r.name)")
        assert all(name.startswith(url) for name in loaded)


def test_fields_fill_in_and_calls_wait_for_a_decision(page, server):
    pieces = '{"path": "a", "content": "one\\', 'ntwo", "ta', 'gs": [1]}'
    *first, second, third, stop = w.call(2, "t1", *pieces, name="write_file")
    go_on, finish = threading.Event(), threading.Event()
    begun = w.sse(w.start(), w.thinking(0, "Hmm"), w.server_call(1, "s1"), first)
    rest = w.sse(third, stop, w.call(3, "t2", "{}", name="write_file"), w.end("tool_use"))
    server.replies = [
        Reply([begun, go_on, w.sse(second), finish, rest]),
        w.reply(w.result(0, "s1", [{"title": "Found"}])),
    ]
    send(page)
    expect(page.locator("dd")).to_have_text(["a", "one"])
    page.click("summary")
    go_on.set()
    expect(page.locator("dd")).to_have_text(["a", "one\ntwo"])
    expect(page.get_by_text("Hmm")).to_be_hidden()
    finish.set()
    states = page.locator(".card small")
    expect(states).to_have_text(["waiting", "needs approval", "needs approval"])
    expect(page.locator("dt")).to_have_text(["path", "content", "tags.0"])
    page.locator("[data-action=deny]").last.click()
    expect(states).to_have_text(["waiting", "needs approval", "denied"])
    page.reload()
    press(page, "Approve")
    expect(states).to_have_text(["done", "done", "denied"])
    expect(page.locator(".result")).to_have_text(["Found", "Saved 2 lines."])


def test_a_reload_keeps_the_chat_and_the_answer_goes_on(page, server):
    go_on = threading.Event()
    rest = more("lo") + w.sse(w.stop(0), w.end())
    server.replies = [w.reply(w.text(0, "One")), Reply([opening("Hel"), go_on, rest])]
    messages = page.locator("article p")
    send(page, "A")
    send(page, "B")
    expect(messages).to_have_text(["A", "One", "B", "Hel"])
    page.fill("#text", "A draft")
    page.reload()
    expect(messages).to_have_text(["A", "One", "B", "Hel"])
    expect(page.locator("#stop")).to_be_visible()
    expect(page.locator("#text")).to_have_value("A draft")
    go_on.set()
    expect(messages).to_have_text(["A", "One", "B", "Hello"])
    assert len(server.requests) == 2


def test_citations_are_marked_and_only_web_addresses_are_links(page, server):
    def cited(index, text, url, title):
        citation = {"type": "web_search_result_location", "url": url, "title": title}
        begin, *rest = w.text(index, text)
        quoted = citation | {"cited_text": "A quote"}
        return [begin, w.delta(index, "citations_delta", citation=quoted), *rest]

    link = "https://tides.example/"
    blocks = cited(1, "low", link, MARKUP), cited(2, "high", "javascript:window.ran=1", "Bad")
    server.replies = [w.reply(w.text(0, MARKUP), *blocks)]
    send(page, MARKUP)
    for _ in "live", "from the history":
        expect(page.locator(".sources li")).to_have_text([MARKUP, "Bad"])
        expect(page.locator("article p")).to_have_text([MARKUP, f"{MARKUP}low1high2"])
        expect(page.locator(".cited")).to_have_text(["low", "high"])
        expect(page.locator(".cited").first).to_have_attribute("title", "A quote")
        expect(page.locator("#chats a")).to_have_text(MARKUP)
        assert [a.get_attribute("href") for a in page.locator("#log a").all()] == [link, link]
        assert page.locator("body img, body script").count() == 0
        page.reload()


def test_scrolling_up_holds_and_stop_shows_above_the_bar(page, server):
    go_on = threading.Event()
    server.replies = [Reply([opening(LONG), go_on, more(LONG + "end"), HANG]), w.reply()]
    scroller, bar = page.locator("#scroller"), page.locator("form").bounding_box()
    send(page)
    expect(page.locator(".text")).to_contain_text("line")
    expect(page.locator(".user")).not_to_be_in_viewport()
    scroller.hover()
    page.mouse.wheel(0, -9999)
    expect(scroller).to_have_js_property("scrollTop", 0)
    go_on.set()
    expect(page.locator(".text")).to_contain_text("end")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    assert scroller.evaluate("(element) => element.scrollTop") == 0
    assert page.locator("form").bounding_box() == bar
    page.click("#latest")
    page.click("#stop")
    expect_uncovered(page.get_by_text("Stopped."))
    assert server.all_clients_leave()
    page.reload()
    expect_uncovered(page.get_by_text("Stopped."))
    send(page, "Go on")
    expect(page.locator(".assistant:not([aria-busy])")).to_have_count(2)
    assert server.requests[1]["messages"][1]["content"][0]["text"] == LONG + LONG + "end"


def test_an_answer_says_why_it_ended_and_can_be_regenerated(page, server):
    server.replies = [
        w.reply(w.text(0, LONG), reason="max_tokens"),
        w.reply(reason="refusal"),
        refusal(400, "invalid_request_error"),
        w.reply(w.text(0, "At last")),
    ]
    notes = [
        "This answer was cut off at the length limit.",
        "The model declined to answer.",
        "The response failed.",
    ]
    for note in notes:
        send(page)
        expect_uncovered(page.get_by_text(note))
    page.reload()
    expect(page.locator(".note")).to_have_text(notes)
    press(page, "Regenerate")
    expect(page.locator(".text").last).to_have_text("At last")
    expect(page.locator(".note")).to_have_text(notes[:2])


def test_a_message_that_was_not_sent_is_kept_with_its_files(page, server):
    server.replies = [w.reply(w.text(0, "Read"))]
    files = [
        {"name": "a.txt", "mimeType": "text/plain", "buffer": b"notes"},
        {"name": "b.bin", "mimeType": "application/octet-stream", "buffer": b"\xff"},
    ]
    page.set_input_files("#picker", files)
    expect(page.locator("#files button")).to_have_count(2)
    page.route("**/api/chat", lambda route: route.abort())
    send(page, "Keep me")
    expect_uncovered(page.get_by_text("not sent. The server cannot be reached."))
    page.unroute_all()
    page.click("#send")
    expect_uncovered(page.get_by_text("not sent. A file must be"))
    expect(page.locator("#text")).to_have_value("Keep me")
    expect(page.locator("article")).to_have_count(0)
    press(page, "Remove b.bin")
    page.press("#text", "Enter")
    expect(page.locator("article > :is(p, .file)")).to_have_text(["a.txt", "Keep me", "Read"])
    assert "notes" in json.dumps(server.requests)


def test_a_lost_connection_shows_and_the_chat_can_be_reloaded(page, server):
    def break_off(route):
        if route.request.method == "GET":
            return route.continue_()
        return route.fulfill(body=route.fetch().text().partition('data: {"type":"text-start')[0])

    server.replies = [w.reply(w.text(0, "Whole"))]
    page.route("**/api/chat", break_off)
    send(page)
    expect_uncovered(page.get_by_text("The connection was lost."))
    press(page, "Reload chat")
    expect(page.locator("article p")).to_have_text(["Hi", "Whole"])


def test_chats_are_listed_for_their_own_browser_and_deleted(page, server):
    server.replies = [Reply([opening("One"), HANG]), w.reply(w.text(0, "Two"))]
    chats, messages = page.locator("#chats a"), page.locator("article p")
    send(page, "A")
    expect(messages).to_have_text(["A", "One"])
    press(page, "New chat")
    expect(messages).to_have_count(0)
    send(page, "B")
    expect(chats).to_have_text(["B", "A"])
    chats.last.click()
    expect(messages).to_have_text(["A", "One"])
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete A")
    expect(chats).to_have_text(["B"])
    chats.click()
    expect(messages).to_have_text(["B", "Two"])
    page.context.clear_cookies()
    page.reload()
    expect(page.locator("#welcome")).to_be_visible()


def test_another_host_name_and_a_request_with_no_cookie_are_refused(url):
    assert httpx.get(url, headers={"host": "other.example"}).status_code == 400
    assert httpx.get(f"{url}/api/chat").status_code == 401
