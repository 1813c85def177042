"""Further things to measure. A metric is `f(result, reference) -> number`, or None where it has none.

Marginals have a leading axis of runs where the method made several, and `result.model` is the model.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bpfix.inference.bp.distinct import group_runs
from bpfix.inference.result import Result, l1_errors, marginals_shape
from bpfix.inference.routines import Routine, RoutineError, find_routine

_LEAST_BELIEF = 1e-15  # what a double resolves beside 1, so that the divergence is finite


def max_error(result: Result, reference: Result) -> float:
    """The ℓ₁ error of the worst node."""
    return float(l1_errors(result.model, result.marginals - reference.marginals).max(axis=-1).mean())


def kl(result: Result, reference: Result) -> float:
    """KL(P_i ‖ b_i) in nats, as a mean over the nodes."""
    from scipy.special import rel_entr

    beliefs = np.maximum(result.distributions, _LEAST_BELIEF)
    return float(rel_entr(reference.distributions, beliefs).sum(axis=-1).mean())


def edge_error(result: Result, reference: Result) -> float | None:
    """Σ |P_ij - b_ij| over an edge's four states, as a mean over the edges."""
    if result.edge_marginals is None or reference.edge_marginals is None or not len(reference.edge_marginals):
        return None
    return float(4 * np.abs(result.edge_marginals - reference.edge_marginals).mean())


def log_z_bias(result: Result, reference: Result) -> float | None:
    """The estimate less the true log Z, over the runs that converged."""
    if result.log_z is None or reference.log_z is None or not np.any(result.converged):
        return None
    return float(np.mean(result.log_z, where=result.converged) - reference.log_z)


def n_fixed_points(result: Result, _: Result) -> float:
    """How many distinct answers the converged runs gave."""
    marginals = result.marginals.reshape(-1, math.prod(marginals_shape(result.model)))
    return len(group_runs(marginals[np.broadcast_to(result.converged, len(marginals))]))


METRICS: dict[str, Callable[[Result, Result], float | None]] = {
    metric.__name__: metric for metric in (max_error, kl, edge_error, log_z_bias, n_fixed_points)
}


def find_metric(name: str) -> Routine:
    return find_routine("metrics", name, METRICS)


def column_of(metric: Routine) -> str:
    return metric.name.rpartition(".")[2]


def measure_all(metrics: Sequence[Routine], result: Result, reference: Result) -> dict[str, float]:
    values = {}
    for metric in metrics:
        value = metric.apply(result.model, result, reference)
        try:
            values[column_of(metric)] = np.nan if value is None else float(value)  # NaN is stored as null
        except (TypeError, ValueError):
            raise RoutineError(metric.name, result.model, "it must return one number, or None") from None
    return values
