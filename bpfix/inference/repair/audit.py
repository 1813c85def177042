"""A second opinion on repair's answer. Its own samples all come from its cores, and can all miss a mode."""

import numpy as np

from bpfix.inference.effort import Effort
from bpfix.inference.result import Result
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.inference.verdict import held_to
from bpfix.model import IsingModel

_EFFORT = 0.02  # at most; about a tenth of what repair takes on a model of some size
_ACCURACY = 0.01  # a missed mode is off by far more
# Beyond three times the chains' own errors, the two answers may differ by this much and still agree.
_MARGINALS_SLACK, _LOG_Z_SLACK = 0.02, 0.1


def audited(model: IsingModel, result: Result, seed: int) -> Result:
    """The result with errors from its distance to a short run of tempering; converged if they agree."""
    sampling = continued(start_sampling(model, seed), Effort.for_nodes(model.n_nodes, _EFFORT), _ACCURACY)
    opinion = best_attempt(sampling).result
    distances = np.abs(result.marginals - opinion.marginals)
    log_z_distance = abs(result.log_z - opinion.log_z)
    standard_errors = np.hypot(distances, opinion.standard_errors)
    marginals_agree = 2 * distances.mean() <= _MARGINALS_SLACK + 3 * opinion.error
    log_z_agrees = log_z_distance <= _LOG_Z_SLACK + 3 * opinion.log_z_error
    result = result.updated(
        converged=bool(result.converged and opinion.converged and marginals_agree and log_z_agrees),
        error=2 * float(standard_errors.mean()),
        standard_errors=standard_errors,
        log_z_error=float(np.hypot(log_z_distance, opinion.log_z_error)),
    )
    return held_to(result, sampling.mean_field_bound)
