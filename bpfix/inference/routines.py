"""The one door for methods, criteria and more: bpfix's by name, a user's as a function or an import path."""

import importlib
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, ClassVar

from bpfix.errors import BpfixError
from bpfix.inference.bp import bp
from bpfix.inference.options import REQUIRED, Option, options_of, takes_any_option
from bpfix.inference.user_code import UserCode
from bpfix.model import Model

_BPFIX = Path(__file__).parents[1]


class RoutineError(BpfixError):
    """A method or criterion that failed on a model."""

    def __init__(self, routine: str, model: object, cause: str) -> None:
        super().__init__(routine, str(model), cause)
        self.routine, self.model, self.cause = self.args

    def __str__(self) -> str:
        return f"{self.routine} failed on {self.model}: {self.cause}"


@dataclass(frozen=True, eq=False)
class Routine:
    """A method or a criterion, with the options that its signature states."""

    name: str
    given: Callable[..., Any] | None  # None for an import path, which is imported wherever it is needed
    code: UserCode | None = None
    built_in: bool = False
    supplied: ClassVar[tuple[str, ...]] = ("seed", "reference", "bp")  # the caller fills these in; no options

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it for a worker, without the imported function."""
        return Routine, (self.name, self.given, self.code, self.built_in)

    @cached_property
    def function(self) -> Callable[..., Any]:
        if self.code is None:
            return self.given  # type: ignore[return-value]
        module, _, name = self.name.rpartition(".")
        with _importing(self.name), self.code.importable():
            return getattr(importlib.import_module(module), name)

    @cached_property
    def parameters(self) -> dict[str, Option]:
        function = self.function
        try:
            return options_of(function)
        except (TypeError, ValueError):
            raise BpfixError(f"{self.name} must be a function that takes a model") from None

    @cached_property
    def options(self) -> dict[str, Option]:
        return {name: option for name, option in self.parameters.items() if name not in self.supplied}

    @cached_property
    def takes_any_option(self) -> bool:
        return takes_any_option(self.function)

    def wanted_of(self, **offered: Any) -> dict[str, Any]:
        """The offered values that it has a parameter for, such as a sweep's `reference`."""
        return {name: value for name, value in offered.items() if name in self.parameters}

    def check(self, options: Mapping[str, Any], spell: Callable[[str], str] = str) -> None:
        """Refuse options that are out of range or have no effect. `spell` writes a name as users type it."""
        declared = self.options
        for name, value in options.items():
            if name in declared:
                declared[name].check(spell(name), value)
            elif not (self.takes_any_option or (name in self.supplied and name in self.parameters)):
                known = ", ".join(map(spell, declared)) or "no options"
                raise BpfixError(f"{spell(name)} has no effect on {self.name}, which takes {known}")
        for name, option in declared.items():
            if option.default is REQUIRED and name not in options:
                raise BpfixError(f"{self.name} needs a value for {spell(name)}")

    def __call__(self, model: Model, seed: int, **options: Any) -> Any:
        if "seed" in self.parameters or self.takes_any_option:
            options["seed"] = seed
        if "bp" in self.parameters:
            options["bp"] = partial(options.get("bp", bp), seed=seed)
        return self.apply(model, model, **options)

    def apply(self, subject: object, /, *arguments: Any, **options: Any) -> Any:
        """Call it. If it is a user's and fails, the error says that it did so on the `subject`."""
        try:
            with self.code.importable() if self.code else nullcontext():
                return self.function(*arguments, **options)
        except (Exception, SystemExit) as error:
            if self.built_in:
                raise
            raise RoutineError(self.name, subject, _described(error)) from error


def find_routine(kind: str, wanted: Any, built_in: Mapping[str, Callable[..., Any]]) -> Routine:
    """The method or criterion that `wanted` is or names. `kind` is what to call it in a complaint."""
    if isinstance(wanted, Routine):
        return wanted
    if callable(wanted):
        return Routine(getattr(wanted, "__name__", repr(wanted)), wanted)
    if isinstance(wanted, str) and wanted in built_in:
        return _built_in(wanted, built_in[wanted])
    parts = wanted.split(".") if isinstance(wanted, str) else []
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        raise BpfixError(
            f"{kind} must be one of {', '.join(built_in)}, or a function such as my_file.my_function, "
            f"not {wanted!r}"
        )
    with _importing(wanted):
        return Routine(wanted, None, UserCode.read(".".join(parts[:-1])))


@lru_cache
def _built_in(name: str, function: Callable[..., Any]) -> Routine:
    return Routine(name, function, built_in=True)


@contextmanager
def _importing(path: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # the file is the user's, and so are its errors
        raise BpfixError(f"cannot import {path}: {_described(error)}") from error


def _described(error: BaseException) -> str:
    """An exception on one line, with the last place in the user's code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (str(_BPFIX), str(Path(traceback.__file__).parent), "<frozen")
    own = [f for f in frames if not f.filename.startswith(libraries) and "site-packages" not in f.filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
