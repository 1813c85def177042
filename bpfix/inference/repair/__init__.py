"""Marginals and log Z beyond the reach of exact inference: relax, compensate, reweight."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.arithmetic import lanes_of
from bpfix.compiled.threads import interruptibly
from bpfix.errors import require_count
from bpfix.inference.default.joining import solve_in_pieces
from bpfix.inference.default.pieces import Limits, Piece
from bpfix.inference.exact import exact
from bpfix.inference.interface import method
from bpfix.inference.mean_field import mean_field_bound
from bpfix.inference.options import Clamps, Count
from bpfix.inference.repair.audit import audited
from bpfix.inference.repair.budget import MOST_STARTS, SIZE_CLASSES, Budget, budget_for
from bpfix.inference.repair.mixture import mix_fixed_points
from bpfix.inference.repair.relaxation import Relaxation, relax
from bpfix.inference.repair.reweighting import reweight
from bpfix.inference.result import Result
from bpfix.memory import require_memory
from bpfix.model import IsingModel

Starts = Annotated[int, partial(require_count, least=1, most=MOST_STARTS)]
_TRUSTED_SAMPLES = 1000


@method("repair")
def repair(
    model: IsingModel,
    max_width: Count | None = None,
    max_clamped: Clamps | None = None,
    seed: Count = 0,
    n_starts: Starts | None = None,
    max_samples: Count | None = None,
) -> Result:
    """Clamping, compensated edge removal and reweighting, under a budget for each connected component.

    A component's size sets the defaults. A short run of `tempering` checks the answer and gives its errors.

    Args:
        max_width: no subproblem with a larger elimination width is solved exactly.
        max_clamped: the most nodes to condition on. Time grows as 2^(max_width + max_clamped).
        n_starts: starts of the compensating fields for each assignment of the clamped nodes.
        max_samples: about the most importance samples to draw; 0 turns them off.
    """
    limits = Limits(max_width=SIZE_CLASSES[0].max_width if max_width is None else max_width)
    budget = partial(
        budget_for, max_width=max_width, max_clamped=max_clamped, n_starts=n_starts, max_samples=max_samples
    )
    result = solve_in_pieces(model, limits, seed, partial(_repair_piece, budget, seed))
    return result.updated(effective_samples=result.effective_samples or 0.0)


def _repair_piece(budget: Callable[[IsingModel], Budget], seed: int, piece: Piece[IsingModel]) -> Result:
    result = repair_connected(piece.model, budget(piece.model), seed)
    return result if result.exact else audited(piece.model, result, seed)


def repair_connected(model: IsingModel, budget: Budget, seed: int) -> Result:
    """Repair one component that is known to be too wide."""
    rng = np.random.default_rng(seed)
    relaxed = interruptibly(relax, model, budget.max_width, budget.max_clamped)
    n_lanes = lanes_of(relaxed.arithmetic)
    require_memory("repair with this max_width", relaxed.plan.peak.memory * n_lanes)
    is_exact = not relaxed.removed.n_edges
    mixture = mix_fixed_points(model, relaxed, 1 if is_exact else budget.n_starts, rng)
    estimate = interruptibly(reweight, relaxed, mixture, 0 if is_exact else budget.max_samples, rng)
    marginals = np.clip(estimate.marginals, 0, 1)
    floors = [mean_field_bound(model, q) for q in (marginals, np.full(model.n_nodes, 0.5))]
    return Result(
        marginals,
        max(estimate.log_z, *floors),
        bool(mixture.converged or estimate.effective_samples >= _TRUSTED_SAMPLES),
        exact=is_exact,
        edge_marginals=partial(_mixed_edge_marginals, model, relaxed, mixture.weights) if is_exact else None,
        method="repair",
        width=relaxed.plan.peak.width,
        clamped=tuple(model.labels[node] for node in relaxed.clamped.tolist()),
        removed_edges=relaxed.removed_edges,
        effective_samples=None if is_exact else estimate.effective_samples,
    )


def _mixed_edge_marginals(model: IsingModel, relaxed: Relaxation, weights: Floats) -> Floats:
    """The edge marginals where clamping alone was enough: those of each assignment, by its weight."""
    labels = [model.labels[node] for node in relaxed.clamped.tolist()]
    tables = np.zeros((model.n_edges, 2, 2))
    for weight, spins in zip(weights, np.sign(relaxed.fields[:, relaxed.clamped]), strict=True):
        tables += weight * exact(model.condition(dict(zip(labels, spins, strict=True)))).edge_marginals
    return tables
