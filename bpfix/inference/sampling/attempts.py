"""What the two ways of sampling have found so far, and which of them to believe."""

from typing import NamedTuple

import numpy as np

from bpfix.inference.effort import STANDARD_NODES
from bpfix.inference.modes import Modes
from bpfix.inference.result import Result
from bpfix.inference.sampling.basins import unvisited_share
from bpfix.inference.sampling.runs import Problem, Run
from bpfix.inference.verdict import SIGMAS, agree, held_to, is_refuted, missing, widened_to

_LOG_Z_PER_ACCURACY = 30  # at the default accuracy, log Z is wanted to 0.03


class Attempt(NamedTuple):
    run: Run
    result: Result


class Sampling(NamedTuple):
    """All that the stages so far have found."""

    problem: Problem
    guess: Result | None  # an answer without noise, such as BP's
    seed: int
    next_work: float
    modes: Modes
    n_stages: int = 0
    across: Attempt | None = None
    within: Attempt | None = None

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for attempt in (self.within, self.across) if attempt]

    @property
    def mean_field_bound(self) -> float:
        return float(self.modes.bounds[0]) + self.problem.model.constant

    @property
    def floor(self) -> float:
        """The highest lower bound on log Z. Importance weights give one even before they have converged."""
        sound = [(run, result) for run, result in self.attempts if run.weighing or result.converged]
        sampled = [result.log_z - SIGMAS * run.log_z.error for run, result in sound]
        return max([self.mean_field_bound, *sampled])


def standing_attempts(sampling: Sampling) -> list[Attempt]:
    """The attempts that no bound on log Z refutes; or all, if each is refuted."""
    attempts = [a for a in sampling.attempts if not (a.run.weighing and sampling.problem.is_plain)]
    return [a for a in attempts if not is_refuted(a.result, sampling.floor)] or attempts


def trusted_attempts(sampling: Sampling) -> list[Attempt]:
    return [attempt for attempt in standing_attempts(sampling) if attempt.result.converged]


def best_attempt(sampling: Sampling) -> Attempt:
    """The better way's run, and its answer as far as the other way and the bounds bear that out."""
    trusted = trusted_attempts(sampling)
    if len(trusted) == 2 and not agree(trusted[0].result, trusted[1].result):
        # One has missed a mode, and so has the lower log Z. Tempering has been to all that were weighed, so
        # it needs no wider errors if it is the higher.
        within, across = trusted
        run, result = max(trusted, key=lambda attempt: attempt.result.log_z - attempt.result.log_z_error)
        result = widened_to(result, across.result) if run is within.run else result
    elif trusted:
        run, result = min(trusted, key=lambda attempt: accuracy_of(attempt.result))
    else:
        run, result = max(standing_attempts(sampling), key=_reach)
    return Attempt(run, held_to(result, sampling.floor))


def _reach(attempt: Attempt) -> float:
    """The answer with the higher log Z has seen more. Tempering gets the benefit of the doubt."""
    result = attempt.result
    return float(result.log_z + (-1 if attempt.run.weighing else 1) * result.log_z_error)


def is_accurate(result: Result, accuracy: float) -> bool:
    return bool(result.converged and accuracy_of(result) <= accuracy)


def accuracy_of(result: Result) -> float:
    """The error that is held to `accuracy`. That of log Z counts too, unless the model is large."""
    counts_log_z = len(result.marginals) <= STANDARD_NODES
    return max(result.error, counts_log_z * result.log_z_error / _LOG_Z_PER_ACCURACY)


def cross_checked(sampling: Sampling) -> Sampling:
    """Tempering has not converged if it never came to a mode that is known to be likely."""
    across, within = sampling.across, sampling.within
    if not (across and within and within.run.weighing):
        return sampling
    references, shares = within.run.weighing
    known_share = np.exp(min(within.result.log_z - across.result.log_z, 0))
    states = np.concatenate([pack.kept_states[pack.kept_states[:, :, 0] != 0] for pack in across.run.sums])
    missed = unvisited_share(references, known_share * shares, states)
    if not missed:
        return sampling
    return sampling._replace(across=Attempt(across.run, missing(across.result, min(missed, 1))))
