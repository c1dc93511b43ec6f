"""The `tools` of a run, in any of their forms, and which of them answers a call."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from .._conversation.settings import Settings
from .._model.blocks import ToolCall
from .._model.errors import ToolError
from .._model.wire import JSONObject, nested, nested_text, objects_in, plain
from . import sdk_tools

Function: TypeAlias = Callable[[ToolCall], Any]
Tools: TypeAlias = Mapping[str, Function | Any | None] | Iterable[Any]


class Toolbox:
    def __init__(self, tools: Tools | None) -> None:
        self._definitions: list[JSONObject] = []
        named = dict(tools) if isinstance(tools, Mapping) else self._read_list(tools or ())
        self._toolsets_only = {name for name in named if sdk_tools.is_sdk_toolset(named[name])}
        self._stateful = {name for name in named if sdk_tools.keeps_state(named[name])}
        self._never_toolsets: set[str | None] = set()
        self._with_arguments: set[str | None] = set()
        self._functions = {name: _as_function(name, tool) for name, tool in named.items()}

    @property
    def async_names(self) -> list[str]:
        return [name for name, tool in self._functions.items() if tool and is_async(tool)]

    def function_for(self, call: ToolCall) -> Function | None:
        """None if the call is answered elsewhere."""
        toolset = toolset_of(call)
        if toolset in self._never_toolsets or (not toolset and call.name in self._toolsets_only):
            return no_such_tool
        return self._functions.get(toolset or call.name, no_such_tool)

    def queue_of(self, call: ToolCall) -> str | None:
        """Calls that have the same queue run one at a time, in order."""
        is_ordered = call.name in self._toolsets_only or call.name in self._stateful
        return toolset_of(call) or (call.name if is_ordered else None)

    def halts_on_failure(self, call: ToolCall) -> bool:
        return bool(toolset_of(call)) or call.name in self._toolsets_only

    def lacks_input(self, call: ToolCall) -> bool:
        return not call.input and call.name in self._with_arguments

    def declare_in(self, settings: Settings) -> None:
        """Join the list's definitions to the request's `tools`."""
        declared = [*objects_in(settings.get("tools")), *self._definitions]
        # Reached as a toolset, a plain tool would get past a `defer` that goes by its name.
        self._never_toolsets = {d["name"] for d in declared if {"name", "input_schema"} <= d.keys()}
        self._with_arguments = {
            d.get("name") for d in declared if nested(d, "input_schema", "properties")
        }
        if self._definitions:
            settings.set("tools", list({_identity(d): d for d in declared}.values()))
            settings.mend()

    def _read_list(self, tools: Iterable[Any]) -> dict[str, Any]:
        named = {}
        for tool in tools:
            if sdk_tools.is_sdk_tool(tool):
                named[tool.toolset_name if sdk_tools.is_sdk_toolset(tool) else tool.name] = tool
            elif not isinstance(tool, dict):  # a definition alone, as for a server tool
                raise TypeError(
                    f"a list of tools holds the SDK's tool objects, not {type(tool).__name__}: "
                    "give functions in a dict, each under its tool's name"
                )
            self._definitions.append(plain(tool if isinstance(tool, dict) else tool.to_dict()))
        return named


def toolset_of(call: ToolCall) -> str | None:
    return nested_text(call.extra, "toolset_name")


def is_async(function: Function) -> bool:
    return any(
        inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f)
        for f in (function, type(function).__call__)
    )


def _as_function(name: str, tool: Any) -> Function | None:
    if sdk_tools.is_sdk_tool(tool):
        return sdk_tools.as_function(tool)
    if tool is not None and not callable(tool):
        raise TypeError(f"the tool {name!r} is {type(tool).__name__}, not a function or None")
    function: Function | None = tool
    return function


def _identity(definition: JSONObject) -> tuple[Any, ...]:
    if name := definition.get("name"):
        return (name,)
    return definition.get("type"), definition.get("mcp_server_name")


def no_such_tool(call: ToolCall) -> Any:
    toolset = toolset_of(call)
    raise ToolError(
        f"There is no toolset named {toolset!r}."
        if toolset
        else f"There is no tool named {call.name!r}."
    )
