"""The methods by name, and `infer`, which runs any of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bpfix.errors import BpfixError, require_count
from bpfix.inference.bp import bp, residual_bp
from bpfix.inference.compressed import compressed
from bpfix.inference.convex import convex, tree_reweighted
from bpfix.inference.default.marginals import auto
from bpfix.inference.exact import exact
from bpfix.inference.interface import (
    answer_for,
    solve_free_part,
    takes_evidence,
    takes_factor_graphs,
    with_evidence,
)
from bpfix.inference.kikuchi import kikuchi
from bpfix.inference.mean_field import mean_field, tap
from bpfix.inference.pruning.methods import bethe_opt_tree, chow_liu_tree, pruned_bp
from bpfix.inference.repair import repair
from bpfix.inference.result import Result, marginals_shape
from bpfix.inference.routines import Routine, RoutineError, find_routine
from bpfix.inference.sampling import gibbs, tempering
from bpfix.inference.soundness import broken_field
from bpfix.model import FactorGraph, Model, require_model

# A line here makes a function a method of `infer`, of `bpfix infer --method` and of `sweep.method`.
METHODS: dict[str, Callable[..., Result]] = {
    "auto": auto,
    "exact": exact,
    "compressed": compressed,
    "tempering": tempering,
    "gibbs": gibbs,
    "repair": repair,
    "bp": bp,
    "residual_bp": residual_bp,
    "kikuchi": kikuchi,
    "mean_field": mean_field,
    "tap": tap,
    "prune": pruned_bp,
    "bethe_opt_tree": bethe_opt_tree,
    "chow_liu_tree": chow_liu_tree,
    "convex": convex,
    "trw": tree_reweighted,
}
_ROUNDING = 1e-9  # how far outside [0, 1] a marginal may lie


def find_method(method: Any, kind: str = "method") -> Routine:
    return find_routine(kind, method, METHODS)


def infer(
    model: Model,
    method: str | Callable[..., Any] = "auto",
    *,
    seed: int = 0,
    evidence: Mapping[Any, Any] | None = None,
    **options: Any,
) -> Result:
    """The marginals and log Z of a model: by default the best that bpfix can give.

    Args:
        method: a name in `METHODS`, a function `f(model, *, seed, **options) -> Result`, or its import path.
        evidence: states or likelihoods by label, as in the model's `condition`.
        options: those of the method. One that it does not have is refused.
    """
    require_count("seed", seed)
    routine = find_method(method)
    routine.check(options)
    given = with_evidence(require_model(model), evidence)

    def solve(part: Model) -> Result:
        return _sound_result(routine, part, routine(part, seed, **options))

    if isinstance(given, FactorGraph):
        require_for_factor_graphs(routine)
        result = solve_free_part(given if routine.built_in else given.with_evidence_as_factors(), solve)
    elif routine.built_in and takes_evidence(routine.function):
        result = solve(given)
    else:
        result = solve_free_part(given, solve)
    return result.updated(
        method=result.method if routine.function is auto else routine.name,
        model=given,
        log_z=_plain(result.log_z),
        converged=_plain(result.converged),
    )


def require_for_factor_graphs(routine: Routine) -> None:
    if routine.built_in and not takes_factor_graphs(routine.function):
        others = ", ".join(name for name, function in METHODS.items() if takes_factor_graphs(function))
        raise BpfixError(f"{routine.name} needs an Ising model; the methods for a factor graph are {others}")


def _plain(value: Any) -> Any:
    """Python's own float or bool in place of NumPy's."""
    return np.asarray(value).item() if np.ndim(value) == 0 else value


def _sound_result(routine: Routine, model: Model, result: Any) -> Result:
    if routine.built_in:
        return result
    shape = marginals_shape(model)
    if not isinstance(result, Result):
        problem = f"it must return a bpfix.Result, not a {type(result).__name__}"
    elif shape not in (result.marginals.shape, result.marginals.shape[1:]):
        problem = f"its marginals have the shape {result.marginals.shape}, not {shape}"
    elif not (np.abs(result.marginals - 0.5) <= 0.5 + _ROUNDING).all():
        problem = "its marginals must be probabilities, between 0 and 1"
    elif field := broken_field(result):
        problem = f"its {field} must be finite, or None"
    else:
        return answer_for(model, result)
    raise RoutineError(routine.name, model, problem)
