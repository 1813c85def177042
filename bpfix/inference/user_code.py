"""Importing a user's function by its path, from source text that is read once.

The text that a cache key was made from is thus the text that runs: here, on a worker that has no such file,
and in a process that imported an earlier version.
"""

import importlib
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from bpfix.errors import BpfixError
from bpfix.sources import Source, digest_of, own_modules, sources_behind

_VERSION = "__bpfix_source__"  # the attribute that tells which sources a module was built from
_last_read: dict[tuple[str, Path], "UserCode"] = {}  # by module and working folder
_served: set[str] = set()  # the modules that were built from such sources


@dataclass(frozen=True, eq=False)
class UserCode:
    """A module and the user's other modules that it imports. It serves as their finder and their loader."""

    sources: dict[str, Source]
    version: str

    @classmethod
    def read(cls, module: str) -> "UserCode":
        if module.partition(".")[0] == "bpfix":
            return cls.of({})
        importlib.invalidate_caches()  # the file may be new
        place = module, Path.cwd()
        if place not in _last_read or not _last_read[place]._is_current(*place):
            _last_read[place] = cls._discover(*place)
        return _last_read[place]

    @classmethod
    def of(cls, sources: dict[str, Source]) -> "UserCode":
        return cls(sources, digest_of(sources))

    @classmethod
    def _discover(cls, module: str, folder: Path) -> "UserCode":
        """Only running a module shows all that it imports: it may add to `sys.path`, or compute a name."""
        _forget(_served)  # so that they run again, and show what they import
        stated = sources_behind(module, folder)
        before = set(sys.modules)
        try:
            with cls.of(stated).importable():
                importlib.import_module(module)
            sources = sources_behind(module, folder)
            for name in own_modules(sys.modules.keys() - before - sources.keys()):
                sources |= sources_behind(name, folder)
            return cls.of(sources)
        finally:  # Python would keep these as they are now, whatever is edited
            _forget(own_modules(sys.modules.keys() - before - stated.keys()))

    def _is_current(self, module: str, folder: Path) -> bool:
        files = {Path(source.file): source for source in self.sources.values()}
        is_unedited = all(file.is_file() and Source.read(file) == source for file, source in files.items())
        return is_unedited and sources_behind(module, folder).items() <= self.sources.items()

    @contextmanager
    def importable(self) -> Iterator[None]:
        for name in self.sources:
            if name in sys.modules and getattr(sys.modules[name], _VERSION, None) != self.version:
                del sys.modules[name]
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        source = self.sources.get(name)
        if source is None:  # a folder without __init__.py may be on the way to one of the modules
            is_parent = any(module.startswith(f"{name}.") for module in self.sources)
            return ModuleSpec(name, None, is_package=True) if is_parent else None
        spec = ModuleSpec(name, loader, origin=source.file)
        spec.has_location = True
        spec.submodule_search_locations = [str(Path(source.file).parent)] if source.is_package else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do."""

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.file, "exec"), vars(module))
        setattr(module, _VERSION, self.version)
        _served.add(module.__name__)


@contextmanager
def importing_only(known: Collection[str]) -> Iterator[None]:
    """Refuse what this block computes if the user's `known` modules import one that no cache key covers."""
    before = set(sys.modules)
    yield
    if known and (unknown := own_modules(sys.modules.keys() - before - set(known))):
        _forget([*unknown, *known])  # so that another try is refused too
        raise BpfixError(
            f"{min(unknown.values())} was found only while your function ran, so an edit to it would go "
            "unnoticed; import it, or extend sys.path, at the top of your file"
        )


def _forget(modules: Iterable[str]) -> None:
    for name in modules:
        sys.modules.pop(name, None)
