import subprocess
import sys

from .test_cassette import saying

SUITE = """
import contextlib, sys, pytest

def ask(city):
    import httpx, streamparse as sp
    request = {{"model": "m", "max_tokens": 9, "messages": [{{"role": "user", "content": city}}]}}
    with httpx.Client(base_url="{url}") as client, sp.run(client, request, max_retries=0) as turn:
        return list(turn)[-1].message.text

def test_nothing_is_imported_until_it_is_asked_for():
    assert not {{"streamparse", "httpx", "aiohttp", "msgspec"}} & set(sys.modules)

def test_a_library_that_is_imported_late(claude_cassette):
    assert "aiohttp" not in sys.modules
    import aiohttp
    assert "streamparse" in aiohttp.ClientSession._request.__module__

class TestCities:
    @pytest.mark.parametrize("city", ["a/b", "a:b"])
    def test_each(self, claude_cassette, city):
        assert ask(city) == "Yes"

@pytest.mark.claude_cassette("shared.jsonl")
def test_the_mark_alone():
    assert ask("Oslo") == "Yes"

@pytest.fixture
def app():
    return ask("Bergen")

def test_a_fixture_that_is_named_first(app, claude_cassette):
    assert app == "Yes"

def test_swallowing(claude_cassette):
    with contextlib.suppress(Exception):
        ask("{city}")
"""
FAULTS = """
from streamparse.recording import Fault

@pytest.mark.claude_cassette("shared.jsonl")
@pytest.mark.parametrize("claude_cassette", [Fault(400)], indirect=True)
def test_a_fault(claude_cassette):
    with pytest.raises(Exception, match="injected"):
        ask("Oslo")
"""


def test_a_suite_records_replays_and_fails_on_a_swallowed_miss(server, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def run(city, more, *options):
        (tmp_path / "test_app.py").write_text(SUITE.format(url=server.url, city=city) + more)
        command = [sys.executable, "-Bm", "pytest", "-q", "-n0", "--strict-markers", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    server.answer = lambda request: saying("Yes")
    assert "7 passed" in (output := run("Oslo", "", "--record-streams")), output
    assert len(list(tmp_path.glob("cassettes/test_app/TestCities.test_each*.jsonl"))) == 2
    output = run("Rome", FAULTS, "-k", "not imported")
    assert "1 failed, 5 passed, 2 deselected in" in output and '+ "Rome"' in output, output
    assert len(server.requests) == 5
