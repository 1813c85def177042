"""A command answers one question and ends. On a small model, plain Python is done before the compiler is."""

from contextlib import AbstractContextManager, nullcontext

from bpfix.compiled.kernels import uncompiled
from bpfix.inference.exact.contraction.leaves import leaves_of
from bpfix.inference.exact.contraction.search import greedy_tree
from bpfix.model import FactorGraph, Model

_TASKS = ("marginals", "map", "entropy")  # whose work depends on the model alone
_MOST_EDGES, _MOST_NEIGHBOURS = 500, 10  # so that planning is brief too
_MOST_PRODUCTS = 40_000  # which take about half a second


def sparing_the_compiler(model: Model, method: str, task: str) -> AbstractContextManager[None]:
    return (
        uncompiled() if method in ("auto", "exact") and task in _TASKS and _is_small(model) else nullcontext()
    )


def _is_small(model: Model) -> bool:
    if model.n_nodes > _MOST_EDGES or len(model.edges) > _MOST_EDGES:
        return False
    tables = model if isinstance(model, FactorGraph) else model.to_factor_graph()
    with uncompiled():
        return bool(
            greedy_tree(leaves_of(tables).structure, _MOST_NEIGHBOURS).products.sum() <= _MOST_PRODUCTS
        )
