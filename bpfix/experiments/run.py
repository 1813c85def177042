"""One run, from its config to its folder: compute what the cache lacks, then write the tables."""

import itertools
import platform
import random
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml
from tqdm import tqdm

import bpfix
from bpfix.errors import BpfixError
from bpfix.experiments import store
from bpfix.experiments.cache import Cache
from bpfix.experiments.fanout import fan_out, local_workers
from bpfix.experiments.kinds import KINDS
from bpfix.experiments.schema import Config
from bpfix.experiments.summary import summarise
from bpfix.experiments.sweep import cells_of, require_feasible, variants_of
from bpfix.experiments.tasks import ALGORITHM, Task, digest
from bpfix.files import write_text

RESULTS = Path("results")
_LARGEST_TASK = 50  # models; a killed run loses at most one task per worker


class Run:
    def __init__(self, config: Config) -> None:
        self.config, self.cells, self.variants = config, cells_of(config), variants_of(config)
        self.graphs = {cell.graph.name: cell.graph for cell in self.cells}
        self.cache = Cache(Path(config.cache_dir).expanduser())

    @cached_property
    def identity(self) -> str:
        """Equal for runs that ask for the same tables, wherever and with whatever workers they run."""
        config = self.config
        cells = [(cell.columns, cell.settings.repair) for cell in self.cells]
        shared = config.kind, config.n_models, config.seed, asdict(config.bp), self.variants
        return digest(shared, cells, self._stored_graphs())

    @cached_property
    def tasks(self) -> list[Task]:
        """The work that the cache lacks. Raises if the sweep cannot be computed."""
        n_models = self.config.n_models
        size = min(max(len(self.cells) * n_models // 64, 1), _LARGEST_TASK)
        tasks, unchecked = [], dict(self.graphs)
        for cell in self.cells:
            missing = np.array([self.cache.missing(cell.key(variant), n_models) for variant in self.variants])
            if missing.any() and (graph := unchecked.pop(cell.graph.name, None)):
                require_feasible(self.config, graph, local_workers(self.config.parallel))
            changes = np.flatnonzero(np.diff(missing).any(axis=0)) + 1
            for start, stop in itertools.pairwise([0, *changes.tolist(), n_models]):
                if variants := tuple(itertools.compress(self.variants, missing[:, start])):
                    tasks += [
                        Task(cell, range(i, min(i + size, stop)), variants) for i in range(start, stop, size)
                    ]
        random.Random(0).shuffle(tasks)  # cheap and costly cells mixed give a true time estimate
        return tasks

    def _holds_another_run(self, folder: Path) -> bool:
        try:
            return bool(yaml.safe_load((folder / store.CONFIG).read_bytes())["run_id"] != self.identity)
        except FileNotFoundError:
            return any((folder / name).exists() for name in (store.MODELS, store.SUMMARY))
        except (yaml.YAMLError, KeyError, TypeError):
            return True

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
        total = len(self.cells) * config.n_models * len(self.variants)
        left = sum(len(task.models) * len(task.variants) for task in self.tasks)
        return (
            f"{config.name}: {len(self.cells)} cells × {config.n_models} models × {len(self.variants)} "
            f"({variant}) = {total:,} evaluations; {total - left:,} cached, {left:,} to compute"
        )

    def execute(self, folder: Path) -> None:
        tasks, config = self.tasks, asdict(self.config)
        self.require_free(folder)
        write_text(folder / store.CONFIG, yaml.safe_dump({"run_id": self.identity} | config, sort_keys=False))
        if tasks:
            self._compute(tasks)
        versions = {name: metadata.version(name) for name in ("numpy", "numba", "scipy", "pyarrow")}
        versions |= {"bpfix": bpfix.__version__, "algorithm": ALGORITHM, "python": platform.python_version()}
        provenance = {
            "run_id": self.identity,
            "config": config,
            "graphs": self._stored_graphs(),
            "versions": versions,
        }
        summaries: list[pa.Table] = []
        store.write_table(folder / store.MODELS, self._cell_tables(summaries), provenance)
        store.write_table(folder / store.SUMMARY, [pa.concat_tables(summaries)], provenance)

    def _compute(self, tasks: list[Task]) -> None:
        total = sum(len(task.models) for task in tasks)
        with (
            closing(fan_out(tasks, self.config.parallel)) as results,
            _progress(total, self.config.name) as progress,
        ):
            for task, result in results:
                for variant, columns in zip(task.variants, result, strict=True):
                    self.cache.save(task.cell.key(variant), task.models, columns)
                progress.update(len(task.models))

    def _cell_tables(self, summaries: list[pa.Table]) -> Iterator[pa.Table]:
        """Each cell's rows, read from the cache; their means go into `summaries` on the way."""
        for cell, variant in itertools.product(self.cells, self.variants):
            rows = self.cache.load(cell.key(variant), self.config.n_models)
            if rows is None:
                raise BpfixError(f"files in {self.cache.folder} changed during the run; run it again")
            labels = cell.columns | {KINDS[cell.kind].variant: variant}
            summaries.append(_labelled(summarise(rows, self.config.n_models), labels))
            yield _labelled(rows, labels)

    def _stored_graphs(self) -> dict[str, Any]:
        return {
            name: {"n_nodes": graph.n_nodes, "edges": graph.edges.tolist()}
            for name, graph in self.graphs.items()
        }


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
