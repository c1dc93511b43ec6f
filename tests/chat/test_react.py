"""The component in docs/howto/react.md, bundled as it stands there, in Chromium beside a `Chat`."""

import re
import subprocess
import threading

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from streamparse.chat import Chat

from .. import wire as w
from ..loopback import HANG, Reply, refusal
from ..paths import ROOT
from .serving import REQUEST, serving, until

PAGE = (ROOT / "docs/howto/react.md").read_text("utf-8")
[COMPONENT] = re.findall(r"^```jsx\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
[WITH_TOOL] = re.findall(r"^```js\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
MOUNT = """
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
createRoot(document.querySelector("main")).render(<StrictMode><ChatPage id="c1" /></StrictMode>);
"""
HTML = '<!doctype html><link rel="icon" href="data:,"><main></main><script src="/app.js"></script>'
*OPENING, SECOND_DELTA, TEXT_STOP = w.text(0, "Hel", "lo")
expect.set_options(timeout=20_000)


def bundled(source):
    if not (esbuild := ROOT / "node_modules/.bin/esbuild").exists():
        pytest.skip("needs Node.js and `npm install`")
    command = [esbuild, "--bundle", "--loader=jsx", "--jsx=automatic"]
    given = (source + MOUNT).encode()
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=ROOT, check=True).stdout


def cutting(app):
    """Breaks the connection of a post when its answer comes to "cut"."""

    async def wrapped(scope, receive, send):
        async def send_or_break(message):
            if scope.get("method") == "POST" and b'"cut"' in message.get("body", b""):
                raise ConnectionResetError
            await send(message)

        await app(scope, receive, send_or_break)

    return wrapped


@pytest.fixture(scope="module")
def script():
    return bundled(COMPONENT)


@pytest.fixture
def open_page(browser, upstream, ran):
    def pay(call):
        ran.append(call.id)
        return "Paid."

    def open_page(script):
        scripts.append(script)
        page.goto(url)
        return page

    scripts, errors = [], []
    chat = Chat(
        REQUEST,
        {"pay": pay, "locate": None},
        store=":memory:",
        user=lambda request: "ann",
        defer=lambda call: call.name == "pay",
    )
    routes = [
        Route("/", lambda request: HTMLResponse(HTML)),
        Route("/app.js", lambda request: Response(scripts[0], media_type="text/javascript")),
        *chat.routes,
    ]
    with serving(cutting(Starlette(routes=routes, lifespan=chat.lifespan))) as url:
        with browser.new_page() as page:
            page.on("pageerror", lambda error: errors.append(error))
            yield open_page
    assert errors == []


@pytest.fixture
def page(open_page, script):
    return open_page(script)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def send(page, text):
    page.get_by_label("Message").fill(text)
    press(page, "Send")


def test_an_answer_goes_on_after_a_reload(page, upstream):
    go_on = threading.Event()
    rest = w.sse(SECOND_DELTA, TEXT_STOP, w.end())
    upstream.replies = [Reply([w.sse(w.start(), OPENING), go_on, rest])]
    send(page, "Hi")
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])
    expect(page.get_by_label("Message")).to_be_empty()
    page.reload()
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])
    go_on.set()
    expect(page.locator("p")).to_have_text(["Hi", "Hello"])
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.reload()
    expect(page.locator("p")).to_have_text(["Hi", "Hello"])
    assert len(upstream.requests) == 1


def test_a_reload_gets_the_answer_that_another_tab_took(page, upstream):
    go_on = threading.Event()
    rest = w.sse(SECOND_DELTA, TEXT_STOP, w.end())
    upstream.replies = [Reply([w.sse(w.start(), OPENING), go_on, rest])]
    send(page, "Hi")
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])

    def after_another_tab(route):
        go_on.set()
        until(lambda: len(page.request.get(f"{page.url}api/chat/c1").json()) == 2)
        route.continue_()

    page.route("**/stream", after_another_tab)
    page.reload()
    expect(page.locator("p")).to_have_text(["Hi", "Hello"])
    page.unroute_all(behavior="wait")


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_broken_connection_neither_doubles_nor_cuts_the_answer(has_ended, page, upstream):
    breaks, goes_on = threading.Event(), threading.Event()
    cut, rest = w.frame(w.delta(0, "text_delta", text="cut")), w.sse(TEXT_STOP, w.end())
    upstream.replies = [Reply([w.sse(w.start(), OPENING), breaks, cut, goes_on, rest])]
    send(page, "Hi")
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])
    if has_ended:
        goes_on.set()
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        breaks.set()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # the hook resumes
    expect(page.locator("p")).to_have_text(["Hi", "Helcut"])
    goes_on.set()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    expect(page.locator("p")).to_have_text(["Hi", "Helcut"])


def test_approve_and_deny_beside_a_search_that_waits(page, upstream, ran):
    calls = [w.call(n, f"t{n}", "{}", name="pay") for n in (1, 2)]
    upstream.replies = [
        w.reply(w.server_call(0, "s1"), *calls, reason="tool_use"),
        w.reply(w.result(0, "s1"), w.text(1, "Done")),
    ]
    send(page, "Pay")
    expect(page.get_by_role("button", name="Approve")).to_have_count(2)
    page.reload()
    press(page, "Approve")
    expect(page.get_by_role("button", name="Deny")).to_have_count(1)
    press(page, "Deny")
    expect(page.locator("p")).to_have_text(["Pay", "Done"])
    assert ran == ["t1"]


def test_stop_ends_the_turn_and_an_error_shows(page, upstream):
    upstream.replies = [
        Reply([w.sse(w.start(), OPENING), HANG]),
        refusal(400, "invalid_request_error"),
    ]
    send(page, "Hi")
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])
    press(page, "Stop")
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    assert upstream.all_clients_leave()
    expect(page.locator("p")).to_have_text(["Hi", "Hel"])
    send(page, "Go on")
    expect(page.get_by_role("alert")).to_have_text("The response failed.")


def test_a_history_that_cannot_be_loaded_is_an_error(page):
    page.route("**/api/chat/c1", lambda route: route.fulfill(status=401, body="Please sign in."))
    page.reload()
    expect(page.get_by_role("alert")).to_have_text("Please sign in. Try again")
    page.unroute("**/api/chat/c1")
    press(page, "Try again")
    expect(page.get_by_label("Message")).to_be_visible()


def test_the_transport_and_the_browsers_tool(open_page, upstream):
    imports, hook = WITH_TOOL.split("\n", 1)
    component = re.sub(r"(?s)const chat = useChat.*?\}\);", lambda _: hook, COMPONENT)
    page = open_page(bundled(imports + component))
    upstream.replies = [
        w.reply(w.call(0, "t1", "{}", name="locate"), reason="tool_use"),
        w.reply(w.text(0, "In Oslo")),
    ]
    with page.expect_request(lambda request: "Oslo" in (request.post_data or "")) as answer:
        send(page, "Where?")
    expect(page.locator("p")).to_have_text(["Where?", "In Oslo"])
    assert len(answer.value.post_data_json["messages"]) == 1
    assert "Oslo" in upstream.requests[1]["messages"][-1]["content"][0]["content"]
