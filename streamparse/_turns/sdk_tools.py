"""The SDK's tool objects as plain functions of a call. The SDK is not imported to tell them."""

import inspect
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeGuard

from .._model.blocks import ToolCall
from .._model.errors import ToolError
from .._model.wire import is_content
from .._transport.faults import families


class Refusal(Exception):
    """An error result whose content is ready for the model."""

    def __init__(self, content: Any) -> None:
        self.content = content


def is_sdk_tool(tool: Any) -> bool:
    return hasattr(type(tool), "call") and hasattr(type(tool), "to_dict")


def is_sdk_toolset(tool: Any) -> bool:
    return is_sdk_tool(tool) and hasattr(type(tool), "tool_result")


def reports_progress(returned: Any) -> TypeGuard[Generator[Any, Any, Any]]:
    """A generator function does. A generator expression is only a lazy list."""
    return inspect.isgenerator(returned) and returned.gi_code.co_name != "<genexpr>"


def keeps_state(tool: Any) -> bool:
    """An object such as the memory tool, which counts on getting its calls in order."""
    return is_sdk_tool(tool) and not hasattr(tool, "func")


def content_for_the_model(failure: BaseException) -> Any:
    """What an exception says to the model, or None if it is not meant for the model."""
    if isinstance(failure, Refusal) or "anthropic.ToolError" in families(failure):
        return getattr(failure, "content", None) or ""
    if not isinstance(failure, ToolError):
        return None
    return failure.args[0] if any(map(is_content, failure.args[:1])) else str(failure)


def is_misuse(failure: BaseException) -> bool:
    """A toolset's complaint to the programmer, which ends the SDK's own runner too."""
    return "anthropic.ToolsetUsageError" in families(failure)


def as_function(tool: Any) -> Callable[[ToolCall], Any]:
    start, finish = (_act, _action_result) if is_sdk_toolset(tool) else (_call, _call_result)

    def function(call: ToolCall) -> Any:
        with _explaining_bad_input():
            return finish(start(tool, call))

    async def async_function(call: ToolCall) -> Any:
        with _explaining_bad_input():
            return finish(await start(tool, call))

    return async_function if inspect.iscoroutinefunction(tool.call) else function


def _call(tool: Any, call: ToolCall) -> Any:
    return tool.call(call.input)


def _call_result(result: Any) -> Any:
    return _blocks_or_progress(result) if reports_progress(result) else result


def _blocks_or_progress(values: Iterator[Any]) -> Generator[Any, None, Any]:
    """To the SDK, what a tool yields are the blocks of its result."""
    blocks = []
    for value in values:
        if is_content([value]):
            blocks.append(value)
        else:
            yield value
    return blocks or None


def _act(toolset: Any, call: ToolCall) -> Any:
    from anthropic.types.beta import BetaToolUseBlock

    return toolset.tool_result(BetaToolUseBlock.model_construct(**call.to_dict()))


def _action_result(result: Any) -> Any:
    if result.get("is_error"):
        raise Refusal(result["content"])
    return result["content"] or ""


@contextmanager
def _explaining_bad_input() -> Iterator[None]:
    """The SDK wraps pydantic's complaint in a `ValueError` that it has worded for the model."""
    try:
        yield
    except ValueError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_the_sdks = frame.f_globals.get("__name__", "").startswith("anthropic.")
        if is_the_sdks and "pydantic_core.ValidationError" in families(error.__cause__ or error):
            raise Refusal(str(error)) from error
        raise
