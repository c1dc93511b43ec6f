"""The base of every compiled class, which could otherwise be neither copied nor pickled."""

import copyreg
from typing import Any

from .mypyc_attr import mypyc_attr


@mypyc_attr(serializable=True)
class Copyable:
    def __reduce__(self) -> tuple[Any, ...]:
        """What pickle does by default from protocol 2 on. Its older way fails when compiled."""
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]
