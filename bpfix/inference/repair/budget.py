"""How much `repair` spends on a component. The defaults take a few seconds at the limit of each size."""

from typing import NamedTuple

import numpy as np

from bpfix.inference.exact.junction_tree.planning import width_limit
from bpfix.memory import require_memory
from bpfix.model import IsingModel

MOST_STARTS = 1000


class _SizeClass(NamedTuple):
    largest: float  # nodes and edges together
    max_width: int
    max_clamped: int
    sampled: bool  # in larger models a single importance weight dominates


SIZE_CLASSES = (
    _SizeClass(1_500, max_width=12, max_clamped=4, sampled=True),
    _SizeClass(6_000, max_width=10, max_clamped=2, sampled=True),
    _SizeClass(30_000, max_width=8, max_clamped=0, sampled=False),
    _SizeClass(300_000, max_width=4, max_clamped=0, sampled=False),
    _SizeClass(np.inf, max_width=1, max_clamped=0, sampled=False),
)
_FEWEST_STARTS = 4  # per assignment of the clamped nodes: no spins, the best mode, its reverse, and random
_RUNS_OF_SMALL_MODELS = 16  # over all assignments; few assignments leave time for more starts
_SAMPLES_PER_SIZE = 400  # small models have few states to find
_MOST_SAMPLES = 160_000
_SAMPLING_WORK = 200_000_000  # samples times size
_BYTES_PER_RUN, _BYTES_PER_SAMPLE = 64, 2  # for each node


class Budget(NamedTuple):
    max_width: int
    max_clamped: int
    n_starts: int
    max_samples: int


def size_class(model: IsingModel) -> _SizeClass:
    return next(known for known in SIZE_CLASSES if model.n_nodes + model.n_edges <= known.largest)


def budget_for(
    model: IsingModel,
    max_width: int | None = None,
    max_clamped: int | None = None,
    n_starts: int | None = None,
    max_samples: int | None = None,
) -> Budget:
    """What is given, and for the rest what suits the model's size."""
    usual, size = size_class(model), model.n_nodes + model.n_edges
    if max_width is None:
        max_width = usual.max_width
    if max_clamped is None:
        max_clamped = usual.max_clamped
    if n_starts is None:
        n_runs = _RUNS_OF_SMALL_MODELS if usual.sampled else 0
        n_starts = max(_FEWEST_STARTS, n_runs // 2**max_clamped)
    if max_samples is None:
        affordable = min(_SAMPLES_PER_SIZE * size, _MOST_SAMPLES, _SAMPLING_WORK // size)
        max_samples = affordable if usual.sampled else 0
    bytes_per_node = float(_BYTES_PER_RUN * 2**max_clamped * n_starts + _BYTES_PER_SAMPLE * max_samples)
    require_memory("repair with this budget", bytes_per_node * (model.n_nodes + n_starts))
    return Budget(width_limit(max_width), int(max_clamped), int(n_starts), int(max_samples))
