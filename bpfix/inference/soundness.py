"""No answer holds NaN. One whose arithmetic broke down is refused, whatever it says of itself."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bpfix.errors import BpfixError
from bpfix.inference.result import Result

_FINITE = ("marginals", "log_z", "edge_marginals")
_MAY_BE_INFINITE = ("error", "standard_errors", "log_z_error", "residual", "r_hat")
_CHECKED = _FINITE + _MAY_BE_INFINITE


def sound(result: Result) -> Result:
    """The result, if it holds only numbers. Edge marginals that wait for their first use are checked then."""
    if field := broken_field(result):
        raise _breakdown(field)
    pairs = vars(result).get("edge_marginals")
    return result.updated(edge_marginals=partial(_sound_pairs, pairs)) if callable(pairs) else result


def broken_field(result: Result) -> str | None:
    stored = vars(result)  # the attributes would compute what is still waiting
    for field in _CHECKED:
        value = stored.get(field)
        if value is None or callable(value):
            continue
        worst = value if isinstance(value, float) else _worst(value)
        if not math.isfinite(worst) and (field in _FINITE or math.isnan(worst)):
            return field
    return None


def _worst(values: Any) -> float:
    """The first NaN, or else the largest size. On small arrays, `isfinite(values).all()` takes far longer."""
    sizes = np.abs(values)
    return sizes.item(sizes.argmax()) if sizes.size else 0.0


def _sound_pairs(compute: Callable[[], Any]) -> Any:
    pairs = compute()
    if pairs is not None and not math.isfinite(_worst(pairs)):
        raise _breakdown("edge_marginals")
    return pairs


def _breakdown(field: str) -> BpfixError:
    return BpfixError(f"the arithmetic broke down on this model, with no finite {field}; try another method")
