"""The typed schema of a run's config. The defaults are in conf/."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from bpfix.errors import BpfixError, require_choice, require_count, require_number
from bpfix.experiments.kinds import KINDS
from bpfix.graphs import COUPLING_CLASSES
from bpfix.inference.bp import BPOptions
from bpfix.inference.repair import MOST_CLAMPED
from bpfix.methods import METHODS
from bpfix.pruning import CRITERIA

_STRONGEST = 1e9


@contextmanager
def section(name: str) -> Iterator[None]:
    """Give the keys in a section's complaints their full names."""
    try:
        yield
    except BpfixError as error:
        raise BpfixError(f"{name}.{error}") from None


@dataclass
class Sweep:
    coupling_class: list[str]
    coupling_max: list[float]
    field_max: list[float]
    criterion: list[str]
    method: list[str]

    def __post_init__(self) -> None:
        checks: dict[str, Callable[[str, Any], None]] = {
            "coupling_class": partial(require_choice, choices=COUPLING_CLASSES),
            "coupling_max": partial(require_number, below=_STRONGEST),
            "field_max": partial(require_number, below=_STRONGEST),
            "criterion": partial(require_choice, choices=CRITERIA),
            "method": partial(require_choice, choices=METHODS),
        }
        for key, check in checks.items():
            values = getattr(self, key)
            if not values:
                raise BpfixError(f"sweep.{key} is empty")
            for value in values:
                check(f"sweep.{key}", value)
            # Rounding makes the 0.30000000000000004 of a computed range the same cell as 0.3.
            values = [float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value for value in values]
            setattr(self, key, list(dict.fromkeys(values)))


@dataclass
class BP:
    n_runs: int
    max_iter: int
    tol: float
    damping: float
    schedule: str
    init: str
    precision: str

    def __post_init__(self) -> None:
        with section("bp"):
            BPOptions(**vars(self))


@dataclass
class Repair:
    max_width: int | None = None
    max_clamped: int | None = None

    def __post_init__(self) -> None:
        require_count("repair.max_width", self.max_width or 0)
        require_count("repair.max_clamped", self.max_clamped or 0, most=MOST_CLAMPED)


@dataclass
class Parallel:
    backend: str
    n_jobs: int
    address: str | None = None

    def __post_init__(self) -> None:
        require_choice("parallel.backend", self.backend, ["local", "dask"])
        if self.n_jobs != -1:
            require_count("parallel.n_jobs (or -1, for all cores)", self.n_jobs, least=1, most=100_000)


@dataclass
class Config:
    name: str
    kind: str
    graphs: list[dict[str, Any]]
    sweep: Sweep
    n_models: int
    seed: int
    bp: BP
    repair: Repair
    parallel: Parallel
    cache_dir: str
    graph: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, KINDS)
        require_count("n_models", self.n_models, least=1, most=10**7)
        require_count("seed", self.seed)
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise BpfixError(f"name must be letters, digits, - and _, not {self.name!r}")
        if self.graph:
            self.graphs = []
        elif not self.graphs:
            raise BpfixError("graphs is empty and no graph is chosen")
