"""Checks on the declarations of the web tools."""

import re
from collections.abc import Iterator
from typing import Any

from .._model.wire import JSONObject, nested_text
from .problems import Problem, error

_WEB_TOOL = re.compile(r"web_(?:search|fetch)_(\d{8})")
_FIRST_WITH_DYNAMIC_FILTERING = "20260209"
_DOMAIN_LISTS = ("allowed_domains", "blocked_domains")


def check_tools(tools: Any, zdr: bool) -> Iterator[Problem]:
    for position, tool in enumerate(tools if isinstance(tools, (list, tuple)) else ()):
        if _WEB_TOOL.fullmatch(nested_text(tool, "type") or ""):
            yield from _check_domains(tool, f"tools.{position}")
            if zdr:
                yield from _check_retention(tool, f"tools.{position}.allowed_callers")


def brings_code_execution(tool: JSONObject) -> bool:
    """A tool that code may call brings code execution with it, declared or not."""
    names = f"{tool.get('type')} {tool.get('allowed_callers')}"
    return "code_execution" in names or _filters_by_code(tool)


def _filters_by_code(tool: JSONObject) -> bool:
    version = _WEB_TOOL.fullmatch(nested_text(tool, "type") or "")
    return bool(version and version[1] >= _FIRST_WITH_DYNAMIC_FILTERING)


def _check_retention(tool: JSONObject, path: str) -> Iterator[Problem]:
    callers = tool.get("allowed_callers")
    if callers in (["direct"], ("direct",)):
        return
    mend = 'Set allowed_callers to ["direct"].'
    if _filters_by_code(tool):
        text = f"{tool['type']} runs in code execution, which breaks Zero Data Retention."
        yield error("breaks_zdr", path, text, mend)
    elif callers:
        text = "Calls made from code may not qualify for Zero Data Retention."
        yield Problem("warning", "may_break_zdr", path, text, mend)


def _check_domains(tool: JSONObject, path: str) -> Iterator[Problem]:
    if all(tool.get(key) for key in _DOMAIN_LISTS):
        text = "The tool has both allowed_domains and blocked_domains."
        yield error("both_domain_lists", path, text, "Keep one of the lists.")
    for key in _DOMAIN_LISTS:
        entries = tool.get(key)
        for position, entry in enumerate(entries if isinstance(entries, (list, tuple)) else ()):
            if isinstance(entry, str):
                yield from _check_domain(entry, tool["type"], f"{path}.{key}.{position}")


def _check_domain(entry: str, tool_type: str, path: str) -> Iterator[Problem]:
    bare = re.sub(r"^[A-Za-z][A-Za-z0-9+.-]*://", "", entry)
    host, _, url_path = bare.partition("/")
    if bare != entry:
        yield error("domain_scheme", path, f"{entry!r} has a scheme.", f"Write {bare!r}.")
    if "*" in host:
        mend = "Name the domain, which covers its subdomains. `*` is for paths only."
        yield error("domain_wildcard", path, f"{entry!r} has a wildcard in its host.", mend)
    if url_path and tool_type.startswith("web_fetch"):
        text = f"Web fetch compares domains only, so {entry!r} never matches."
        yield Problem("warning", "domain_path", path, text, f"Write {host!r}.")
