"""One run, from its config to its folder: compute what the cache lacks, then write the tables."""

import itertools
import platform
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import yaml
from tqdm import tqdm

import bpfix
from bpfix.errors import BpfixError, warn
from bpfix.experiments import references, store
from bpfix.experiments.cache import Cache
from bpfix.experiments.config import expand, load_config
from bpfix.experiments.fanout import fan_out, local_workers
from bpfix.experiments.kinds import KINDS, REFUSAL
from bpfix.experiments.schema import Config
from bpfix.experiments.summary import Summary
from bpfix.experiments.sweep import cells_of, require_feasible
from bpfix.experiments.tasks import ALGORITHM, Cell, Task
from bpfix.experiments.variants import sources_of
from bpfix.files import StrPath, write_text
from bpfix.sources import digest

RESULTS = Path("results")
_LARGEST_TASK = 50  # models; a killed run loses at most one task per worker
_FEWEST_TASKS = 64  # so that a small sweep keeps all workers busy too


class Run:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.cells = cells_of(config)
        self.variant_names = [routine.name for routine in config.routines]
        self.graphs = (
            {} if config.models else {cell.source.graph.name: cell.source.graph for cell in self.cells}
        )
        self.cache = Cache(Path(config.cache_dir).expanduser())

    @cached_property
    def identity(self) -> str:
        """Equal for runs that ask for the same tables, wherever and with whatever workers they run.

        Folders store it, so what goes beyond the paper's experiment counts only where it is used.
        """
        config = self.config
        cells = [(cell.source.point, self._changes(cell)) for cell in self.cells]
        shared = config.kind, config.n_models, config.seed, config.bp, self.variant_names
        return digest(shared, cells, self._stored_graphs())

    def _changes(self, cell: Cell) -> dict[str, Any]:
        changes: dict[str, Any] = {variant.name: variant.changes for variant in cell.variants}
        changes |= {
            "the file": cell.source.content if self.config.models else None,
            "the reference": cell.reference.name != "exact" and [cell.reference.name, cell.reference.changes],
            "the graph's bp": cell.setup.bp != self.config.bp and cell.setup.bp,
            "the steps": cell.setup.n_steps,
            "the metrics": [metric.name for metric in cell.setup.metrics],
            "other code": sources_of([*cell.source.routines, *cell.setup.metrics]),
        }
        return {name: change for name, change in changes.items() if change}

    @cached_property
    def tasks(self) -> list[Task]:
        """The work that the cache lacks. Raises if the sweep cannot be computed."""
        n_models = self.config.n_models
        size = min(max(len(self.cells) * n_models // _FEWEST_TASKS, 1), _LARGEST_TASK)
        tasks, checked = [], set()
        for cell in self.cells:
            missing = np.array([self.cache.missing(cell.key(variant), n_models) for variant in cell.variants])
            if not missing.any():
                continue
            if cell.source.graph.name not in checked:
                require_feasible(self.config, cell, local_workers(self.config.parallel))
                checked.add(cell.source.graph.name)
            rows = self.cache.rows_by_model(cell.reference_key, n_models) if cell.caches_references else {}
            changes = np.flatnonzero(np.diff(missing).any(axis=0)) + 1
            for start, stop in itertools.pairwise([0, *changes.tolist(), n_models]):
                variants = tuple(itertools.compress(cell.variants, missing[:, start]))
                for first in range(start, stop, size) if variants else []:
                    models = range(first, min(first + size, stop))
                    cached = {index: references.from_row(rows[index]) for index in models if index in rows}
                    tasks.append(Task(cell, models, variants, cached))
        random.Random(0).shuffle(tasks)  # cheap and costly cells mixed give a true time estimate
        return tasks

    def _holds_another_run(self, folder: Path) -> bool:
        """One that was stopped before its first table has left nothing to lose."""
        has_tables = any((folder / name).exists() for name in (store.MODELS, store.SUMMARY))
        try:
            return (
                yaml.safe_load((folder / store.CONFIG).read_bytes())["run_id"] != self.identity and has_tables
            )
        except FileNotFoundError:
            return has_tables
        except (yaml.YAMLError, KeyError, TypeError):  # somebody else's file
            return True

    def _claim(self, folder: Path, config: dict[str, Any]) -> None:
        self.require_free(folder)
        write_text(folder / store.CONFIG, yaml.safe_dump({"run_id": self.identity} | config, sort_keys=False))

    def require_free(self, folder: Path) -> None:
        if self._holds_another_run(folder):
            raise BpfixError(f"{folder} holds a different run; choose another --out")

    def default_folder(self, is_experiment: bool) -> Path:
        """results/<name> for an experiment as it is defined; any other run's folder ends in its identity."""
        plain = RESULTS / self.config.name
        return (
            plain
            if is_experiment and not self._holds_another_run(plain)
            else Path(f"{plain}-{self.identity[:8]}")
        )

    def describe(self) -> str:
        config, variant = self.config, KINDS[self.config.kind].variant
        total = len(self.cells) * config.n_models * len(self.variant_names)
        left = sum(len(task.models) * len(task.variants) for task in self.tasks)
        return (
            f"{config.name}: {len(self.cells)} cells × {config.n_models} models × {len(self.variant_names)} "
            f"({variant}) = {total:,} evaluations; {total - left:,} cached, {left:,} to compute"
        )

    def execute(self, folder: Path) -> None:
        tasks, config = self.tasks, self.config.resolved()
        self._claim(folder, config)
        if tasks:
            self._compute(tasks)
            self._claim(folder, config)  # another run may have come meanwhile
        versions = {name: metadata.version(name) for name in ("numpy", "numba", "scipy", "pyarrow")}
        versions |= {"bpfix": bpfix.__version__, "algorithm": ALGORITHM, "python": platform.python_version()}
        provenance = {
            "run_id": self.identity,
            "config": config,
            "graphs": self._stored_graphs(),
            "versions": versions,
            "sources": self._users_sources(),
        }
        summary = Summary()
        store.write_table(folder / store.MODELS, self._cell_tables(summary), provenance)
        store.write_table(folder / store.SUMMARY, [summary.table()], provenance)

    def _compute(self, tasks: list[Task]) -> None:
        total = sum(len(task.models) for task in tasks)
        with (
            closing(fan_out(tasks, self.config.parallel)) as results,
            _progress(total, self.config.name) as progress,
        ):
            for task, outcome in results:
                if outcome.references:
                    self.cache.save(task.cell.reference_key, task.models, outcome.references)
                for variant, columns in zip(task.variants, outcome.rows, strict=True):
                    self.cache.save(task.cell.key(variant), task.models, columns)
                progress.update(len(task.models))

    def _cell_tables(self, summary: Summary) -> Iterator[pa.Table]:
        """Each cell's rows, read from the cache; they go into the `summary` on the way."""
        for cell in self.cells:
            for variant in cell.variants:
                rows = self.cache.load(cell.key(variant), self.config.n_models)
                if rows is None:
                    raise BpfixError(f"files in {self.cache.folder} changed during the run; run it again")
                if REFUSAL in rows.column_names:
                    if reasons := list(filter(None, rows[REFUSAL].to_pylist())):
                        place = ", ".join(map(str, cell.source.columns.values()))
                        share = f"{len(reasons)} of {len(rows)} models"
                        warn(f"{variant.name} gave no answer on {place} ({share}): {reasons[0]}")
                    rows = rows.drop_columns(REFUSAL)
                rows = _labelled(rows, cell.source.columns | {KINDS[cell.kind].variant: variant.name})
                summary.add(rows)
                yield rows

    def _users_sources(self) -> dict[str, str]:
        return {module: text for cell in self.cells for module, text in cell.users_sources.items()}

    def _stored_graphs(self) -> dict[str, Any]:
        return {
            name: {"n_nodes": graph.n_nodes, "edges": graph.edges.tolist()}
            for name, graph in self.graphs.items()
        }


class Job(NamedTuple):
    run: Run
    folder: Path
    own_values: list[str]  # the overrides that set it apart from the other runs


def plan_runs(
    overrides: Sequence[str], out: StrPath | None, multirun: bool, config_dir: StrPath | None
) -> list[Job]:
    """Each run and its folder, all checked before any work starts."""
    expanded, jobs = expand(overrides, multirun), []
    for own in expanded:
        run = Run(load_config(own, config_dir))
        if out is None:
            experiment = [override for override in own if override.startswith("experiment=")]
            is_as_defined = own == experiment or (
                not run.config.models and run.identity == Run(load_config(experiment, config_dir)).identity
            )
            folder = run.default_folder(is_as_defined)
        else:
            folder = Path(out, f"{run.config.name}-{run.identity[:8]}") if multirun else Path(out)
        run.require_free(folder)
        jobs.append(
            Job(run, folder, [value for value in own if not all(value in other for other in expanded)])
        )
    return jobs


def _progress(total: int, name: str) -> tqdm:
    """A live bar on a terminal; in a log, a line every ten seconds."""
    live = sys.stderr.isatty()
    timing: dict[str, Any] = (
        {"leave": False, "smoothing": 0.03} if live else {"mininterval": 10, "delay": 10, "ncols": 80}
    )
    return tqdm(total=total, desc=name, unit=" models", **timing)


def _labelled(table: pa.Table, labels: dict[str, Any]) -> pa.Table:
    front = {name: pa.repeat(value, len(table)) for name, value in labels.items()}
    return pa.table(front | dict(zip(table.column_names, table.columns, strict=True)))
