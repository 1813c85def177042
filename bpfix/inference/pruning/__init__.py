"""Edge removal by reverse-delete: the lowest score first, but never an edge whose removal disconnects."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.threads import interruptibly
from bpfix.errors import BpfixError, require_count
from bpfix.inference.pruning.criteria import Criterion, find_criterion, is_adaptive, scores_of
from bpfix.inference.pruning.stopping import until_plausible
from bpfix.inference.routines import Routine
from bpfix.model import IsingModel, require_ising
from bpfix.model.topology import spanning_forest


def _require_amount(name: str, value: Any) -> None:
    if value not in ("auto", None):
        require_count(f"{name} (or 'auto', or None)", value)


Amount = Annotated[int | Literal["auto"] | None, _require_amount]


def prune(
    model: IsingModel,
    criterion: str | Criterion = "bethe_opt",
    n_removed: Amount = None,
    *,
    seed: int = 0,
    **options: Any,
) -> IsingModel:
    """The model without its lowest-scoring edges. The other couplings and the fields stay as they are.

    Edges of observed nodes are on no loop, so they stay too.

    Args:
        criterion: "bethe_opt" (|J|), "chow_liu" (exact mutual information, or a `reference`'s), "random", a
            function from a model to its edges' scores, or the import path of one.
        n_removed: a number of edges; "auto" for a stopping rule; or None to go on to a spanning tree.
        seed: breaks ties, and goes to a criterion that takes one.
        options: those of the criterion.
    """
    removed = removed_edges(model, criterion, n_removed, seed=seed, **options)
    return model.drop_edges(removed)


def removal_order(
    model: IsingModel, criterion: str | Criterion = "bethe_opt", *, seed: int = 0, **options: Any
) -> Ints:
    """The indices of all edges that `prune` can remove, in order. The seed breaks ties."""
    return removed_edges(model, criterion, None, seed=seed, **options)


def removed_edges(
    model: IsingModel, criterion: str | Criterion, n_removed: Amount, *, seed: int, **options: Any
) -> Ints:
    require_ising(model)
    require_count("seed", seed)
    _require_amount("n_removed", n_removed)
    routine = find_criterion(criterion)
    routine.check(options)
    if model.n_observed:
        free = model.free_part()
        return free.edges[removed_edges(free.model, routine, n_removed, seed=seed, **options)]

    wanted = None if n_removed == "auto" else n_removed
    if not model.n_edges:
        order = np.empty(0, np.int64)
    elif is_adaptive(routine):
        order = np.fromiter(islice(_one_by_one(model, routine, seed, options), wanted), np.int64)
    else:
        order = _reverse_delete(model, scores_of(routine, model, seed, **options), seed)
    if n_removed == "auto":
        return interruptibly(until_plausible, require_ising(model), order)
    if wanted is not None and wanted > len(order):
        raise BpfixError(
            f"n_removed is {wanted}, but removing more than {len(order)} edges disconnects the graph"
        )
    return order[:wanted]


def _reverse_delete(model: IsingModel, scores: Floats, seed: int) -> Ints:
    """The edges that it spares are the maximum spanning forest, so Kruskal's algorithm finds them at once."""
    ascending = np.argsort(scores)
    if np.count_nonzero(scores[ascending[1:]] == scores[ascending[:-1]]):
        # Not the seed's own stream, which may have drawn the model.
        ascending = np.lexsort((np.random.default_rng([seed, model.n_edges]).random(model.n_edges), scores))
    spared = spanning_forest(model.edges, model.n_nodes, ascending[::-1].copy())
    return ascending[~spared[ascending]]


def _one_by_one(model: IsingModel, criterion: Routine, seed: int, options: dict[str, Any]) -> Iterator[int]:
    left = np.arange(model.n_edges)
    n_removable = len(_reverse_delete(model, np.arange(model.n_edges, dtype=float), seed))
    for _ in range(n_removable):
        rest = model.keep_edges(left)
        first = _reverse_delete(rest, scores_of(criterion, rest, seed, **options), seed)[0]
        yield left[first]
        left = np.delete(left, first)
