"""Marginals and log Z beyond the reach of exact inference: relax, compensate, reweight."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bpfix.errors import require_count, require_memory
from bpfix.inference.exact import follow_plan
from bpfix.inference.planning import WIDEST, plan_for
from bpfix.inference.repair.mixture import mix_fixed_points
from bpfix.inference.repair.relaxation import relax
from bpfix.inference.repair.reweighting import reweight
from bpfix.model import Ints, IsingModel
from bpfix.results import Result

MOST_CLAMPED = 16
# (up to this many nodes and edges together, max_width, max_clamped): each takes a few seconds at its limit.
_BUDGETS = ((1_500, 12, 4), (6_000, 10, 2), (30_000, 8, 0), (300_000, 4, 0), (np.inf, 1, 0))
_TRUSTED_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class RepairResult(Result):
    """`converged` means that the fixed points with 99% of the weight settled, or that there are at least
    1000 effective samples. It does not make the answer exact.

    Attributes:
        exact: True if no edge had to be removed.
        width: the elimination width of what was solved exactly.
        clamped: the labels of the nodes that were conditioned on.
        removed_edges: indices into the model's edges.
        effective_samples: 1 / Σ w² over the importance weights, or 0 if nothing was sampled.
    """

    exact: bool
    width: int
    clamped: tuple[Hashable, ...]
    removed_edges: Ints
    effective_samples: float


def default_budget(model: IsingModel) -> tuple[int, int]:
    """The `max_width` and `max_clamped` that suit a model's size."""
    return next(budget[1:] for budget in _BUDGETS if model.n_nodes + model.n_edges <= budget[0])


def repair(
    model: IsingModel,
    max_width: int | None = None,
    max_clamped: int | None = None,
    seed: int = 0,
    n_starts: int = 4,
    max_samples: int | None = None,
) -> RepairResult:
    """Approximate inference under a budget. Time grows as 2^(max_width + max_clamped).

    Args:
        max_width: no subproblem with a larger elimination width is solved exactly. The default, like that of
            `max_clamped`, depends on the model's size.
        max_clamped: the most nodes to condition on.
        n_starts: starts of the compensating fields for each assignment of the clamped nodes.
        max_samples: about the most importance samples to draw; 0 turns them off.
    """
    max_width = default_budget(model)[0] if max_width is None else max_width
    max_clamped = default_budget(model)[1] if max_clamped is None else max_clamped
    max_samples = _default_samples(model) if max_samples is None else max_samples
    require_count("max_width", max_width)
    require_count("max_clamped", max_clamped, most=MOST_CLAMPED)
    require_count("seed", seed)
    require_count("n_starts", n_starts, least=1, most=1000)
    require_count("max_samples", max_samples)
    plan = plan_for(model, max_width)
    if plan.fits(max_width).all():
        solved = follow_plan(model, plan)
        return RepairResult(
            solved.marginals, solved.log_z, True, True, solved.width, (), np.empty(0, np.int64), 0.0
        )

    n_runs = 2**max_clamped * n_starts
    require_memory(
        "repair with this budget", (64.0 * n_runs + 2.0 * max_samples) * (model.n_nodes + n_starts)
    )
    relaxed, rng = relax(model, min(int(max_width), WIDEST), max_clamped), np.random.default_rng(seed)
    require_memory("repair with this max_width", relaxed.plan.peak[1] * relaxed.arithmetic.itemsize / 8)
    exact = not relaxed.removed.n_edges
    mixture = mix_fixed_points(model, relaxed, 1 if exact else n_starts, rng)
    estimate = reweight(relaxed, mixture, 0 if exact else max_samples, rng)
    return RepairResult(
        marginals=np.where(model.observed, model.observed > 0, np.clip(estimate.marginals, 0, 1)),
        log_z=estimate.log_z,
        converged=bool(mixture.converged or estimate.effective_samples >= _TRUSTED_SAMPLES),
        exact=exact,
        width=relaxed.plan.peak[0],
        clamped=tuple(model.labels[node] for node in relaxed.clamped),
        removed_edges=relaxed.removed_edges,
        effective_samples=estimate.effective_samples,
    )


def _default_samples(model: IsingModel) -> int:
    """Small models need few samples; large ones get none, since a single weight would dominate."""
    size = model.n_nodes + model.n_edges
    return min(400 * size, 160_000, 200_000_000 // size) if size <= 6_000 else 0
