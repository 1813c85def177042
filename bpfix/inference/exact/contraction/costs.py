"""How long a step takes, up the tree and down again, in units of work: about a nanosecond each."""

from typing import Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.jit import leaf
from bpfix.inference.exact.contraction.tree import Tree

_IN_A_LOOP, _IN_BLAS = 2.5, 0.25  # for each product
_COPIED = 4.0  # for each entry that is copied into a matrix, or back
_STORED = 6.0  # for each entry of a result
_PER_STEP = 400.0


@leaf
def work_in_a_loop(products: Any) -> Any:
    return _IN_A_LOOP * products


@leaf
def work_in_blas(products: Any, all_entries: Any) -> Any:
    """`all_entries` are those of the two tables and of the result."""
    return _IN_BLAS * products + _COPIED * all_entries


@leaf
def step_work(products: Any, left: Any, right: Any, result: Any) -> Any:
    """From the entries of the two tables and of the result."""
    multiplying = np.minimum(work_in_a_loop(products), work_in_blas(products, left + right + result))
    return multiplying + _STORED * result


def work_of_steps(tree: Tree) -> Floats:
    left, right = tree.entries[tree.children.T]
    return _PER_STEP + step_work(tree.products, left, right, tree.entries[-len(left) :])


def work_of(tree: Tree) -> float:
    return float(work_of_steps(tree).sum())
