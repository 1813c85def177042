"""Step 3 of repair: sample the cores exactly, and put the removed edges back as importance weights.

Each round proposes from cores with other compensating fields. A sample's weight is taken against the
mixture of all rounds' proposals (Cornuet, Marin, Mira and Robert 2012), so no single one has to be good.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpfix.inference.repair.mixture import Mixture, normalise
from bpfix.inference.repair.relaxation import Relaxation
from bpfix.kernels import sampling
from bpfix.kernels.packs import Array, run_safely
from bpfix.model import Floats, Ints

_ROUNDS = 8
_PROPOSALS = 64  # per round after the first
_ENOUGH_PRECISION = 1.5e-3  # the standard error of a marginal, as a root mean square over the nodes
_FEWEST_EFFECTIVE = 50  # with fewer effective samples, the standard error itself cannot be trusted
_SIGNIFICANCE = 4  # a correction counts once its square is this many times its variance


@dataclass(frozen=True, eq=False)
class Estimate:
    marginals: Floats
    log_z: float
    effective_samples: float = 0.0
    standard_error: float = np.inf


class _Proposals(NamedTuple):
    """Cores by assignment. Core k has the density exp(offsets[k] + tilts[:, k] · x), but for a factor."""

    tilts: Floats
    offsets: Floats
    bounds: Ints


class _Pool:
    """All samples so far, with their log-densities up to the factor that an assignment's cores share."""

    def __init__(self, relaxed: Relaxation, rng: np.random.Generator) -> None:
        self.relaxed, self.rng, self.ends = relaxed, rng, np.unique(relaxed.removed.edges)
        self.up: list[Array] = []  # per round, (node, sample)
        self.proposals: list[_Proposals] = []
        self.spins, self.assignment = np.empty((0, len(self.ends)), np.int8), np.empty(0, np.int64)
        self.log_target, self.log_proposal = np.empty(0), np.empty(0)

    def draw(self, assignment: Ints, compensation: Floats, counts: Ints) -> Floats:
        """Add counts[k] samples of core k, and return the cores' log Z."""
        relaxed, bounds, seed = self.relaxed, np.append(0, counts.cumsum()), int(self.rng.integers(2**62))
        fields = relaxed.fields[assignment] + compensation
        up, log_z = run_safely(sampling.sample, relaxed.arithmetic, relaxed.tree, fields, bounds, seed)
        spins, group = np.ascontiguousarray(2 * up[self.ends].T.view(np.int8) - 1), assignment.repeat(counts)
        target = relaxed.offsets[group] + sampling.edge_energy(up, *relaxed.removed.arrays[:2])
        older = [sampling.log_mixture(spins, group, *proposals) for proposals in self.proposals]
        older_density = np.logaddexp.reduce(older) if older else np.full(len(group), -np.inf)

        self.up.append(up)
        self.spins, self.assignment = np.concatenate([self.spins, spins]), np.append(self.assignment, group)
        self.log_target = np.append(self.log_target, target + np.abs(relaxed.core.couplings).sum())
        self.proposals.append(self.mix(assignment, compensation, np.log(counts) - log_z))
        self.log_proposal = np.logaddexp(
            np.append(self.log_proposal, older_density), self.density(self.proposals[-1])
        )
        return log_z

    def pulls(self, spins: Array) -> Floats:
        """For each row of spins at the `ends`, half the fields that the removed edges then exert."""
        removed = self.relaxed.removed
        across = np.searchsorted(self.ends, removed.edges[:, ::-1])
        return np.array([removed.sum_at_nodes(removed.couplings[:, None] * row[across] / 2) for row in spins])

    def mix(self, assignment: Ints, compensation: Floats, offsets: Floats) -> _Proposals:
        order = np.argsort(assignment, kind="stable")
        bounds = np.searchsorted(assignment[order], np.arange(len(self.relaxed.offsets) + 1))
        return _Proposals(np.ascontiguousarray(compensation[order][:, self.ends].T), offsets[order], bounds)

    def density(self, proposals: _Proposals) -> Floats:
        return sampling.log_mixture(self.spins, self.assignment, *proposals)

    def total(self, weights: Floats) -> Floats:
        """Σ weight · [x_i = +1] over the samples, for each node."""
        parts = np.split(weights, np.cumsum([up.shape[1] for up in self.up[:-1]], dtype=int))
        return np.sum(
            [sampling.weighted_counts(up, part) for up, part in zip(self.up, parts, strict=True)], axis=0
        )


