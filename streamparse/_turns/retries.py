"""Whether to send a failed request again, and after how long."""

from .._model.blocks import Block, TextBlock, ThinkingBlock
from .._model.errors import APIError, StreamError

_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 8.0
_LONGEST_RETRY_AFTER = 60.0


def delay_before_retry(error: StreamError, retries_so_far: int) -> float | None:
    """None if the failure is final, or the consumer has seen content that a retry would repeat."""
    has_content = error.partial is not None and any(map(_shows_something, error.partial.content))
    asked = error.retry_after if isinstance(error, APIError) else None
    if not error.retryable or has_content or (asked or 0) > _LONGEST_RETRY_AFTER:
        return None
    if asked is not None:
        return asked
    from random import uniform

    backoff = min(_FIRST_BACKOFF * 2.0 ** min(retries_so_far, 64), _LONGEST_BACKOFF)
    return backoff * uniform(0.75, 1)


def _shows_something(block: Block) -> bool:
    match block:
        case TextBlock(text="") | ThinkingBlock(thinking=""):
            return False
    return True
