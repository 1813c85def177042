"""Edge criteria. A criterion is `f(model) -> (E,) scores`, lowest removed first; it may also take `seed`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.exact import exact
from bpfix.inference.result import Result
from bpfix.inference.routines import Routine, RoutineError, find_routine
from bpfix.model import IsingModel

Criterion = Callable[..., Any]


def bethe_opt(model: IsingModel) -> Floats:
    """|J|, the norm of the edge's part in the Bethe free energy (Corollary 1 and Theorem 2)."""
    return np.abs(model.couplings)


def chow_liu(model: IsingModel, reference: Result | None = None) -> Floats:
    """The mutual information of the edge's ends: exact, or by a `reference` that has edge marginals."""
    is_usable = reference is not None and np.shape(reference.edge_marginals)[:1] == (model.n_edges,)
    return (reference if reference and is_usable else exact(model)).mutual_information


def random(model: IsingModel) -> Floats:
    """A control: all scores are equal, and ties are broken at random."""
    return np.zeros(model.n_edges)


# A line here makes a function a criterion of `prune` and of `sweep.criterion`.
CRITERIA: dict[str, Criterion] = {
    "bethe_opt": bethe_opt,
    "chow_liu": chow_liu,
    "random": random,
}


def adaptive(criterion: Criterion) -> Criterion:
    """A decorator: after each removal, the criterion scores the edges that are left again."""

    @wraps(criterion)
    def rescored(model: IsingModel, **options: Any) -> Any:
        return criterion(model, **options)

    vars(rescored)["is_adaptive"] = True
    return rescored


def is_adaptive(criterion: Routine) -> bool:
    return getattr(criterion.function, "is_adaptive", False)


def find_criterion(criterion: Any, kind: str = "criterion") -> Routine:
    return find_routine(kind, criterion, CRITERIA)


def scores_of(criterion: Routine, model: IsingModel, seed: int, **options: Any) -> Floats:
    given = criterion(model, seed, **options)
    try:
        scores = np.asarray(given, float)
    except (TypeError, ValueError):
        scores = np.array(np.nan)
    if scores.shape != (model.n_edges,) or np.isnan(scores).any():
        problem = f"it must give one number, and no NaN, for each of the {model.n_edges} edges"
        raise RoutineError(criterion.name, model, problem)
    return scores