def reweight(relaxed: Relaxation, mixture: Mixture, max_samples: int, rng: np.random.Generator) -> Estimate:
    """Correct the mixture's answer by as much as the samples bear out."""
    per_round, estimate = max_samples // _ROUNDS, Estimate(mixture.marginals, mixture.log_z)
    if per_round < _PROPOSALS:
        return estimate
    pool, used = _Pool(relaxed, rng), mixture.weights > 1e-9
    assignment = mixture.assignment[used]
    compensation = mixture.compensation[used]
    shares = mixture.weights[used]
    # The bare cores, and cores pulled in random directions, reach states that the fixed points overlook.
    n_bare = len(relaxed.offsets)
    scouts = pool.pulls(rng.choice([-1, 1], (_PROPOSALS, len(pool.ends))))
    quotas = [shares / 2, np.full(n_bare, 3 / 8 / n_bare), np.full(_PROPOSALS, 1 / 8 / _PROPOSALS)]
    log_z = pool.draw(
        np.concatenate([assignment, np.arange(n_bare), np.arange(_PROPOSALS) % n_bare]),
        np.concatenate([compensation, np.zeros_like(relaxed.fields), scouts]),
        np.ceil(per_round * np.concatenate(quotas)).astype(np.int64),
    )
    control = pool.mix(assignment, compensation, np.log(shares) - log_z[: len(shares)])
    while True:
        weights, estimate = _estimate(pool, mixture, control)
        hopeless = len(pool.up) >= _ROUNDS // 2 and estimate.effective_samples < _FEWEST_EFFECTIVE / 10
        if hopeless or estimate.standard_error < _ENOUGH_PRECISION or len(pool.up) == _ROUNDS:
            return estimate
        heavy = rng.choice(len(weights), _PROPOSALS, p=np.sqrt(weights) / np.sqrt(weights).sum())
        pool.draw(
            pool.assignment[heavy],
            pool.pulls(pool.spins[heavy]),
            np.full(_PROPOSALS, per_round // _PROPOSALS),
        )


def _estimate(pool: _Pool, mixture: Mixture, control: _Proposals) -> tuple[Floats, Estimate]:
    """The samples' weights and estimate. The mixture, whose marginals are known, is a control variate."""
    weights, log_z = normalise(pool.log_target - pool.log_proposal)
    effective = float(1 / np.square(weights).sum())
    if effective < _FEWEST_EFFECTIVE:
        return weights, Estimate(mixture.marginals, mixture.log_z, effective)
    control_weights, log_mass = normalise(pool.density(control) - pool.log_proposal)  # the true mass is 1
    trust = min((weights * control_weights).sum() / np.square(control_weights).sum(), 1)
    excess = weights - trust * control_weights
    marginals = np.clip(pool.total(excess) + trust * mixture.marginals, 0, 1)
    spread = np.square(excess).sum()
    variance = max(np.mean(pool.total(excess**2) * (1 - 2 * marginals) + spread * marginals**2), 0)
    return weights, Estimate(
        _shrink(mixture.marginals, marginals, variance),
        float(_shrink(np.array(mixture.log_z), np.array(log_z - trust * log_mass), spread)),
        effective,
        float(np.sqrt(variance)),
    )


def _shrink(first: Floats, sampled: Floats, variance: float) -> Floats:
    """Move from the first answer to the sampled one only as far as their gap is more than noise."""
    gap = np.square(sampled - first).mean()
    if gap <= _SIGNIFICANCE * variance:
        return first
    return sampled + (first - sampled) * (_SIGNIFICANCE * variance / gap)
