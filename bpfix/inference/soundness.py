"""No answer holds NaN. One whose arithmetic broke down is refused, whatever it says of itself."""

import math

import numpy as np

from bpfix.inference.result import Result, breakdown

_FINITE = ("marginals", "log_z", "edge_marginals")
_NUMBERS = (*_FINITE, "error", "standard_errors", "log_z_error")  # errors and diagnostics may be infinite
_FLOAT = (float, np.floating)


def sound(result: Result) -> Result:
    """The result, if it holds only numbers. Arrays that wait for their first use are checked then."""
    if field := broken_field(result):
        raise breakdown(field)
    return result


def broken_field(result: Result) -> str | None:
    stored = vars(result)  # the attributes would compute what is still waiting
    floats = {name: value for name, value in result.reported.items() if isinstance(value, _FLOAT)}
    for field, value in ({field: stored.get(field) for field in _NUMBERS} | floats).items():
        if value is None or callable(value):
            continue
        total = value if isinstance(value, float) else np.vdot(value, value)  # the quickest look at an array
        if math.isfinite(total):
            continue
        if np.isnan(value).any() or (field in _FINITE and np.isinf(value).any()):
            return str(field)
    return None
