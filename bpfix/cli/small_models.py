"""A command answers one question and ends. On a small model, plain Python is done before the compiler is."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from bpfix.compiled.kernels import uncompiled
from bpfix.inference.exact.contraction.leaves import leaves_of
from bpfix.inference.exact.contraction.search import greedy_tree
from bpfix.model import FactorGraph, Model

# The rows of states in each task's answer.
_ROWS = {"marginals": 0, "entropy": 0, "map": 1, "best": 10, "samples": 1000}
_MOST_EDGES, _MOST_NEIGHBOURS = 500, 10  # so that planning is brief too
_MOST_PRODUCTS = 40_000  # which take about half a second
_PRODUCTS_PER_STATE = 2  # of one node in one row


def sparing_the_compiler(
    model: Model, method: str, task: str, options: dict[str, Any]
) -> AbstractContextManager[None]:
    """An option may ask for more work, or for an approximation."""
    is_plain = method in ("auto", "exact") and task in _ROWS and not options
    return uncompiled() if is_plain and _products(model, _ROWS[task]) <= _MOST_PRODUCTS else nullcontext()


def _products(model: Model, n_rows: int) -> float:
    if model.n_nodes > _MOST_EDGES or len(model.edges) > _MOST_EDGES:
        return math.inf
    tables = model if isinstance(model, FactorGraph) else model.to_factor_graph()
    with uncompiled():
        tree = greedy_tree(leaves_of(tables).structure, _MOST_NEIGHBOURS)
    return float(tree.products.sum()) + _PRODUCTS_PER_STATE * n_rows * model.n_nodes
