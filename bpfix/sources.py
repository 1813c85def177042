"""The source code behind a module. Caches are keyed by it, so that edited code never meets old results."""

import ast
import hashlib
import importlib.util
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(ast.__file__).parent


class Source(NamedTuple):
    file: str
    text: str

    @classmethod
    def read(cls, file: Path) -> "Source":
        return cls(str(file), importlib.util.decode_source(file.read_bytes()))

    @property
    def is_package(self) -> bool:
        return Path(self.file).name == "__init__.py"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def digest_of(sources: Mapping[str, Source]) -> str:
    """A hash of the texts alone, so it does not matter where or how they are installed."""
    return digest({name: source.text for name, source in sources.items()})


def sources_behind(module: str, folder: Path | None = None) -> dict[str, Source]:
    """A module and all that it imports, but for other packages that are installed or part of bpfix.

    Modules are looked for in `folder` first, and then where Python would find them. With a `folder`, the
    packages around a module count too, since importing it runs them.
    """
    package = module.partition(".")[0]
    found: dict[str, Source] = {}
    waiting, seen = [module], {module}
    while waiting:
        name = waiting.pop()
        parent = name.rpartition(".")[0]
        if folder and parent and parent not in seen:
            waiting.append(parent)
            seen.add(parent)
        file = _find_file(name, folder)
        if file is None or (name.partition(".")[0] != package and _is_library(name, file)):
            continue
        found[name] = Source.read(file)
        new = _imports(name, found[name]) - seen
        waiting += new
        seen |= new
    return found


def own_modules(names: Iterable[str]) -> dict[str, Path]:
    """The files of those imported modules that are neither installed nor part of bpfix."""
    files = {name: Path(str(getattr(sys.modules[name], "__file__", ""))) for name in names}
    return {
        name: file for name, file in files.items() if file.suffix == ".py" and not _is_library(name, file)
    }


def _is_library(name: str, file: Path) -> bool:
    package = name.partition(".")[0]
    if package == "bpfix" or _INSTALLED & set(file.parts) or file.is_relative_to(_STANDARD_LIBRARY):
        return True
    depth = name.count(".") + (file.name == "__init__.py")
    return package in _installed_in(file.parents[min(depth, len(file.parents) - 1)])


@cache
def _installed_in(folder: Path) -> set[str]:
    """The packages that pip has put into a folder, as `pip install --target` does."""
    records = [path.read_text("utf-8") for path in folder.glob("*.dist-info/RECORD")]
    return {re.split("[/.,]", line)[0] for record in records for line in record.splitlines()}


def _find_file(name: str, folder: Path | None) -> Path | None:
    """The Python file of a module, without running any of it."""
    top, *inner = name.split(".")
    spec: ModuleSpec | None = PathFinder.find_spec(top, [str(folder)]) if folder else None
    if spec is None or spec.origin is None:  # as in Python, a bare folder of that name counts last
        elsewhere = importlib.util.find_spec(top)
        spec = elsewhere if spec is None or (elsewhere and elsewhere.origin) else spec
    for part in inner:
        locations = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(locations)) if locations else None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _imports(name: str, source: Source) -> frozenset[str]:
    """Every name in a module's import statements that could be a module."""
    package = name if source.is_package else name.rpartition(".")[0]
    names = set()
    for statement in _statements(ast.parse(source.text, source.file)):
        if isinstance(statement, ast.Import):
            names |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            names |= {origin, *(f"{origin}.{alias.name}" for alias in statement.names)}
    return frozenset(names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but several times faster, since it does not enter expressions."""
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield from _statements(child)
