"""Simulated tempering, whose chains pass from one mode to another while they are hot.

It needs no list of modes, and so suits glasses, which have too many. But it does not get over a first-order
transition, and then misses whatever lies behind that.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort
from bpfix.inference.sampling.annealing import (
    Profile,
    Schedule,
    anneal,
    distances_along,
    drawn_from,
    joined,
    schedule_for,
)
from bpfix.inference.sampling.chains import Ensemble, advance, chains_at, measured_plan, plan_for
from bpfix.inference.sampling.estimates import edge_products, pooled_over
from bpfix.inference.sampling.ladder import ONE_RUNG, Estimate, ladder_for, log_z_across, tuned
from bpfix.inference.sampling.measuring import Sums, added
from bpfix.inference.sampling.moves import Moves, sweep_work
from bpfix.inference.sampling.moves.clusters import Clusters
from bpfix.inference.sampling.moves.linkage import candidate_clusters, chosen_clusters
from bpfix.inference.sampling.moves.path import Path, path_from, reference_log_z
from bpfix.inference.sampling.moves.spins import HEAT_BATH
from bpfix.inference.sampling.runs import MOST_PACKS, Problem, Run

_ANNEALING, _TRIAL = 0.12, 0.01  # shares of the work: for log Z, and for each of the short runs that tune
_N_LADDER_TRIALS = 4
_SEEDED = 3  # chains of a pack that start in the best known mode
_KEPT, _KEPT_NODES = 32, 500_000  # copies of the states: at most, and times the number of nodes
_ROUNDS = (0.25, 0.4, 1.0)  # of measuring, each with this share of the work that is then left
_SWEEPS_PER_PACK = 500_000  # more packs use more cores, but each chain is shorter, and must forget its start
_CLUSTERS_FROM = 2000  # sweeps of a pack; shorter trials cannot tell good clusters from bad
_NEARLY_FROZEN = 1e-3  # added to a variance, so that frozen spins do not look correlated
_COUPLING_POWER = 0.1  # so small that it only settles near ties
_LAG_SHARE = 1 / 3  # of the gap between cooling and heating, which counts as the error of their mean


class _Loop(NamedTuple):
    """On the way to β = 1, U lags below its mean, and on the way back above it. So the two bracket log Z."""

    spins: list[Array]  # of each pack at β = 1
    cooling: Profile
    heating: Profile  # listed from β = 0, like the other

    @property
    def profile(self) -> Profile:
        return joined([self.cooling, self.heating])


def temper(
    problem: Problem, best_mode: Array, work: float, rng: np.random.Generator, effort: Effort
) -> Iterator[Run]:
    """Fresh chains are annealed, their ladder is tuned, and they are measured in a few rounds."""
    end, path, moves = effort.spent + work, path_from(problem.network), problem.moves
    all_sweeps = work / sweep_work(problem.network, moves)
    n_packs = int(
        np.clip(2 ** int(all_sweeps / _SWEEPS_PER_PACK).bit_length() / 2, problem.fewest_packs, MOST_PACKS)
    )
    n_sweeps = all_sweeps / n_packs

    def annealed(moves: Moves, share: float, earlier: Profile | None) -> tuple[_Loop, Ensemble]:
        each_way = share * work / 2 / n_packs / sweep_work(problem.network, moves)
        loop = _cool_and_heat(
            path, moves, n_packs, schedule_for(path.network, int(each_way), earlier), rng, effort
        )
        packs = list(map(chains_at, _seeded(loop.spins, best_mode, rng)))
        return loop, Ensemble(path, moves, ONE_RUNG, packs)

    pilot, ensemble = annealed(moves, _TRIAL, None)
    if n_sweeps >= _CLUSTERS_FROM and not problem.is_plain:
        moves = moves._replace(clusters=_clusters_of(problem, ensemble, _TRIAL * work, rng, effort))
    loop, ensemble = annealed(moves, _ANNEALING, pilot.profile)

    if not problem.is_plain:
        profile = loop.profile
        ladder = ladder_for(
            profile.betas, distances_along(path.network, profile), profile.means.mean(axis=1), n_sweeps
        )
        ensemble = Ensemble(
            path, moves, ladder, [chains_at(old.spins, ladder=ladder) for old in ensemble.packs]
        )
    for _ in range(_N_LADDER_TRIALS):
        ensemble, sums = advance(ensemble, plan_for(ensemble, _TRIAL * work), rng, effort)
        ensemble = ensemble._replace(ladder=tuned(ensemble.ladder, _steps_of(sums)))

    total: list[Sums] = []
    n_kept = min(_KEPT, _KEPT_NODES // problem.model.n_nodes)
    for share in _ROUNDS:
        plan = measured_plan(ensemble, share * (end - effort.spent), n_kept=n_kept)
        ensemble, sums = advance(ensemble, plan, rng, effort)
        total = list(map(added, total, sums)) if total else sums
        yield Run(ensemble, total, _log_z(loop, ensemble, total), _unseen(ensemble, total))


def _cool_and_heat(
    path: Path, moves: Moves, n_packs: int, schedule: Schedule, rng: np.random.Generator, effort: Effort
) -> _Loop:
    moves = moves._replace(
        caution=HEAT_BATH
    )  # when hot, a bolder rule flips all spins and leaves U as it was

    def job(own: np.random.Generator, meter: Floats) -> tuple[Array, Profile, Profile]:
        there, back = own.integers(2**62, size=2).tolist()
        hot = drawn_from(np.tanh(path.reference_fields), own)
        cold, cooling = anneal(path, moves, schedule, hot, there, meter)
        _, heating = anneal(path, moves, schedule.reversed(), cold, back, meter)
        return cold, cooling, Profile(*(values[::-1] for values in heating))

    spins, cooling, heating = zip(*effort.run([partial(job, own) for own in rng.spawn(n_packs)]), strict=True)
    return _Loop(list(spins), joined(list(cooling)), joined(list(heating)))


def _seeded(packs: list[Array], best_mode: Array, rng: np.random.Generator) -> list[Array]:
    """Annealed chains can all end in the same wrong mode. If some start elsewhere, R-hat shows that.

    The first pack stays as it is, and so owes nothing to the search for modes.
    """
    is_seeded = np.arange(N_LANES) < _SEEDED
    return [packs[0], *(np.where(is_seeded, drawn_from(best_mode, rng), spins) for spins in packs[1:])]


def _clusters_of(
    problem: Problem, ensemble: Ensemble, work: float, rng: np.random.Generator, effort: Effort
) -> Clusters:
    """Group the spins that are most correlated, try to reverse each group, and keep those that do flip."""
    network, (_, ends, slots) = problem.network, problem.numbering
    ensemble, sums = advance(ensemble, measured_plan(ensemble, work), rng, effort)
    means = pooled_over(ensemble, sums, (pack.spins for pack in sums)).values[ends]
    covariances = edge_products(sums, slots) - means.prod(axis=1)
    correlations = covariances / np.sqrt((1 + _NEARLY_FROZEN - means**2).prod(axis=1))
    # Stuck chains make distant spins look alike too, but only a coupling binds them.
    bonds = np.abs(correlations) * np.abs(np.tanh(network.couplings[slots], dtype=float)) ** _COUPLING_POWER
    candidates = candidate_clusters(network, ends, bonds)

    ensemble = ensemble._replace(moves=ensemble.moves._replace(clusters=candidates))
    plan = plan_for(ensemble, work)
    _, sums = advance(ensemble, plan, rng, effort)
    flip_rates = np.hstack([pack.flips for pack in sums]).mean(axis=1, dtype=float) / plan.n_sweeps
    return chosen_clusters(network, candidates, flip_rates)


def _steps_of(sums: list[Sums]) -> Floats:
    return np.concatenate([pack.steps for pack in sums], axis=-1)


def _log_z(loop: _Loop, ensemble: Ensemble, sums: list[Sums]) -> Estimate:
    """By annealing up to the ladder, and by the ladder from there; or by annealing alone, if better."""
    hot, cold = _by_annealing(loop, ensemble.ladder.betas[0]), log_z_across(ensemble.ladder, _steps_of(sums))
    both = Estimate(hot.value + cold.value, math.hypot(hot.error, cold.error))
    value, error = min(_by_annealing(loop, 1.0), both, key=lambda estimate: estimate.error)
    return Estimate(value + float(reference_log_z(ensemble.path.reference_fields)), error)


def _by_annealing(loop: _Loop, beta: float) -> Estimate:
    """log Z(β) - log Z(0).

    A chain that freezes into a poor mode is too low both ways, and the gap between them does not show that.
    The best chains are then nearer the truth than their mean: by about the covariance of the two ways where
    that is small, and by a few of its square roots where it is large.
    """
    widths = np.diff(np.minimum(loop.cooling.betas, beta))[:, None]
    low, high = ((widths * way.means).sum(axis=0) for way in (loop.cooling, loop.heating))
    noise = (low + high).std() / 2 / math.sqrt(len(low))
    covariance = max(np.cov(low, high)[0, 1] - 2 * low.std() * high.std() / math.sqrt(len(low)), 0)
    frozen = min(covariance, 2 * math.sqrt(covariance))
    return Estimate(
        float((low + high).mean() / 2), math.hypot(noise, _LAG_SHARE * (high - low).mean(), frozen)
    )


def _unseen(ensemble: Ensemble, sums: list[Sums]) -> float:
    """A mode that none of n arrivals from the hot end found may still have a probability of 1/n."""
    if len(ensemble.ladder.betas) == 1:
        return 0.0
    return 1 / float(sum(pack.arrivals[0] + N_LANES for pack in sums))
