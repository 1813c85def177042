"""The correlation of any pairs of spins, from chains that have settled."""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.inference.effort import Effort
from bpfix.inference.sampling.answer import bias_of
from bpfix.inference.sampling.chains import advance, measured_plan, work_of
from bpfix.inference.sampling.estimates import Means, pooled_over
from bpfix.inference.sampling.measuring import Plan, Sums, added
from bpfix.inference.sampling.runs import Problem, Run

_FIRST_SWEEPS, _GROWTH = 256, 4


class PairMoments(NamedTuple):
    means: Floats  # (N,) E[x_i]
    mean_errors: Floats
    products: Floats  # (pair,) E[x_i x_j]
    product_errors: Floats
    log_weight_error: float  # of the mean log-weight that these give


def pair_moments(
    problem: Problem, run: Run, pairs: Ints, accuracy: float, rng: np.random.Generator, effort: Effort
) -> PairMoments:
    """Longer and longer runs, until the pairs' mean standard error is below `accuracy`."""
    ensemble, position = run.ensemble, problem.numbering.position
    watched = position[pairs].astype(np.uint32)
    work = _FIRST_SWEEPS * len(ensemble.packs) * work_of(ensemble, Plan(1, period=1, watched=watched))
    total: list[Sums] = []
    while True:
        is_last = effort.left < 2 * work
        plan = measured_plan(ensemble, effort.left if is_last else work, watched=watched)
        ensemble, sums = advance(ensemble, plan, rng, effort)
        total = list(map(added, total, sums)) if total else sums
        products = pooled_over(ensemble, total, (pack.products for pack in total))
        if is_last or products.errors.mean() <= accuracy:
            return _moments(run._replace(ensemble=ensemble, sums=total), products, position)
        work *= _GROWTH


def _moments(run: Run, products: Means, position: Ints) -> PairMoments:
    spins = pooled_over(run.ensemble, run.sums, (pack.spins for pack in run.sums))
    log_weight = pooled_over(run.ensemble, run.sums, (pack.log_weights for pack in run.sums))
    spin_errors = np.hypot(spins.errors, bias_of(run, spins))
    inflation = spin_errors.sum() / spins.errors.sum() if spins.errors.any() else 1.0
    spread = math.sqrt(max(log_weight.values[1] - log_weight.values[0] ** 2, 0))
    return PairMoments(
        spins.values[position],
        spin_errors[position],
        products.values,
        np.hypot(products.errors, bias_of(run, products)),
        min(float(inflation * log_weight.errors[0]), max(spread, log_weight.errors[0])),
    )
