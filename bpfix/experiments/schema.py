"""The typed schema of a run's config. The defaults are in conf/, and those of methods in their signatures."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

from bpfix.counts import ASKED, count_column
from bpfix.errors import BpfixError, require_choice, require_count, require_number
from bpfix.experiments.kinds import KINDS
from bpfix.experiments.metrics import column_of, find_metric
from bpfix.experiments.variants import (
    Options,
    bp_options,
    bp_options_of,
    defaults_of,
    groups_of,
    make_variant,
)
from bpfix.inference.methods import find_method
from bpfix.inference.routines import Routine
from bpfix.model.conventions import require_convention

_STRONGEST = 1e9
ENSEMBLE_AXES = ("coupling_class", "field_class", "field_max", "coupling_max")
AXES = (*ENSEMBLE_AXES, "criterion", "method")  # the keys of `sweep` that take lists
_COLUMNS = {*AXES, "graph", "file", "model", "model_seed", "fingerprint", "removed", "run", "refusal"}
_COLUMNS |= {"l1_error", "log_z_error", "converged", "iterations", "seconds", "node_errors"}
_COLUMNS |= {"reference_error", "reference_log_z_error", ASKED}


@dataclass
class Sweep:
    coupling_class: list[str]
    coupling_max: list[float]
    field_max: list[float]
    field_class: list[str]
    criterion: list[str]
    method: list[str]
    n_steps: int | None

    def __post_init__(self) -> None:
        checks: dict[str, Callable[[str, Any], None]] = {
            "coupling_max": partial(require_number, below=_STRONGEST),
            "field_max": partial(require_number, below=_STRONGEST),
        }
        if self.n_steps is not None:
            require_count("sweep.n_steps", self.n_steps, least=2)
        for key in AXES:
            values = getattr(self, key)
            if not values:
                raise BpfixError(f"sweep.{key} is empty")
            for value in values if key in checks else []:
                checks[key](f"sweep.{key}", value)
            # Rounding makes the 0.30000000000000004 of a computed range the same cell as 0.3.
            values = [float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value for value in values]
            setattr(self, key, [value for index, value in enumerate(values) if value not in values[:index]])


@dataclass
class Models:
    """A folder of model files, in place of random models; and the arguments of `read_model`."""

    path: str
    sign: str | None = None
    states: str | None = None
    beta: float = 1.0
    form: str | None = None

    def __post_init__(self) -> None:
        require_convention(self.sign, self.states, self.beta, self.form)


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
    reference: str
    metrics: list[str]
    parallel: Parallel
    cache_dir: str
    graph: dict[str, Any] | None = None
    models: Models | None = None
    options: dict[str, Any] = field(default_factory=dict)  # every other group of keys: a method's options

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, KINDS)
        require_count("n_models", self.n_models, least=1, most=10**7)
        require_count("seed", self.seed)
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise BpfixError(f"name must be letters, digits, - and _, not {self.name!r}")
        require_choice("reference", self.reference, ["exact", "auto"])
        if self.models:
            self.graph, self.graphs = None, []
        elif self.graph:
            self.graphs = []
        elif not self.graphs:
            raise BpfixError("graphs is empty and no graph is chosen")

    @cached_property
    def routines(self) -> list[Routine]:
        """The criteria or methods that are compared."""
        kind = KINDS[self.kind]
        return [kind.find(name, f"sweep.{kind.variant}") for name in getattr(self.sweep, kind.variant)]

    @cached_property
    def reference_routine(self) -> Routine:
        return find_method(self.reference)

    @cached_property
    def metric_routines(self) -> tuple[Routine, ...]:
        metrics = tuple(find_metric(name) for name in dict.fromkeys(self.metrics))
        columns = [column_of(metric) for metric in metrics]
        taken = {*_COLUMNS, *map(count_column, [*_COLUMNS, *columns])}
        for metric, column in zip(metrics, columns, strict=True):
            if column in taken or column.endswith("_sem") or columns.count(column) > 1:
                raise BpfixError(
                    f"the metric {metric.name} needs another name, since the column {column} is taken"
                )
            if not metric.parameters:
                raise BpfixError(f"the metric {metric.name} must take a result and a reference")
        return metrics

    @cached_property
    def bp(self) -> Options:
        return bp_options(self.options.get("bp", {}))

    @property
    def _with_options(self) -> list[Routine]:
        return self.routines + [self.reference_routine] * (self.reference == "auto")

    @property
    def groups_in_use(self) -> set[str]:
        groups = {group for routine in self._with_options for group in groups_of(routine)}
        return groups | {"bp"} if any(map(self.uses_bp_option, self.bp)) else groups

    def uses_bp_option(self, name: str) -> bool:
        by_routine = (name in bp_options_of(routine) for routine in self.routines)
        return KINDS[self.kind].always_runs_bp or any(by_routine)

    def resolved(self) -> dict[str, Any]:
        """The config as it is shown and stored, with every option of each compared method or criterion."""
        plain = asdict(self) | {"bp": self.bp, "metrics": [metric.name for metric in self.metric_routines]}
        del plain["options"]
        for routine in self._with_options:
            variant = make_variant(routine, self.bp, self.options)
            options = {k: v for k, v in defaults_of(routine).items() if k not in variant.inherited}
            options |= variant.plain_options
            if options:
                plain[routine.name] = options
        return plain
