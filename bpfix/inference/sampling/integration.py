"""log Z by thermodynamic integration, d log Z / dβ = E_β[U], over chains that are cooled and heated again.

On the way to β = 1, U lags below its mean, and on the way back above it. So the two ways bracket log Z.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.inference.effort import Effort
from bpfix.inference.sampling.annealing import Profile, Schedule, anneal, drawn_from, joined, schedule_for
from bpfix.inference.sampling.ladder import Estimate
from bpfix.inference.sampling.moves import Moves
from bpfix.inference.sampling.moves.path import Path
from bpfix.inference.sampling.moves.spins import HEAT_BATH

_PHASES = 3  # of each step: one in which β moves and the chains settle, and two in which U is measured
_FEWEST_STEPS = 4
_TINY = 1e-30
_LAG_SHARE = 1 / 3  # of the gap between the two ways, which counts as the error of their mean
_GAIN_OF_HALVING = 3  # the steps; it is 15 for a smooth energy, but less at a sharp transition


class Loop(NamedTuple):
    spins: list[Array]  # of each pack at β = 1
    profile: Profile  # of the steps between its `betas`, both ways
    cooling: Floats  # (β, chain) the mean U at each of the profile's `betas`
    heating: Floats


def cool_and_heat(
    path: Path,
    moves: Moves,
    n_packs: int,
    n_sweeps: int,
    earlier: Profile | None,
    rng: np.random.Generator,
    effort: Effort,
) -> Loop:
    """Anneal each pack to β = 1 and back in about `n_sweeps`, with steps set by an `earlier` profile."""
    betas, per_phase = schedule_for(path.network, n_sweeps // (2 * _PHASES), earlier, _FEWEST_STEPS)
    there = Schedule(betas.repeat(_PHASES), per_phase)
    moves = moves._replace(flip_rule=HEAT_BATH)  # when hot, a bolder rule flips all spins and keeps U

    def job(own: np.random.Generator, meter: Floats) -> tuple[Array, Profile, Profile]:
        first_seed, second_seed = own.integers(2**62, size=2).tolist()
        hot = drawn_from(np.tanh(path.reference_fields), own)
        cold, cooling = anneal(path, moves, there, hot, first_seed, meter)
        _, heating = anneal(path, moves, there.reversed(), cold, second_seed, meter)
        return cold, cooling, Profile(*(values[::-1] for values in heating))

    spins, cooling, heating = zip(*effort.run([partial(job, own) for own in rng.spawn(n_packs)]), strict=True)
    both, is_moving = joined([*cooling, *heating]), np.diff(there.betas) > 0
    settled = both.means[~is_moving].reshape(len(betas), _PHASES - 1, -1).mean(axis=1)
    profile = Profile(betas, both.means[is_moving], both.variances[is_moving])
    return Loop(list(spins), profile, *np.hsplit(settled, 2))


def log_z_up_to(loop: Loop, beta: float) -> Estimate:
    """log Z(β) - log Z(0).

    A chain that freezes into a poor mode is too low both ways, and the gap between them does not show that.
    The best chains are then nearer the truth than their mean: by about the covariance of the two ways where
    that is small, and by a few of its square roots where it is large.
    """
    from scipy.interpolate import PchipInterpolator  # U rises with β, and these cubics do not overshoot

    betas = loop.profile.betas
    low, high = (PchipInterpolator(betas, way).integrate(0, beta) for way in (loop.cooling, loop.heating))
    value, n_chains = (low + high).mean() / 2, len(low)
    every_other = np.union1d(np.arange(0, len(betas), 2), len(betas) - 1)
    means = (loop.cooling + loop.heating)[every_other].mean(axis=1) / 2
    coarse = PchipInterpolator(betas[every_other], means).integrate(0, beta)

    noise = (low + high).std() / 2 / math.sqrt(n_chains)
    lag = _LAG_SHARE * (high - low).mean()
    covariance = max(np.cov(low, high)[0, 1] - 2 * low.std() * high.std() / math.sqrt(n_chains), 0)
    frozen = min(covariance, 2 * math.sqrt(covariance))
    return Estimate(float(value), math.hypot(noise, lag, frozen, (value - coarse) / _GAIN_OF_HALVING))


def hysteresis_above(loop: Loop, beta: float, round_trips: float) -> float:
    """The error that a ladder from `beta` to 1 inherits from the gap between the two ways.

    Each of a chain's `round_trips` closes that gap further, but only if the two ways have met at `beta`.
    """
    from scipy.interpolate import PchipInterpolator

    betas = loop.profile.betas
    gap = PchipInterpolator(betas, (loop.heating - loop.cooling).mean(axis=1))
    variance = np.interp(beta, betas, loop.cooling.var(axis=1))
    still_open = gap(beta) ** 2 / (gap(beta) ** 2 + variance + _TINY)
    return float(_LAG_SHARE * abs(gap.integrate(beta, 1)) * max(still_open, 1 / (1 + round_trips)))
