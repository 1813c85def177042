"""The paper's cure as inference methods: remove edges, then run BP."""

from functools import partial
from typing import Any

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.inference.bp import bp
from bpfix.inference.default.pieces import require_narrow
from bpfix.inference.interface import answer_for
from bpfix.inference.options import Count, passes_options_to
from bpfix.inference.pruning import Amount, removed_edges
from bpfix.inference.pruning.criteria import Criterion, find_criterion
from bpfix.inference.result import Result
from bpfix.model import IsingModel
from bpfix.model.pairs import independent_pairs


@passes_options_to(bp)
def pruned_bp(
    model: IsingModel,
    *,
    seed: Count = 0,
    criterion: str | Criterion = "bethe_opt",
    n_removed: Amount = "auto",
    reference: Result | None = None,
    **options: Any,
) -> Result:
    """BP after removing edges, by default until BP stops overstating the correlations.

    Args:
        criterion: "bethe_opt", "chow_liu", "random", or a function that scores the edges.
        n_removed: a number of edges; "auto" for the stopping rule; or None to go on to a spanning tree.
    """
    routine = find_criterion(criterion)
    supplied = routine.wanted_of(reference=reference, bp=partial(bp, **options))
    removed = removed_edges(model, routine, n_removed, seed=seed + 1, **supplied)  # as in a sweep
    return bp_without(model, removed, seed, **options)


def bp_without(model: IsingModel, removed: Ints, seed: int, **options: Any) -> Result:
    """BP on the other edges, as an answer for the whole model."""
    result = bp(model.drop_edges(removed), seed=seed, **options)
    pairs = partial(_with_removed_edges, model, removed, result)
    return answer_for(model, result).updated(removed_edges=removed, edge_marginals=pairs)


def _with_removed_edges(model: IsingModel, removed: Ints, result: Result) -> Floats:
    """BP takes the ends of a removed edge to be independent."""
    tables = independent_pairs(result.marginals[..., model.edges])
    tables[..., np.delete(np.arange(model.n_edges), removed), :, :] = result.edge_marginals
    return tables


@passes_options_to(bp)
def bethe_opt_tree(model: IsingModel, *, seed: Count = 0, **options: Any) -> Result:
    """BP on the spanning tree of the strongest couplings."""
    return pruned_bp(model, seed=seed, criterion="bethe_opt", n_removed=None, **options)


@passes_options_to(bp)
def chow_liu_tree(
    model: IsingModel,
    *,
    seed: Count = 0,
    max_width: Count | None = None,
    reference: Result | None = None,
    **options: Any,
) -> Result:
    """BP on the spanning tree of the highest mutual information, which takes exact inference to find.

    Args:
        max_width: the largest elimination width to accept.
    """
    if reference is None:
        require_narrow(model, max_width)
    return pruned_bp(model, seed=seed, criterion="chow_liu", n_removed=None, reference=reference, **options)
