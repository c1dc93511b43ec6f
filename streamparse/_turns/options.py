"""The options of `run` and `arun`."""

from collections.abc import Callable, Mapping
from inspect import iscoroutinefunction
from typing import Any

from msgspec import Struct

from .._assembly.options import ParserOptions
from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.wire import JSONObject


class RunOptions(ParserOptions, total=False):
    defer: Callable[[ToolCall], bool] | None
    eager: Callable[[ToolCall], bool] | None
    edit_request: Callable[[JSONObject], JSONObject | None] | None
    max_responses: int
    max_retries: int
    progress_timeout: float | None


class Policy(Struct, frozen=True):
    """The options that are the run's own, and not the parser's."""

    defer: Callable[[ToolCall], bool] | None = None
    eager: Callable[[ToolCall], bool] | None = None
    edit_request: Callable[[JSONObject], JSONObject | None] | None = None
    max_responses: int = 100
    max_retries: int = 2
    progress_timeout: float | None = 900.0

    def __post_init__(self) -> None:
        for name in "defer", "eager", "edit_request":
            given = getattr(self, name)
            if given is not None and (not callable(given) or iscoroutinefunction(given)):
                raise TypeError(f"{name} is a plain function, not {given!r}")


def read_options(
    request: Mapping[str, Any] | Conversation, options: Mapping[str, Any]
) -> tuple[Conversation, Policy]:
    if unknown := options.keys() - RunOptions.__annotations__:
        raise TypeError(f"run has no option {min(unknown)!r}")
    for_parser = {k: v for k, v in options.items() if k in ParserOptions.__annotations__}
    policy = Policy(**{k: v for k, v in options.items() if k not in for_parser})
    if not isinstance(request, Conversation):
        return Conversation(request, **for_parser), policy
    if for_parser:
        raise TypeError(f"give {', '.join(for_parser)} to the Conversation, not to run")
    return request, policy
