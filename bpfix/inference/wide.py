"""One component that is too wide for exact inference: trials of compression and sampling, and the better."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bpfix.compiled.first_use import compiling_meanwhile
from bpfix.errors import TooLargeError
from bpfix.inference.bp import belief_propagation
from bpfix.inference.compressed.refinement import Refinement
from bpfix.inference.effort import HUGE_NODES, Effort
from bpfix.inference.exact.planning import plan_for, width_limit
from bpfix.inference.repair import repair_connected
from bpfix.inference.repair.budget import budget_for
from bpfix.inference.repair.relaxation import entries_if_exact
from bpfix.inference.result import Result
from bpfix.inference.sampling import rehearse
from bpfix.inference.sampling.attempts import Sampling, best_attempt, is_accurate
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.inference.verdict import agree, held_to, widened_to
from bpfix.model import IsingModel

_LONGEST_SPAN = 4  # on a route with longer edges, no affordable bond is large enough
_FLAT_SPAN = 0.6  # that of flat lattices, where the error may stall at first but then falls fast
_FINER = 1 / 30  # of the accuracy: compression gains digits cheaply, so it is asked for more of them
_CHEAP, _SAMPLING_TRIAL, _PROMISING = 0.02, 0.1, 0.7  # shares of the effort
_CHECK = 2  # times the work of the first stage of sampling: for that and its search, but for no second one
_BP_SWEEPS = 60  # BP that needs more is near a phase transition, and no good as a guess
_BP_DEGREE = 100  # with more neighbours on average, BP is slower than the chains that it would help

_WIDEST_IN_LANES = 20  # repair keeps a junction tree in every lane
_PRINTED = 1e-6  # the last digit of a probability, which rounding moves by a quarter on average


def solve_wide(
    model: IsingModel,
    effort: Effort,
    most_entries: float,
    accuracy: float,
    max_width: int | None,
    max_clamped: int,
    seed: int,
) -> Result:
    """Exactly after all, if clamping a few nodes makes it narrow within `most_entries`; or else by trials."""
    width = min(width_limit(max_width), _WIDEST_IN_LANES)
    is_near = (
        max_clamped
        and model.n_nodes < HUGE_NODES
        and plan_for(model, max_width).peak.width <= width + max_clamped
    )
    if is_near and entries_if_exact(model, width, max_clamped) <= most_entries:
        with suppress(TooLargeError):
            return repair_connected(model, budget_for(model, width, max_clamped), seed)
    return _to_six_digits(approximate(model, effort, accuracy, seed).result)


class Approximation(NamedTuple):
    """The answer, and what was tried for it. Those can be asked for more than marginals."""

    result: Result
    refinement: Refinement | None
    sampling: Sampling | None


def approximate(model: IsingModel, effort: Effort, accuracy: float, seed: int) -> Approximation:
    """Try compression and sampling, and give the rest of the effort to the more promising."""

    def sampled(earlier: Sampling | None, own: Effort) -> tuple[Sampling, Result]:
        sampling = continued(earlier or start_sampling(model, seed, guess), own, accuracy)
        return sampling, best_attempt(sampling).result

    sampling = None
    with compiling_meanwhile(rehearse):
        guess = _bp_guess(model)
        if guess and model.n_nodes > HUGE_NODES:  # even small bonds take longer than a short check of BP
            sampling = start_sampling(model, seed, guess)
            sampling, check = sampled(sampling, Effort(min(_CHECK * sampling.next_work, effort.left), effort))
            if is_accurate(check, accuracy):
                return Approximation(check, None, sampling)
        refinement = Refinement(model)
        if refinement.span <= _LONGEST_SPAN:
            _compress_while_promising(refinement, effort, accuracy)
    if refinement.result is None:
        sampling, result = sampled(sampling, effort)
        return Approximation(result, None, sampling)
    if refinement.is_accurate(accuracy):
        return Approximation(refinement.result, refinement, sampling)

    sampling, trial = sampled(sampling, effort.share(_SAMPLING_TRIAL))
    if is_accurate(trial, accuracy):
        return Approximation(trial, None, sampling)
    # How a standard error shrinks with the rest of the work.
    shrinkage = np.sqrt(_SAMPLING_TRIAL / (1 - _SAMPLING_TRIAL))
    if refinement.error_within(effort.left) < shrinkage * trial.error:
        while not refinement.is_accurate(accuracy) and refinement.refine(effort, effort.left):
            pass
    if not refinement.is_accurate(accuracy) and effort.left > _SAMPLING_TRIAL * effort.total:
        sampling, trial = sampled(sampling, effort)
    return Approximation(_better_of(trial, held_to(refinement.result, sampling.floor)), refinement, sampling)


def _bp_guess(model: IsingModel) -> Result | None:
    if 2 * model.n_edges > _BP_DEGREE * model.n_nodes:
        return None
    result = belief_propagation(model, max_iter=_BP_SWEEPS, schedule="parallel")
    return result if result.converged else None


def _compress_while_promising(refinement: Refinement, effort: Effort, accuracy: float) -> None:
    while not refinement.is_accurate(_FINER * accuracy):
        is_promising = (
            refinement.span <= _FLAT_SPAN or refinement.error_within(_PROMISING * effort.left) <= accuracy
        )
        is_untried = len(refinement.levels) < 2
        limit = (_PROMISING if is_promising else _SAMPLING_TRIAL if is_untried else _CHEAP) * effort.left
        if not refinement.refine(effort, limit):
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
