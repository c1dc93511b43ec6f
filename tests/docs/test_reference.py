"""The reference lists every public name, and each name and member has a docstring."""

import ast
import inspect
import re
from functools import cache
from itertools import pairwise

import pytest

import streamparse
from streamparse import bench, chat, lint, recording, ui

from ..paths import ROOT

MODULES = [streamparse, recording, ui, chat, bench, lint]
SOURCE = [ast.parse(path.read_text("utf-8")) for path in (ROOT / "streamparse").rglob("*.py")]


def assignments(body):
    """Each name that these statements assign, and whether a docstring follows."""
    for statement, following in pairwise([*body, None]):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            is_documented = isinstance(following, ast.Expr) and isinstance(
                following.value, ast.Constant
            )
            for target in getattr(statement, "targets", None) or [statement.target]:
                yield ast.unparse(target), is_documented


@cache
def members_of(cls):
    """The members that a class's own source defines, and whether each has a docstring."""
    [definition] = ast.parse(inspect.getsource(cls)).body
    found = list(assignments(definition.body))
    for method in definition.body:
        if isinstance(method, ast.FunctionDef | ast.AsyncFunctionDef):
            found.append((method.name, bool(ast.get_docstring(method))))
            if method.name == "__init__":
                attributes = assignments(method.body)
                found += [(name[5:], doc) for name, doc in attributes if name.startswith("self.")]
    return found


def undocumented(name, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        is_documented = any((name, True) in assignments(tree.body) for tree in SOURCE)
        return [] if is_documented else [name]
    ours = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith("streamparse")]
    members = [member for cls in ours for member in members_of(cls) if member[0].isidentifier()]
    lacking = {member for member, _ in members} - {member for member, doc in members if doc}
    lacking = [f"{name}.{member}" for member in sorted(lacking) if not member.startswith("_")]
    return lacking if value.__doc__ else [name, *lacking]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_public_name_and_member_has_a_docstring(module):
    lacking = [it for name in module.__all__ for it in undocumented(name, getattr(module, name))]
    assert not lacking, " ".join(lacking)


def test_the_reference_lists_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.rst"))
    listed = re.findall(r"^\.\. auto\w+:: ([\w.]+)", pages, re.MULTILINE)
    assert sorted(listed) == sorted([*streamparse.__all__, *(m.__name__ for m in MODULES[1:])])
