"""Edge removal by reverse-delete: the lowest score first, but never an edge whose removal disconnects."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from bpfix.errors import BpfixError, require_choice, require_count
from bpfix.inference.exact import exact
from bpfix.kernels.graph import components, spanning_forest
from bpfix.kernels.susceptibility import exceeds
from bpfix.model import Floats, Ints, IsingModel, require_model

# A function listed here is a `criterion` in Python and in sweeps. It scores the original model's edges.
CRITERIA: dict[str, Callable[[IsingModel], Floats]] = {
    "bethe_opt": lambda model: np.abs(model.couplings),  # the norm of ΔF_B: Corollary 1 and Theorem 2
    "chow_liu": lambda model: exact(model).mutual_information,
}


def removal_order(model: IsingModel, criterion: str = "bethe_opt") -> Ints:
    """The indices of the edges that reverse-delete removes, in order. Of equal scores the first goes first.

    The edges that it spares are the maximum spanning forest, so Kruskal's algorithm finds them all at once.
    """
    require_choice("criterion", criterion, CRITERIA)
    require_model(model)
    scores = CRITERIA[criterion](model)
    if np.shape(scores) != (model.n_edges,) or np.isnan(scores).any():
        raise BpfixError(
            f"the criterion {criterion} must give one number for each of the {model.n_edges} edges"
        )
    ascending = np.argsort(scores, kind="stable")
    spared = spanning_forest(model.edges, model.n_nodes, ascending[::-1].copy())[0]
    return ascending[~spared[ascending]]


def removed_edges(
    model: IsingModel, criterion: str = "bethe_opt", n_removed: int | Literal["auto"] | None = None
) -> Ints:
    """The indices of the edges that `prune` removes."""
    if n_removed not in ("auto", None):
        require_count("n_removed (or 'auto', or None)", n_removed)
    order = removal_order(model, criterion)
    if n_removed == "auto":
        return _until_plausible(model, order)
    if n_removed is not None and n_removed > len(order):
        raise BpfixError(
            f"n_removed is {n_removed}, but removing more than {len(order)} edges disconnects the graph"
        )
    return order[:n_removed]


def prune(
    model: IsingModel, criterion: str = "bethe_opt", n_removed: int | Literal["auto"] | None = None
) -> IsingModel:
    """The model without its lowest-scoring edges. The other couplings and the fields stay as they are.

    Args:
        criterion: "bethe_opt" (|J|) or "chow_liu" (exact mutual information, so the model must be narrow).
        n_removed: a number of edges; "auto" for a stopping rule; or None to go on to a spanning tree.
    """
    removed = removed_edges(model, criterion, n_removed)
    return model.drop_edges(removed)


def _until_plausible(model: IsingModel, order: Ints) -> Ints:
    """In each component, stop as soon as BP no longer overstates how far the spins move together.

    No spin can be correlated with more than all n spins of its component, yet BP counts each walk between two
    spins afresh, and its susceptibility passes n as the loops get strong. Signs are ignored, since loops
    that cancel mislead BP as well, and a field weakens the walks through its node.
    """
    component = components(model.edges, model.n_nodes)
    sizes = np.bincount(component).astype(float)
    slack = np.sqrt(1 - np.tanh(model.fields) ** 2)
    gains = np.tanh(np.abs(model.couplings)) * slack[model.edges].prod(axis=1)
    owner, rank = component[model.edges[:, 0]], np.full(model.n_edges, len(order))
    rank[order] = np.arange(len(order))
    low, high = np.zeros(len(sizes), np.int64), np.full(len(sizes), len(order))
    while (low < high).any():  # bisection, in all components at once
        middle = (low + high) // 2
        kept = rank >= middle[owner]
        over = exceeds(model.edges[kept], gains[kept], component, sizes**2)
        low, high = np.where(over, np.minimum(middle + 1, high), low), np.where(over, high, middle)
    return order[rank[order] < high[owner[order]]]
