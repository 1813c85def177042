"""Simulated tempering, whose chains pass from one mode to another while they are hot.

It needs no list of modes, and so suits glasses, which have too many. But it does not get over a first-order
transition, and then misses whatever lies behind that.
"""

import math
from collections.abc import Iterator

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort
from bpfix.inference.sampling.annealing import (
    Profile,
    distances_along,
    drawn_from,
)
from bpfix.inference.sampling.chains import Ensemble, advance, chains_at, measured_plan, plan_for
from bpfix.inference.sampling.estimates import edge_products, pooled_over
from bpfix.inference.sampling.integration import Loop, cool_and_heat, hysteresis_above, log_z_up_to
from bpfix.inference.sampling.ladder import ONE_RUNG, Estimate, ladder_for, log_z_across, tuned
from bpfix.inference.sampling.measuring import Sums, added
from bpfix.inference.sampling.moves import Moves, sweep_work
from bpfix.inference.sampling.moves.clusters import Clusters
from bpfix.inference.sampling.moves.linkage import candidate_clusters, chosen_clusters
from bpfix.inference.sampling.moves.path import path_from, reference_log_z
from bpfix.inference.sampling.runs import MOST_PACKS, Problem, Run

_ANNEALING, _TRIAL = 0.12, 0.01  # shares of the work: for log Z, and for each of the short runs that tune
_MILD_FIELD = 0.5  # so much of a field stays; the rest may only offset couplings, and so melts with them
_N_LADDER_TRIALS = 4
_SEEDED = 4  # chains of a pack that start in a mode from the search
_KEPT, _KEPT_NODES = 32, 500_000  # copies of the states: at most, and times the number of nodes
_ROUNDS = (0.25, 0.4, 1.0)  # of measuring, each with this share of the work that is then left
_SWEEPS_PER_PACK = 500_000  # more packs use more cores, but each chain is shorter, and must forget its start
_CLUSTERS_FROM = 2000  # sweeps of a pack; shorter trials cannot tell good clusters from bad
_NEARLY_FROZEN = 1e-3  # added to a variance, so that frozen spins do not look correlated
_COUPLING_POWER = 0.1  # so small that it only settles near ties


def temper(
    problem: Problem, starts: Array, work: float, rng: np.random.Generator, effort: Effort
) -> Iterator[Run]:
    """Fresh chains are annealed, their ladder is tuned, and they are measured in a few rounds.

    A few chains begin at the (start, node) means instead.
    """
    end, moves = effort.spent + work, problem.moves
    path = path_from(problem.network, problem.network.fields.clip(-_MILD_FIELD, _MILD_FIELD))
    all_sweeps = work / sweep_work(problem.network, moves)
    n_packs = int(
        np.clip(2 ** int(all_sweeps / _SWEEPS_PER_PACK).bit_length() / 2, problem.fewest_packs, MOST_PACKS)
    )
    n_sweeps = all_sweeps / n_packs

    def annealed(moves: Moves, share: float, earlier: Profile | None) -> tuple[Loop, Ensemble]:
        own_sweeps = int(share * work / n_packs / sweep_work(problem.network, moves))
        loop = cool_and_heat(path, moves, n_packs, own_sweeps, earlier, rng, effort)
        packs = list(map(chains_at, _seeded(loop.spins, starts, rng)))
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


def _seeded(packs: list[Array], starts: Array, rng: np.random.Generator) -> list[Array]:
    """Annealed chains can all end in the same wrong mode. If some start elsewhere, R-hat shows that.

    The first pack stays as it is, and so owes nothing to the search for modes.
    """
    is_seeded = np.arange(N_LANES) < _SEEDED
    seeded = [packs[0]]
    for index, spins in enumerate(packs[1:]):
        means = starts[(_SEEDED * index + np.arange(N_LANES)) % len(starts)]
        seeded.append(np.where(is_seeded, drawn_from(means.T, rng), spins))
    return seeded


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
    return chosen_clusters(network, candidates, flip_rates[: len(candidates.period)])


def _steps_of(sums: list[Sums]) -> Floats:
    return np.concatenate([pack.steps for pack in sums], axis=-1)


def _log_z(loop: Loop, ensemble: Ensemble, sums: list[Sums]) -> Estimate:
    """log Z by annealing up to the ladder and by the ladder from there, or by annealing alone."""
    hottest = ensemble.ladder.betas[0]
    hot, cold = log_z_up_to(loop, hottest), log_z_across(ensemble.ladder, _steps_of(sums))
    round_trips = float(np.mean([pack.arrivals[0] for pack in sums])) / N_LANES
    hysteresis = hysteresis_above(loop, hottest, round_trips)
    both = Estimate(hot.value + cold.value, math.hypot(hot.error, cold.error, hysteresis))
    value, error = min(log_z_up_to(loop, 1.0), both, key=lambda estimate: estimate.error)
    return Estimate(value + float(reference_log_z(ensemble.path.reference_fields)), error)


def _unseen(ensemble: Ensemble, sums: list[Sums]) -> float:
    """A mode that none of n arrivals from the hot end found may still have a probability of 1/n."""
    if len(ensemble.ladder.betas) == 1:
        return 0.0
    return 1 / float(sum(pack.arrivals[0] + N_LANES for pack in sums))
