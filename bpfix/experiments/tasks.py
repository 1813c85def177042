"""The unit of work: some models of one cell. It travels to a worker as seeds, and comes back as columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpfix.compiled.threads import using_threads
from bpfix.experiments import references
from bpfix.experiments.kinds import KINDS, Setup, Trial
from bpfix.experiments.model_sources import ModelSource, fingerprint
from bpfix.experiments.variants import Columns, Variant, sources_of
from bpfix.inference.result import Result
from bpfix.inference.routines import RoutineError
from bpfix.inference.user_code import importing_only
from bpfix.sources import digest

_PACKAGE = Path(__file__).parents[1]
# The code that computes. A wheel and a clone have the same files here, which is not so of conf/.
_COMPUTING = (
    "graphs.py",
    "bethe/**/*.py",
    "compiled/**/*.py",
    "inference/**/*.py",
    "model/**/*.py",
    "experiments/kinds.py",
    "experiments/metrics.py",
    "experiments/model_sources.py",
    "experiments/references.py",
    "experiments/tasks.py",
    "experiments/variants.py",
)
# The algorithm's version is its source, so an edited criterion or method can never meet stale results.
ALGORITHM = digest(
    {
        path.relative_to(_PACKAGE).as_posix(): path.read_text("utf-8")
        for pattern in _COMPUTING
        for path in _PACKAGE.glob(pattern)
    }
)


@dataclass(frozen=True, eq=False)
class Cell:
    """One point of the sweep, with all that determines its numbers."""

    kind: str
    source: ModelSource
    seed: int
    reference: Variant
    setup: Setup
    variants: tuple[Variant, ...]

    @cached_property
    def reference_key(self) -> str:
        models = self.source.columns, self.source.content, sources_of(self.source.routines), self.seed
        return digest(ALGORITHM, models, self.reference.name, self.reference.changes)

    def key(self, variant: Variant) -> str:
        bp, n_steps, metrics = self.setup
        measured = self.kind, bp, n_steps, [metric.name for metric in metrics], sources_of(metrics)
        return digest(self.reference_key, measured, variant.name, variant.changes)

    @property
    def users_sources(self) -> dict[str, str]:
        """The text of all the user's modules that it runs, by their names."""
        compared = {module: text for variant in self.variants for module, text in variant.sources.items()}
        return compared | sources_of([*self.source.routines, *self.setup.metrics])

    def model_seed(self, index: int) -> int:
        """48 bits, which survive pandas turning a row into floats."""
        return int(digest(self.seed, self.source.point, index)[:12], 16)

    @property
    def caches_references(self) -> bool:
        return references.is_worth_caching(self.reference, self.source.known)


class Outcome(NamedTuple):
    rows: list[Columns]  # for each variant, those of all models
    references: Columns | None  # if some were computed, and are worth keeping


@dataclass(frozen=True, eq=False)
class Task:
    cell: Cell
    models: range
    variants: tuple[Variant, ...]
    cached: Mapping[int, Result]  # the references that the cache has, by model

    def compute(self) -> Outcome:
        measured, answers = [], []
        with importing_only(self.cell.users_sources), using_threads(1):  # the workers have the cores
            for index in self.models:
                trial, by_variant = self._measure(index)
                answers += [trial.reference] * self.cell.caches_references
                measured.append([self._labelled(columns, index, trial) for columns in by_variant])
        rows = [
            {name: np.concatenate([columns[name] for columns in by_model]) for name in by_model[0]}
            for by_model in zip(*measured, strict=True)
        ]
        is_new = answers and not set(self.models) <= set(self.cached)
        return Outcome(rows, references.as_columns(answers) if is_new else None)

    def _measure(self, index: int) -> tuple[Trial, list[Columns]]:
        cell, seed = self.cell, self.cell.model_seed(index)
        try:
            model = cell.source.model(seed)
            if index in self.cached:
                reference = references.for_model(self.cached[index], model)
            else:
                reference = references.reference_for(model, seed, cell.reference, cell.source.known)
            trial = Trial(model, seed, reference)
            return trial, KINDS[cell.kind].measure(trial, self.variants, cell.setup)
        except RoutineError as error:
            place = ", ".join(f"{name}={value}" for name, value in cell.source.columns.items())
            raise RoutineError(
                error.routine, f"model {index} ({place}, model_seed={seed})", error.cause
            ) from error

    def _labelled(self, columns: Columns, index: int, trial: Trial) -> Columns:
        labels = {
            "model": index,
            "model_seed": trial.seed,
            "fingerprint": fingerprint(trial.model),
        }
        errors = {}
        if self.cell.reference.name != "exact":
            errors = {
                "reference_error": trial.reference.error,
                "reference_log_z_error": trial.reference.log_z_error,
            }
        n_rows = len(columns["l1_error"])
        front, back = (
            {name: np.full(n_rows, value) for name, value in values.items()} for values in (labels, errors)
        )
        return front | columns | back
