"""Taking chains along a path of distributions, with a small step in β before each sweep.

Each chain sums Δβ · U on its way. From β = 0 to 1, the exponential of that sum is an unbiased estimate of
Z over the reference's Z (annealed importance sampling; Neal 2001).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES, Arithmetic
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.packs import one_of, splat
from bpfix.compiled.signed import N_LANES, as_lanes, lane_zeros, rows_as_packs
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.effort import WORK
from bpfix.inference.network import Network
from bpfix.inference.sampling.moves import Moves, sweep, sweep_work, workspace_for
from bpfix.inference.sampling.moves.path import Path

_MOST_SEGMENTS, _FEWEST_SWEEPS = 256, 2  # of a schedule, and in each of its segments
_WIDEST_STEP = 0.15  # in log β, so that no range of temperatures is skipped where U seems frozen


class Schedule(NamedTuple):
    """From each of the `betas` to the next, β moves in `n_sweeps` equal steps."""

    betas: Floats
    n_sweeps: int

    def reversed(self) -> "Schedule":
        return Schedule(self.betas[::-1].copy(), self.n_sweeps)


class Profile(NamedTuple):
    """The energy on the way, in each segment between two `betas`."""

    betas: Floats
    means: Floats  # (segment, chain)
    variances: Floats  # (segment, chain)

    @property
    def log_weights(self) -> Floats:
        """(chain,) Σ Δβ · U."""
        return (np.diff(self.betas)[:, None] * self.means).sum(axis=0)


class Annealed(NamedTuple):
    spins: Array  # (N, lane) where the chains end
    profile: Profile


def joined(profiles: list[Profile]) -> Profile:
    """All chains of several packs that kept to one schedule."""
    means, variances = (
        np.hstack(parts) for parts in zip(*(profile[1:] for profile in profiles), strict=True)
    )
    return Profile(profiles[0].betas, means, variances)


def distances_along(network: Network, profile: Profile) -> Floats:
    """The thermodynamic length ∫ sd(U) dβ from β = 0 to each of the profile's `betas`."""
    spreads = np.sqrt(profile.variances.mean(axis=1) + profile.means.var(axis=1))
    by_ratio = np.diff(np.arcsinh(_strength(network) * profile.betas)) / _WIDEST_STEP
    return np.append(0, np.maximum(spreads * np.diff(profile.betas), by_ratio).cumsum())


def schedule_for(
    network: Network, n_sweeps: int, earlier: Profile | None, fewest_segments: int = 1
) -> Schedule:
    """β from 0 to 1, in steps of equal length by an `earlier` profile; without one, even in log β."""
    n_segments = int(np.clip(n_sweeps // _FEWEST_SWEEPS, fewest_segments, _MOST_SEGMENTS))
    progress = np.linspace(0, 1, n_segments + 1)
    if earlier is None:
        betas = np.sinh(progress * np.arcsinh(_strength(network))) / _strength(network)
    else:
        distances = distances_along(network, earlier)
        betas = np.interp(progress * distances[-1], distances, earlier.betas)
    betas[-1] = 1
    return Schedule(betas, max(n_sweeps // n_segments, 1))


def _strength(network: Network) -> float:
    """Twice the typical field on a node. Below a β of its inverse, the potentials hardly matter."""
    squares = np.square(network.couplings, dtype=float).sum() + np.square(network.fields, dtype=float).sum()
    return max(2 * float(np.sqrt(squares / len(network.fields))), 1.0)


def drawn_from(means: Array, rng: np.random.Generator) -> Array:
    """(N, lane) independent spins with (N,) or (N, lane) means."""
    is_up = 2 * rng.random((len(means), N_LANES), np.float32) - 1 < means.reshape(len(means), -1)
    return as_lanes(np.where(is_up, np.int8(1), np.int8(-1)))


def anneal(path: Path, moves: Moves, schedule: Schedule, spins: Array, seed: int, meter: Floats) -> Annealed:
    """One pack of sixteen chains, in the calling thread."""
    spins, flips = as_lanes(spins), lane_zeros(moves.n_counted)
    means, variances = np.zeros((2, len(schedule.betas) - 1, N_LANES))
    profile = Profile(schedule.betas, means, variances)
    work = sweep_work(path.network, moves)
    _anneal(SIXTEEN_SINGLES, path, moves, schedule.n_sweeps, spins, flips, profile, seed, work, meter)
    return Annealed(spins, profile)


@long_kernel
def _anneal(
    stop: Stop,
    arithmetic: Arithmetic,
    path: Path,
    moves: Moves,
    n_sweeps: int,
    spins: Array,
    flips: Array,
    profile: Profile,
    seed: int,
    work: float,
    meter: Floats,
) -> None:
    one = one_of(arithmetic)
    space = workspace_for(one, path, moves, rows_as_packs(spins, one), rows_as_packs(flips, one))
    for segment in range(len(profile.means)):
        start, end = profile.betas[segment], profile.betas[segment + 1]
        for step in range(1, n_sweeps + 1):
            for lane in range(N_LANES):  # Welford's running mean and variance
                surprise = space.energy[lane] - profile.means[segment, lane]
                profile.means[segment, lane] += surprise / step
                profile.variances[segment, lane] += surprise * surprise * (step - 1) / step / n_sweeps
            beta = splat(one, start + (end - start) * step / n_sweeps)
            sweep(one, path, moves, space, beta, seed, segment * n_sweeps + step)
            meter[WORK] += work
            if stopping(stop):
                return
