"""Acting on a library once it is imported, so that nobody waits for one that is never used."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def on_import(names: Collection[str], act: Callable[[ModuleType], None]) -> Iterator[None]:
    """Calls `act` with each of these modules that is imported already, or inside the block."""
    sys.meta_path.insert(0, finder := _Finder(names, act))
    try:
        for name in names:
            if sys.modules.get(name):
                act(import_module(name))  # which waits, if another thread is still at it
        yield
    finally:
        finder.names = ()
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, names: Collection[str], act: Callable[[ModuleType], None]) -> None:
        self.names, self.act = names, act

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name in self.names:
            for other in sys.meta_path:
                find = None if other is self else getattr(other, "find_spec", None)
                if find and (spec := find(name, path, target)):
                    loader: Any = _Loader(spec.loader, self)
                    spec.loader = loader
                    return spec
        return None


class _Loader:
    def __init__(self, loader: Any, finder: _Finder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if module.__name__ in self._finder.names:
            self._finder.act(module)
