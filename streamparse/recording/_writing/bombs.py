"""Keeping a small compressed input from filling the disk."""

from ..._model.errors import LimitError
from ..._model.limits import MIB, Limits

_ALWAYS_ALLOWED = Limits().event_bytes
_HIGHEST_RATIO = 100  # event streams shrink to about a twentieth


def check_inflation(received: int, inflated: int) -> None:
    if inflated > max(_ALWAYS_ALLOWED, received * _HIGHEST_RATIO):
        raise LimitError(
            f"{received} compressed bytes inflate to over {inflated // MIB} MiB, "
            "which is too much to record"
        )
