"""Check a server that imitates Claude's stream, and learn what its mistakes do to clients."""

from ._findings import Finding
from ._sources import alint, lint

__all__ = ["Finding", "alint", "lint"]
