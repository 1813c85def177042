"""Sampling in longer and longer stages, until the answer is good or the effort is spent.

A short stage tries both ways: tempering *across* the modes, and weighted chains *within* those that a search
finds. Each checks the other. An easy model is done after such a stage, and on a hard one the better way gets
all the remaining effort.
"""

import numpy as np

from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import HUGE_NODES, STANDARD_NODES, Effort
from bpfix.inference.modes import first_modes, job_work, search, search_from
from bpfix.inference.network import build_network
from bpfix.inference.result import Result
from bpfix.inference.sampling.across_modes import temper
from bpfix.inference.sampling.answer import answer_from
from bpfix.inference.sampling.attempts import (
    Attempt,
    Sampling,
    accuracy_of,
    best_attempt,
    cross_checked,
    is_accurate,
    standing_attempts,
    trusted_attempts,
)
from bpfix.inference.sampling.basins import distinct_modes, sorting_work
from bpfix.inference.sampling.moves import SINGLE_SPINS, Moves, sweep_work
from bpfix.inference.sampling.moves.clusters import NO_CLUSTERS
from bpfix.inference.sampling.moves.linkage import reversal_only
from bpfix.inference.sampling.moves.path import path_from
from bpfix.inference.sampling.moves.spins import BOLD
from bpfix.inference.sampling.moves.trees import find_trees
from bpfix.inference.sampling.runs import Problem
from bpfix.inference.sampling.stuck import jumps_for
from bpfix.inference.sampling.within_modes import MOST_MODES, weigh_modes
from bpfix.model import IsingModel

_GROWTH, _MARGIN = 5, 1.7  # of the work from one stage to the next: at most, and beyond what should do
_LAST_GROWTH = 4  # a stage that leaves no room for one this much longer takes all that is left
_TRIALS, _FIRST_TRIAL = 0.05, 0.4  # the most of the remaining effort that each way may have in a trial
_LEAST_WORK, _FEWEST_SWEEPS = 1e7, 200  # of a stage, and of each pack in it; tuning takes about as long
_SEARCH, _JUMP_TRIAL = 0.2, 0.01  # of a stage's work
_FIRST_JOBS, _MOST_JOBS = 24, 128  # of the search: in the first stage, if affordable, and in any stage


def start_sampling(
    model: IsingModel, seed: int, guess: Result | None = None, is_plain: bool = False
) -> Sampling:
    """A plain sampler has one rung, and moves one spin at a time by the heat bath."""
    network, numbering = build_network(model)
    rng = np.random.default_rng(seed)
    moves = SINGLE_SPINS if is_plain else Moves(BOLD, find_trees(network, rng), reversal_only(network))
    problem = Problem(model, network, numbering, moves, is_plain)
    least = _FEWEST_SWEEPS * problem.fewest_packs * sweep_work(network, moves)
    modes = first_modes(model, network, numbering.position, rng)
    return Sampling(problem, guess, seed, max(_LEAST_WORK, least), modes)


def continued(sampling: Sampling, effort: Effort, accuracy: float) -> Sampling:
    """Sample for at least one more stage, and on until the accuracy is reached or the effort spent."""
    while True:
        sampling = sampling._replace(n_stages=sampling.n_stages + 1)
        rng, work = np.random.default_rng([sampling.seed, sampling.n_stages]), sampling.next_work
        if not sampling.across or work <= _TRIALS * effort.left:
            work = min(work, _FIRST_TRIAL * effort.left)
            sampling = _after_search(sampling, work, rng, effort)
            sampling = _after_tempering(sampling, work, accuracy, rng, effort)
            if sampling.problem.model.n_nodes <= HUGE_NODES or not best_attempt(sampling).result.converged:
                sampling = _after_weighing(sampling, work, rng, effort)
            is_last = effort.left <= work
        else:
            is_last = effort.left < _LAST_GROWTH * work
            work = effort.left if is_last else work
            within_reach = accuracy * np.sqrt(_GROWTH * effort.left / sampling.next_work)
            weighs = _weighing_is_better(sampling, within_reach)
            if not weighs or (not is_last and _is_undecided(sampling)):
                sampling = _after_tempering(sampling, work, accuracy, rng, effort)
            if weighs:
                sampling = _after_search(sampling, work, rng, effort)
                sampling = _after_weighing(sampling, min(work, effort.left), rng, effort)
        sampling = sampling._replace(next_work=_growth(best_attempt(sampling).result, accuracy) * work)
        if is_last or is_accurate(best_attempt(sampling).result, accuracy):
            return sampling


def _weighing_is_better(sampling: Sampling, within_reach: float) -> bool:
    """Whether it should have the next stage. From an error `within_reach`, the effort leads to the accuracy.

    A short trial of tempering has a poor log Z, but that mends quickly. So its marginals may still win.
    """
    run, result = best_attempt(sampling)
    rivals = [other.error for _, other in trusted_attempts(sampling)]
    return bool(run.weighing) and result.error <= max(within_reach, min(rivals, default=np.inf))


def _is_undecided(sampling: Sampling) -> bool:
    """Neither way has converged, and neither is refuted, so tempering may yet catch up."""
    return len(standing_attempts(sampling)) == 2 and not trusted_attempts(sampling)


def _growth(result: Result, accuracy: float) -> float:
    """The factor on the next stage's work. Errors fall as 1/√work, so a nearly good answer needs less."""
    needed = _MARGIN * (accuracy_of(result) / accuracy) ** 2 if result.converged and accuracy else np.inf
    return min(needed, _GROWTH)


def _after_search(sampling: Sampling, work: float, rng: np.random.Generator, effort: Effort) -> Sampling:
    network, modes = sampling.problem.network, sampling.modes
    each = job_work(network) + sorting_work(network, 2 * N_LANES)
    n_jobs = min(int(_SEARCH * work / each), _MOST_JOBS)
    if sampling.across:
        modes = search_from(network, modes, sampling.across.run.ensemble.packs[0].spins.T, rng, effort)
    elif len(network.fields) <= STANDARD_NODES:  # an easy model has no second stage
        n_jobs = max(n_jobs, min(int(_TRIALS * effort.left / each), _FIRST_JOBS))
    return sampling._replace(modes=search(network, modes, n_jobs, rng, effort))


def _after_tempering(
    sampling: Sampling, work: float, accuracy: float, rng: np.random.Generator, effort: Effort
) -> Sampling:
    problem, modes, end = sampling.problem, sampling.modes, effort.spent + work
    if sampling.across and not problem.is_plain:
        jumps = jumps_for(problem, sampling.across.run, _JUMP_TRIAL * work, rng, effort)
        problem = problem._replace(moves=problem.moves._replace(jumps=jumps))
    starts = np.vstack([modes.means[0], modes.variants])
    for run in temper(problem, starts, max(end - effort.spent, 0), rng, effort):
        across = Attempt(run, answer_from(problem, run, sampling.guess))
        sampling = cross_checked(sampling._replace(across=across))
        if is_accurate(best_attempt(sampling).result, accuracy):
            break
    return sampling


def _after_weighing(sampling: Sampling, work: float, rng: np.random.Generator, effort: Effort) -> Sampling:
    problem, end = sampling.problem, effort.spent + work
    moves = problem.moves._replace(clusters=NO_CLUSTERS)  # a chain is to stay in its mode
    modes = distinct_modes(path_from(problem.network), moves, sampling.modes, MOST_MODES, rng, effort)
    run = weigh_modes(problem, moves, modes, max(end - effort.spent, 0), rng, effort)
    within = Attempt(run, answer_from(problem, run, sampling.guess))
    return cross_checked(sampling._replace(modes=modes, within=within))
