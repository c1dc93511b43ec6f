"""The pytest plugin. It is outside the package so that loading it imports nothing."""

import re
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from streamparse.recording import Cassette

_NAME = "claude_cassette"
_LONGEST_NAME = 120


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.getgroup("streamparse").addoption(
        "--record-streams",
        action="store_true",
        help=f"send the requests that a {_NAME} lacks to the real API, and add them to it",
    )


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line(
        "markers",
        f"{_NAME}(path=None, **options): use the fixture, with options for recording.cassette",
    )


def pytest_itemcollected(item: Any) -> None:
    # It comes first, since a fixture that was set up before it would call the real API.
    names = getattr(item, "fixturenames", None)
    if names is not None and (_NAME in names or item.get_closest_marker(_NAME)):
        item.fixturenames = [_NAME, *(name for name in names if name != _NAME)]


@pytest.fixture
def claude_cassette(request: "pytest.FixtureRequest") -> Iterator["Cassette"]:
    """Answers the test's calls to Claude from its file under `cassettes/`."""
    from streamparse import recording

    options: dict[str, Any] = {"record": request.config.getoption("--record-streams")}
    for mark in reversed(list(request.node.iter_markers(_NAME))):
        options |= dict(zip(["path"], mark.args, strict=False)) | mark.kwargs
    if hasattr(request, "param"):
        options["faults"] = request.param
    path = request.path.parent / "cassettes" / (options.pop("path", None) or _own_file(request))
    with recording.cassette(path, **options) as cassette:
        yield cassette


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: "pytest.Item") -> Generator[None, Any, None]:
    """A miss fails the test itself, and not only its teardown."""
    __tracebackhide__ = True
    outcome = yield
    cassette: Any = getattr(item, "funcargs", {}).get(_NAME)
    if hasattr(cassette, "check"):
        try:
            cassette.check(outcome.excinfo and outcome.excinfo[1])
        except AssertionError as error:
            outcome.force_exception(error)


def _own_file(request: "pytest.FixtureRequest") -> Path:
    node = request.node
    only_faults_vary = hasattr(request, "param") and len(node.callspec.params) == 1
    classes = [parent.name for parent in node.listchain() if isinstance(parent, pytest.Class)]
    name = ".".join([*classes, node.originalname if only_faults_vary else node.name])
    safe = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    if safe != name:  # two names must not become one
        safe += f"-{zlib.crc32(name.encode()):08x}"
    return Path(request.path.stem, f"{safe}.jsonl")
