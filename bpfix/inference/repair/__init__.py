"""Marginals and log Z beyond the reach of exact inference: relax, compensate, reweight."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from bpfix.bethe import free_energy
from bpfix.errors import require_count, require_memory
from bpfix.inference.exact import follow_plan
from bpfix.inference.planning import WIDEST, Plan, plan_for
from bpfix.inference.repair.mixture import mix_fixed_points
from bpfix.inference.repair.relaxation import relax
from bpfix.inference.repair.reweighting import reweight
from bpfix.model import Floats, Ints, IsingModel, Mask, require_model
from bpfix.results import Result

MOST_CLAMPED = 16
# (up to this many nodes and edges together, max_width, max_clamped): each takes a few seconds at its limit.
_BUDGETS = ((1_500, 12, 4), (6_000, 10, 2), (30_000, 8, 0), (300_000, 4, 0), (np.inf, 1, 0))
_SAMPLED_SIZE = 6_000  # in larger models a single importance weight dominates
_TRUSTED_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class RepairResult(Result):
    """`converged` means that the fixed points with 99% of the weight settled, or that there are at least
    1000 effective samples. Neither rules out that a mode was missed.

    Attributes:
        exact: True if no edge had to be removed.
        width: the elimination width of what was solved exactly.
        clamped: the labels of the nodes that were conditioned on.
        removed_edges: indices into the model's edges.
        effective_samples: 1 / Σ w² over the importance weights, or 0 if nothing was sampled; the
            lowest of the repaired components.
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
    n_starts: int | None = None,
    max_samples: int | None = None,
) -> RepairResult:
    """Approximate inference under a budget for each connected component, whose size sets the defaults.

    Args:
        max_width: no subproblem with a larger elimination width is solved exactly.
        max_clamped: the most nodes to condition on. Time grows as 2^(max_width + max_clamped).
        n_starts: starts of the compensating fields for each assignment of the clamped nodes.
        max_samples: about the most importance samples to draw; 0 turns them off.
    """
    require_model(model)
    require_count("max_clamped", max_clamped or 0, most=MOST_CLAMPED)
    require_count("seed", seed)
    require_count("n_starts", 1 if n_starts is None else n_starts, least=1, most=1000)
    require_count("max_samples", max_samples or 0)
    width = _BUDGETS[0][1] if max_width is None else max_width
    plan = plan_for(model, width)
    options = max_width, max_clamped, seed, n_starts, max_samples
    return by_component(model, plan, plan.fits(width), lambda part: repair_connected(part, *options))


def by_component(
    model: IsingModel, plan: Plan, fits: Mask, approximate: Callable[[IsingModel], RepairResult]
) -> RepairResult:
    """Solve the components that fit by the plan, and `approximate` each of the others on its own."""
    narrow, marginals = fits[plan.component], np.empty(model.n_nodes)
    log_z, width, parts = model.constant, 0, []
    clamped: list[Hashable] = []
    removed = [np.empty(0, np.int64)]
    for nodes, edges, part in model.split(np.where(narrow, -1, plan.component)):
        result = follow_plan(part, plan.restrict(part, narrow)) if narrow[nodes[0]] else approximate(part)
        marginals[nodes], log_z, width = result.marginals, log_z + result.log_z, max(width, result.width)
        if isinstance(result, RepairResult):
            parts.append(result)
            clamped += [model.labels[node] for node in nodes[np.array(result.clamped, int)].tolist()]
            removed.append(edges[result.removed_edges])
    return RepairResult(
        marginals=marginals,
        log_z=log_z,
        converged=all(part.converged for part in parts),
        exact=all(part.exact for part in parts),
        width=width,
        clamped=tuple(clamped),
        removed_edges=np.concatenate(removed),
        effective_samples=min((part.effective_samples for part in parts if not part.exact), default=0.0),
    )


def repair_connected(
    model: IsingModel,
    max_width: int | None,
    max_clamped: int | None,
    seed: int,
    n_starts: int | None = None,
    max_samples: int | None = None,
) -> RepairResult:
    """Repair one component that is known to be too wide. The arguments are those of `repair`, checked."""
    size = model.n_nodes + model.n_edges
    small = size <= _SAMPLED_SIZE
    max_width = default_budget(model)[0] if max_width is None else min(int(max_width), WIDEST)
    max_clamped = default_budget(model)[1] if max_clamped is None else int(max_clamped)
    n_starts = int(n_starts or max(4, 16 * small >> max_clamped))
    max_samples = (
        small * min(400 * size, 160_000, 200_000_000 // size) if max_samples is None else int(max_samples)
    )
    require_memory(
        "repair with this budget",
        (64.0 * 2**max_clamped * n_starts + 2.0 * max_samples) * (model.n_nodes + n_starts),
    )
    relaxed, rng = relax(model, max_width, max_clamped), np.random.default_rng(seed)
    require_memory("repair with this max_width", relaxed.plan.peak[1] * relaxed.arithmetic.itemsize / 8)
    exact = not relaxed.removed.n_edges
    mixture = mix_fixed_points(model, relaxed, 1 if exact else n_starts, rng)
    estimate = reweight(relaxed, mixture, 0 if exact else max_samples, rng)
    marginals = np.clip(estimate.marginals, 0, 1)
    return RepairResult(
        marginals=marginals,
        log_z=max(
            estimate.log_z, *(_mean_field_bound(model, q) for q in (marginals, np.full(model.n_nodes, 0.5)))
        ),
        converged=bool(mixture.converged or estimate.effective_samples >= _TRUSTED_SAMPLES),
        exact=exact,
        width=relaxed.plan.peak[0],
        clamped=tuple(relaxed.clamped.tolist()),
        removed_edges=relaxed.removed_edges,
        effective_samples=estimate.effective_samples,
    )


def _mean_field_bound(model: IsingModel, q: Floats) -> float:
    """The free energy of independent spins bounds log Z from below, so a lower estimate is wrong."""
    return -float(free_energy(model, q, xi=q[model.edges].prod(axis=1)))
