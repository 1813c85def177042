"""The unit of work: some models of one cell. It travels to a worker as seeds, and comes back as columns."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import bpfix
from bpfix.errors import BpfixError
from bpfix.experiments.kinds import KINDS, Columns
from bpfix.graphs import Graph, random_model
from bpfix.methods import Settings

_PACKAGE = Path(bpfix.__file__).parent
_NOT_COMPUTING = ("cli", "figures", "formats", "experiments")
_SOURCES = [path for path in sorted(_PACKAGE.rglob("*.py")) if path.parent.name not in _NOT_COMPUTING]
_SOURCES += [Path(__file__), Path(__file__).with_name("kinds.py")]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


# The algorithm's version is its source, so an edited criterion or method can never meet stale results.
ALGORITHM = digest([path.read_text("utf-8") for path in _SOURCES])


@dataclass(frozen=True, eq=False)
class Cell:
    """One point of the sweep, with all that determines its numbers."""

    kind: str
    graph: Graph
    coupling_class: str
    field_max: float
    coupling_max: float
    settings: Settings
    algorithm: str = ALGORITHM

    @cached_property
    def columns(self) -> dict[str, Any]:
        axes = {name: getattr(self, name) for name in ("coupling_class", "field_max", "coupling_max")}
        return {"graph": self.graph.name} | axes

    def key(self, variant: str) -> str:
        shape = self.graph.n_nodes, hashlib.sha256(self.graph.edges.tobytes()).hexdigest()
        return digest(self.algorithm, self.kind, shape, self.columns, asdict(self.settings), variant)

    def model_seed(self, index: int) -> int:
        """48 bits, which survive pandas turning a row into floats."""
        return int(digest(self.settings.seed, self.columns, index)[:12], 16)


@dataclass(frozen=True, eq=False)
class Task:
    cell: Cell
    models: range
    variants: tuple[str, ...]

    def compute(self) -> list[Columns]:
        """For each variant, the rows of all models."""
        cell, measured = self.cell, []
        if cell.algorithm != ALGORITHM:
            raise BpfixError("a worker runs another version of bpfix; install the same one everywhere")
        seeds = [cell.model_seed(index) for index in self.models]
        for seed in seeds:
            model = random_model(cell.graph, cell.coupling_class, cell.coupling_max, cell.field_max, seed)
            measured.append(KINDS[cell.kind].measure(model, self.variants, replace(cell.settings, seed=seed)))
        n_rows = len(measured[0][0]["l1_error"])
        identity = {"model": np.repeat(self.models, n_rows), "model_seed": np.repeat(seeds, n_rows)}
        return [
            identity | {name: np.concatenate([columns[name] for columns in parts]) for name in parts[0]}
            for parts in zip(*measured, strict=True)
        ]
