"""What the inference functions return. In 2 × 2 edge tables, index 0 is x = -1 and index 1 is x = +1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bpfix.model import Floats


@dataclass(frozen=True, eq=False)
class Result:
    """The answer of any method. With `n_runs` given, each attribute has a leading axis of runs.

    Attributes:
        marginals: (N,) P(x_i = +1).
        log_z: the natural logarithm of the partition function, the model's constant included.
        converged: False if the answer comes from an iteration that had not settled.
    """

    marginals: Floats
    log_z: Any
    converged: Any

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)


@dataclass(frozen=True, eq=False)
class IterativeResult(Result):
    """Attributes:
    iterations: the number of sweeps.
    residual: the largest change in a message's log-ratio that the last sweep called for, before damping.
    """

    iterations: Any
    residual: Any
