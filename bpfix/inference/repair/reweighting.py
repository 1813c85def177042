"""Step 3 of repair: sample the cores exactly, and put the removed edges back as importance weights.

The first round proposes from the mixture's cores. Each later one builds cores around the heavy samples.
"""

from dataclasses import dataclass

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.repair.mixture import Mixture
from bpfix.inference.repair.pool import Pool, Proposals
from bpfix.inference.repair.relaxation import Relaxation

_ROUNDS = 8
_PROPOSALS = 64  # per round after the first
_NEGLIGIBLE_WEIGHT = 1e-9  # a fixed point with less is not sampled
# The first round's shares. Bare cores, and cores pulled at random, reach states that fixed points overlook.
_MIXTURE_SHARE, _BARE_SHARE, _SCOUT_SHARE = 1 / 2, 3 / 8, 1 / 8
_ENOUGH_PRECISION = 1.5e-3  # the standard error of a marginal, as a root mean square over the nodes
_FEWEST_EFFECTIVE = 50  # with fewer effective samples, the standard error itself cannot be trusted
_HOPELESS_EFFECTIVE = 5  # with fewer after half of the rounds, the other half will not help
_SIGNIFICANCE = 4  # a correction counts once its square is this many times its variance


@dataclass(frozen=True, eq=False)
class Estimate:
    marginals: Floats
    log_z: float
    effective_samples: float = 0.0
    standard_error: float = np.inf


def reweight(relaxed: Relaxation, mixture: Mixture, max_samples: int, rng: np.random.Generator) -> Estimate:
    """Correct the mixture's answer by as much as the samples bear out."""
    from scipy.special import softmax

    per_round = max_samples // _ROUNDS
    if per_round < _PROPOSALS:
        return Estimate(mixture.marginals, mixture.log_z)
    pool = Pool(relaxed, rng)
    control = _draw_first_round(pool, mixture, per_round)
    while True:
        weights = softmax(pool.log_target - pool.log_proposal)
        estimate = _estimate(pool, weights, mixture, control)
        n_rounds = len(pool.proposals)
        hopeless = n_rounds >= _ROUNDS // 2 and estimate.effective_samples < _HOPELESS_EFFECTIVE
        if hopeless or estimate.standard_error < _ENOUGH_PRECISION or n_rounds == _ROUNDS:
            return estimate
        appeal = np.sqrt(weights)  # flatter than the weights, so that not every pick is the heaviest sample
        heavy = rng.choice(len(weights), _PROPOSALS, p=appeal / appeal.sum())
        counts = np.full(_PROPOSALS, per_round // _PROPOSALS)
        pool.draw(pool.assignment[heavy], pool.pulls(pool.spins[heavy]), counts)


def _draw_first_round(pool: Pool, mixture: Mixture, n_samples: int) -> Proposals:
    """Returns the mixture itself as a density, to serve as a control variate."""
    used = mixture.weights > _NEGLIGIBLE_WEIGHT
    weights = mixture.weights[used]
    n_assignments = len(pool.relaxed.offsets)
    random_spins = pool.rng.choice([-1, 1], (_PROPOSALS, len(pool.ends)))
    assignments = [mixture.assignment[used], np.arange(n_assignments), np.arange(_PROPOSALS) % n_assignments]
    compensations = [mixture.compensation[used], np.zeros_like(pool.relaxed.fields), pool.pulls(random_spins)]
    shares = [
        weights * _MIXTURE_SHARE,
        np.full(n_assignments, _BARE_SHARE / n_assignments),
        np.full(_PROPOSALS, _SCOUT_SHARE / _PROPOSALS),
    ]
    counts = np.ceil(n_samples * np.concatenate(shares)).astype(np.int64)
    log_z = pool.draw(np.concatenate(assignments), np.concatenate(compensations), counts)
    return pool.mix(
        mixture.assignment[used], mixture.compensation[used], np.log(weights) - log_z[: len(weights)]
    )


def _estimate(pool: Pool, weights: Floats, mixture: Mixture, control: Proposals) -> Estimate:
    """The samples also estimate the mixture's marginals, which are known; their error there is taken off."""
    from scipy.special import logsumexp, softmax

    effective = float(1 / np.square(weights).sum())
    if effective < _FEWEST_EFFECTIVE:
        return Estimate(mixture.marginals, mixture.log_z, effective)
    log_control = pool.log_density(control) - pool.log_proposal
    control_weights = softmax(log_control)
    trust = min((weights * control_weights).sum() / np.square(control_weights).sum(), 1)  # by regression
    excess = weights - trust * control_weights
    marginals = np.clip(pool.total(excess) + trust * mixture.marginals, 0, 1)
    log_z = logsumexp(pool.log_target - pool.log_proposal) - trust * logsumexp(log_control)  # truly log 1

    # The variance of a marginal is Σ excess² ([x_i = +1] - P_i)².
    log_z_variance = np.square(excess).sum()
    variances = pool.total(excess**2) * (1 - 2 * marginals) + log_z_variance * marginals**2
    variance = max(variances.mean(), 0)
    return Estimate(
        _shrink(mixture.marginals, marginals, variance),
        float(_shrink(np.array(mixture.log_z), np.array(log_z), log_z_variance)),
        effective,
        float(np.sqrt(variance)),
    )


def _shrink(first: Floats, sampled: Floats, variance: float) -> Floats:
    """Move from the first answer to the sampled one only as far as their gap is more than noise."""
    gap = np.hypot.reduce(np.ravel(sampled - first), initial=0) / np.sqrt(first.size)  # squares may overflow
    noise = np.sqrt(_SIGNIFICANCE * variance)
    if gap <= noise:
        return first
    return sampled + (first - sampled) * (noise / gap) ** 2
