"""Holding approximate answers against each other, and against what is known of log Z.

A method that misses a mode cannot tell, but its log Z is then too low. So the highest lower bound on log Z,
wherever it comes from, refutes every answer that lies below it.
"""

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.result import Result

SIGMAS = 3  # differences of up to this many estimated errors may be chance
_ROUNDING = 1e-12


def is_refuted(result: Result, floor: float) -> bool:
    return bool(result.log_z + SIGMAS * result.log_z_error < floor - _ROUNDING * abs(floor))


def held_to(result: Result, floor: float) -> Result:
    """The result with a log Z no lower than a bound. If that refutes it, any marginal may be wrong."""
    if is_refuted(result, floor):
        result = missing(result, -np.expm1(result.log_z - floor))
        result = result.updated(log_z_error=float(np.hypot(result.log_z_error, floor - result.log_z)))
    return result.updated(log_z=float(max(result.log_z, floor)))


def missing(result: Result, probability: float) -> Result:
    """An answer that is known to leave out states with this much of the probability."""
    errors = np.maximum(result.standard_errors, probability / 2)
    return _with_errors(result, errors, probability).updated(converged=False)


def agree(first: Result, second: Result) -> bool:
    distance = 2 * np.abs(first.marginals - second.marginals).mean()
    return bool(distance <= SIGMAS * (first.error + second.error))


def widened_to(result: Result, other: Result) -> Result:
    """The result with errors that cover its distance to another answer."""
    errors = np.hypot(result.standard_errors, result.marginals - other.marginals)
    return _with_errors(result, errors, result.log_z - other.log_z)


def _with_errors(result: Result, standard_errors: Floats, log_z_gap: float) -> Result:
    return result.updated(
        error=2 * float(standard_errors.mean()),
        standard_errors=standard_errors,
        log_z_error=float(np.hypot(result.log_z_error, log_z_gap)),
    )
