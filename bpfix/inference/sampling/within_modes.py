"""Weighing the modes by annealed importance sampling, and sampling within each.

A chain starts from independent spins that have the means of one mode, and is annealed to the model. Its means
hardly change on the way, so it crosses no transition. It ends with an importance weight, which is scaled by
its own mode's share in the state that it reached. So each state counts once, however much the modes overlap.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort
from bpfix.inference.modes import Modes
from bpfix.inference.network import Network, rounded_off
from bpfix.inference.sampling.annealing import Profile, anneal, drawn_from, schedule_for
from bpfix.inference.sampling.basins import log_densities, reference_fields
from bpfix.inference.sampling.chains import Ensemble, advance, chains_at, measured_plan
from bpfix.inference.sampling.ladder import ONE_RUNG, Estimate
from bpfix.inference.sampling.moves import Moves, sweep_work
from bpfix.inference.sampling.moves.path import path_from, reference_log_z
from bpfix.inference.sampling.moves.spins import HEAT_BATH
from bpfix.inference.sampling.runs import MOST_PACKS, Problem, Run, Weighing
from bpfix.inference.verdict import SIGMAS

MOST_MODES = 64
_PILOT, _MATCHING, _ANNEALING = 0.12, 0.04, 0.64  # shares of the work; measuring gets the rest
_FEWEST_SWEEPS = 32  # of the pilot's annealing
_AMPLE_SWEEPS = 1000  # where there is more work, it goes into more packs
_HEAVY_TAILS = 1.5  # the spread of importance weights is mostly underestimated
_UNFOUND = 0.25  # what all of n starts missed is taken to have this probability over n; most modes are light
_NEGLIGIBLE = 1e-5  # a mode that promises no more than this share of the best one gets no chains


class _Arrival(NamedTuple):
    """One pack at the end of its annealing."""

    spins: Array
    log_weights: Floats  # (lane,) each one's exponential estimates the Z of all that the chain can reach
    log_shares: Floats  # (lane,) of its own mode, in the state that it has reached
    profile: Profile


def weigh_modes(
    problem: Problem, moves: Moves, modes: Modes, work: float, rng: np.random.Generator, effort: Effort
) -> Run:
    """A pilot with one pack for each mode shows which modes matter, and where annealing has to go slowly."""
    from scipy.special import logsumexp, softmax

    network, end = problem.network, effort.spent + work
    n_sweeps = work / sweep_work(network, moves)
    n_tried = int(np.clip(_PILOT * n_sweeps / _FEWEST_SWEEPS, 1, len(modes.bounds)))
    references, tried = reference_fields(modes.means[:n_tried]), np.arange(n_tried)
    pilot = _anneal_from(network, moves, references, tried, [None] * n_tried, _PILOT * n_sweeps, rng, effort)

    promise, staying = _promise(pilot)
    kept = np.flatnonzero(promise > _NEGLIGIBLE)
    references = _matched(network, moves, [pilot[mode] for mode in kept], _MATCHING * work, rng, effort)
    n_packs = np.clip(_ANNEALING * n_sweeps / _AMPLE_SWEEPS, problem.fewest_packs, MOST_PACKS)
    packs_of_mode = np.ceil(n_packs * np.sqrt(promise[kept]) / np.sqrt(promise[kept]).sum()).astype(int)
    mode_of = np.arange(len(kept)).repeat(packs_of_mode)
    profiles = [pilot[mode].profile for mode in kept]
    arrivals = _anneal_from(network, moves, references, mode_of, profiles, _ANNEALING * n_sweeps, rng, effort)

    log_weights = np.array([arrival.log_weights + arrival.log_shares for arrival in arrivals])
    lost = [rounded_off(problem.model, network, problem.numbering, np.tanh(fields)) for fields in references]
    log_weights += (lost - np.log(N_LANES * packs_of_mode))[mode_of, None]
    weights = softmax(log_weights)
    shares = np.bincount(mode_of, weights.sum(axis=1)).astype(float)
    unseen = _unseen(modes, n_tried, kept, shares * staying[kept])
    variances = np.bincount(mode_of, N_LANES * weights.var(axis=1, ddof=1))  # each pack is a stratum
    log_z = Estimate(float(logsumexp(log_weights)), _HEAVY_TAILS * float(np.sqrt(variances.sum())))
    least_shares = np.zeros(n_tried)
    least_shares[kept] = np.maximum(shares - SIGMAS * np.sqrt(variances), 0) * staying[kept]

    packs = [chains_at(arrival.spins, own) for arrival, own in zip(arrivals, weights, strict=True)]
    ensemble = Ensemble(path_from(network), moves, ONE_RUNG, packs)
    ensemble, sums = advance(ensemble, measured_plan(ensemble, end - effort.spent), rng, effort)
    return Run(ensemble, sums, log_z, unseen, _weighing(modes, least_shares, kept, references))


def _matched(
    network: Network,
    moves: Moves,
    pilot: list[_Arrival],
    work: float,
    rng: np.random.Generator,
    effort: Effort,
) -> Array:
    """References with the means of the chains that stayed in each mode. Mean field is too sure of itself."""
    from scipy.special import softmax

    ensemble = Ensemble(path_from(network), moves, ONE_RUNG, [chains_at(arrival.spins) for arrival in pilot])
    _, sums = advance(ensemble, measured_plan(ensemble, work), rng, effort)
    means = [
        np.average((pack.spins + pack.surprises) / pack.counts, axis=1, weights=softmax(arrival.log_shares))
        for pack, arrival in zip(sums, pilot, strict=True)
    ]
    return reference_fields(np.array(means))


def _weighing(modes: Modes, least_shares: Floats, kept: Ints, matched: Array) -> Weighing:
    """A mode for which the work did not suffice is taken to be as far above its bound as the others are."""
    from scipy.special import logsumexp

    n_tried = len(least_shares)
    untried = least_shares.sum() * np.exp(modes.bounds[n_tried:] - logsumexp(modes.bounds[:n_tried]))
    references = reference_fields(modes.means)
    references[kept] = matched  # the shares belong to these, which may have moved
    return Weighing(references, np.append(least_shares, untried))


def _unseen(modes: Modes, n_tried: int, kept: Ints, shares: Floats) -> float:
    """The probability of the modes that were not weighed.

    Where one search found what the other missed, both may have missed as much. And if the list was cut
    short, each node may stand for one more mode that is like the last ones on it.
    """
    unseen = _UNFOUND / modes.n_starts + shares[~modes.found_by[kept].all(axis=1)].sum() / 2
    if n_tried < len(modes.bounds) or n_tried == MOST_MODES:
        n_nodes = modes.means.shape[1]
        unseen += shares[kept >= n_tried // 2].sum() * max(n_nodes / n_tried, 1)
    return min(float(unseen), 1.0)


def _anneal_from(
    network: Network,
    moves: Moves,
    references: Array,
    mode_of: Ints,
    profiles: list[Profile] | list[None],
    n_sweeps: float,
    rng: np.random.Generator,
    effort: Effort,
) -> list[_Arrival]:
    """A pack for each entry of `mode_of`. They share the `n_sweeps`."""
    from scipy.special import log_softmax

    schedules = [schedule_for(network, int(n_sweeps / len(mode_of)), profile) for profile in profiles]
    moves = moves._replace(flip_rule=HEAT_BATH)

    def job(mode: int, own: np.random.Generator, meter: Floats) -> _Arrival:
        fields, seed = references[mode], int(own.integers(2**62))
        path = path_from(network, fields)
        start = drawn_from(np.tanh(fields, dtype=float), own)
        spins, profile = anneal(path, moves, schedules[mode], start, seed, meter)
        log_shares = log_softmax(log_densities(references, spins.T), axis=1)[:, mode]
        return _Arrival(spins, reference_log_z(fields) + profile.log_weights, log_shares, profile)

    return effort.run([partial(job, *given) for given in zip(mode_of, rng.spawn(len(mode_of)), strict=True)])


def _promise(pilot: list[_Arrival]) -> tuple[Floats, Floats]:
    """Each mode's Z over the best one's, on the high side; and the share of its weights that stays in it."""
    from scipy.special import logsumexp

    log_weights = np.array([arrival.log_weights for arrival in pilot])
    at_home = logsumexp(log_weights + [arrival.log_shares for arrival in pilot], axis=1)
    doubt = log_weights.max(axis=1) - np.median(log_weights, axis=1)  # noisy weights are mostly too low
    return np.exp(np.minimum(at_home + doubt - at_home.max(), 0)), np.exp(
        at_home - logsumexp(log_weights, axis=1)
    )
