"""The marginals of one component that is too wide for a junction tree.

1. If clamping a few nodes makes it narrow, it is solved exactly after all.
2. On a huge model, BP is often nearly right, and a short run of the sampler shows that.
3. If the graph is nearly flat, compressed elimination goes on for as long as it is promising.
4. The sampler gets a trial, and the more promising of the two gets the rest of the effort.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bpfix.errors import TooLargeError
from bpfix.inference.bp import belief_propagation
from bpfix.inference.compressed.refinement import Refinement
from bpfix.inference.default.pieces import Piece, affordable_entries
from bpfix.inference.effort import HUGE_NODES, Effort
from bpfix.inference.exact.junction_tree.planning import WORK_PER_ENTRY, plan_for, width_limit
from bpfix.inference.repair import repair_connected
from bpfix.inference.repair.budget import budget_for
from bpfix.inference.repair.relaxation import entries_if_exact
from bpfix.inference.result import Result
from bpfix.inference.sampling.attempts import Sampling, best_attempt, is_accurate
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.inference.verdict import agree, held_to, widened_to
from bpfix.model import IsingModel

_WIDEST_IN_LANES = 20  # clamping keeps a junction tree in every lane
_BP_SWEEPS = 60  # BP that needs more is near a phase transition, and no good as a guess
_BP_DEGREE = 100  # with more neighbours on average, BP is slower than the chains that it would help
_CHECK = 2  # times the work of the first stage of sampling: for that and its search, but for no second one
_LONGEST_SPAN = 4  # on a route with longer edges, no affordable bond is large enough
_FLAT_SPAN = 0.6  # that of flat lattices, where the error may stall at first but then falls fast
_FINER = 1 / 30  # of the accuracy: compression gains digits cheaply, so it is asked for more of them
_CHEAP, _TRIAL, _PROMISING = 0.02, 0.1, 0.7  # shares of the effort
_PRINTED = 1e-6  # the last digit of a probability, which rounding moves by a quarter on average


class Approximation(NamedTuple):
    """The answer, and what was tried for it. Those can be asked for more than marginals."""

    result: Result
    refinement: Refinement | None = None
    sampling: Sampling | None = None


def approximate(piece: Piece[IsingModel], accuracy: float, max_clamped: int) -> Approximation:
    if exactly := _by_clamping(piece, max_clamped):
        return Approximation(exactly)
    found = _by_trials(piece.model, piece.effort, accuracy, piece.seed)
    return found._replace(result=_to_six_digits(found.result))


def _by_clamping(piece: Piece[IsingModel], max_clamped: int) -> Result | None:
    model, width = piece.model, min(width_limit(piece.max_width), _WIDEST_IN_LANES)
    if not max_clamped or model.n_nodes >= HUGE_NODES:
        return None
    if plan_for(model, piece.max_width).peak.width > width + max_clamped:
        return None
    entries = entries_if_exact(model, width, max_clamped)
    if entries > affordable_entries(piece.effort):
        return None
    with suppress(TooLargeError):
        result = repair_connected(model, budget_for(model, width, max_clamped), piece.seed)
        piece.effort.spend(WORK_PER_ENTRY * entries)
        return result
    return None


def _by_trials(model: IsingModel, effort: Effort, accuracy: float, seed: int) -> Approximation:
    guess, sampling = _bp_guess(model), None
    if guess and model.n_nodes > HUGE_NODES:  # even small bonds take longer than a short check of BP
        sampling = start_sampling(model, seed, guess)
        sampling = continued(
            sampling, Effort(min(_CHECK * sampling.next_work, effort.left), effort), accuracy
        )
        if is_accurate(best_attempt(sampling).result, accuracy):
            return _sampled(sampling)

    refinement = Refinement(model)
    _compress_while_promising(refinement, effort, accuracy)
    if refinement.result and refinement.is_accurate(accuracy):
        return Approximation(refinement.result, refinement, sampling)

    sampling = sampling or start_sampling(model, seed, guess)
    if refinement.result is None:
        return _sampled(continued(sampling, effort, accuracy))
    sampling = continued(sampling, effort.share(_TRIAL), accuracy)
    trial = best_attempt(sampling).result
    if is_accurate(trial, accuracy):
        return _sampled(sampling)

    error_of_sampling_on = trial.error * np.sqrt(_TRIAL / (1 - _TRIAL))
    if refinement.error_within(effort.left) < error_of_sampling_on:
        refinement.refine_to(accuracy, effort)
    if not refinement.is_accurate(accuracy) and effort.left > _TRIAL * effort.total:
        sampling = continued(sampling, effort, accuracy)
    compressed = held_to(refinement.result, sampling.floor)
    return Approximation(_better_of(best_attempt(sampling).result, compressed), refinement, sampling)


def _sampled(sampling: Sampling) -> Approximation:
    return Approximation(best_attempt(sampling).result, sampling=sampling)


def _bp_guess(model: IsingModel) -> Result | None:
    if 2 * model.n_edges > _BP_DEGREE * model.n_nodes:
        return None
    result = belief_propagation(model, max_iter=_BP_SWEEPS, schedule="parallel")
    return result if result.converged else None


def _compress_while_promising(refinement: Refinement, effort: Effort, accuracy: float) -> None:
    while refinement.span <= _LONGEST_SPAN and not refinement.is_accurate(_FINER * accuracy):
        is_flat = refinement.span <= _FLAT_SPAN
        if is_flat or refinement.error_within(_PROMISING * effort.left) <= accuracy:
            share = _PROMISING
        else:
            share = _TRIAL if len(refinement.levels) < 2 else _CHEAP
        if not refinement.refine(effort, share * effort.left):
            return


def _better_of(sampled: Result, compressed: Result) -> Result:
    """The one that converged, or else has the smaller error. Two equals that disagree refute each other."""
    best, other = sorted([sampled, compressed], key=lambda result: (not result.converged, result.error))
    if agree(best, other) or (best.converged and not other.converged):
        return best
    return widened_to(best, other).updated(converged=False)


def _to_six_digits(result: Result) -> Result:
    """Answers are printed to six digits, so an approximate one claims no more."""
    errors = np.maximum(result.standard_errors, _PRINTED / 4)
    return result.updated(standard_errors=errors, error=max(result.error, 2 * float(errors.mean())))
