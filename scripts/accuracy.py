"""The accuracy figures of docs/repair.md: an ablation of repair and, given files, its error on those.

python scripts/accuracy.py [MODEL.uai …]    (each with its exact MODEL.uai.MAR beside it)
"""

import itertools
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import bpfix
from bpfix import graphs
from bpfix.arrays import Floats
from bpfix.experiments.timing import timed
from bpfix.model import IsingModel

CASES = [(graphs.complete(10), 2, 3), (graphs.complete(20), 4, 6), (graphs.grid(10, 10), 4, 4)]
CELLS = list(itertools.product([0.2, 0.5], np.arange(1, 21) / 10))
MODELS_PER_CELL = 2
ABLATIONS: dict[str, dict[str, Any]] = {
    "repair": {},
    "no reweighting": {"max_samples": 0},
    "no clamping": {"max_clamped": 0},
    "a tree as the core": {"max_width": 1},
    "one start": {"n_starts": 1},
    "no reweighting, one start": {"max_samples": 0, "n_starts": 1},
    "no reweighting, no clamping": {"max_samples": 0, "max_clamped": 0},
}


def errors(model: IsingModel, truth: Floats, max_width: int, max_clamped: int) -> list[float]:
    budget = {"max_width": max_width, "max_clamped": max_clamped}
    results = [bpfix.repair(model, **budget | changes) for changes in ABLATIONS.values()]
    _, seconds = timed(lambda: bpfix.repair(model, **budget))
    results.append(tempering_for(model, seconds))
    return [2 * np.abs(result.marginals - truth).mean() for result in results]


def tempering_for(model: IsingModel, seconds: float) -> bpfix.Result:
    """The sampler, with its effort raised until it takes at least this long."""
    effort = 0.0005
    while True:
        result, own_seconds = timed(partial(bpfix.tempering, model, accuracy=0, effort=effort))
        if own_seconds >= seconds:
            return result
        effort *= min(max(seconds / own_seconds, 1.2), 4)


def random_case(graph: graphs.Graph, coupling_class: str, index: int, *budget: int) -> list[float]:
    field_max, coupling_max = CELLS[index % len(CELLS)]
    model = graphs.random_model(graph, coupling_class, coupling_max, field_max, seed=10_000 + index)
    return errors(model, bpfix.exact(model).marginals, *budget)


def file_case(path: str) -> list[float]:
    model, start = bpfix.read_model(path), time.perf_counter()
    truth = np.array(Path(f"{path}.MAR").read_text().split()[2:], float)[2::3]
    row = errors(model, truth, 12, 4)
    print(f"{Path(path).stem}: {row[0]:.4f} ({time.perf_counter() - start:.0f} s for all)", file=sys.stderr)
    return row


if __name__ == "__main__":
    columns = {}
    for (graph, *budget), coupling_class in itertools.product(CASES, ["attractive", "general"]):
        indices = range(len(CELLS) * MODELS_PER_CELL)
        cases = (delayed(random_case)(graph, coupling_class, index, *budget) for index in indices)
        columns[f"{graph.name}, {coupling_class}"] = np.mean(Parallel(-1)(cases), axis=0)
    if sys.argv[1:]:
        columns["files"] = np.mean(Parallel(-1)(map(delayed(file_case), sys.argv[1:])), axis=0)
    print("| | " + " | ".join(columns) + " |\n" + "| --- " * (len(columns) + 1) + "|")
    for name, row in zip(
        [*ABLATIONS, "`tempering`, at equal time"], np.transpose(list(columns.values())), strict=True
    ):
        print(f"| {name} | " + " | ".join(f"{value:.4f}" for value in row) + " |")
