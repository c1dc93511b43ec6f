"""The Python examples in the docs run, page by page, against the packaged demo."""

import itertools
import re

import pytest

from ..paths import ROOT
from ..processes import serving

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def demo_url():
    with serving("--speed", 0) as url:
        yield url


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8")) and p.stem != "tutorial"],
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
def test_examples(page, demo_url, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", demo_url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), names)
    for name in [name for name in names if name.startswith("test_")]:
        marks = [m for m in getattr(names[name], "pytestmark", []) if m.name == "parametrize"]
        for arguments in itertools.product(*(mark.args[1] for mark in marks)):
            names[name](*arguments)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)\)", page.read_text("utf-8"))
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
