"""The arithmetics that a kernel can run in, and the one rule that chooses among them.

An arithmetic fixes the float type, the number of lanes, and whether the lanes hold numbers or their
logarithms. Logarithms never overflow, but are 10 to 100 times slower.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

Arithmetic: TypeAlias = NDArray[np.void]
Answer = TypeVar("Answer")


def _arithmetic(dtype: type, n_lanes: int, kind: str = "linear") -> Arithmetic:
    """An empty array whose dtype names an arithmetic: Numba picks a kernel's version by argument types."""
    return np.empty(0, [(kind, dtype, (n_lanes,))])


_VECTOR_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
SINGLE_LANES = _arithmetic(np.float32, _VECTOR_BYTES // 4)
DOUBLE_LANES = _arithmetic(np.float64, _VECTOR_BYTES // 8)
DOUBLE = _arithmetic(np.float64, 1)
# For Markov chains, which must be the same on any processor: always 16, and no fused multiply-adds.
SIXTEEN_SINGLES = _arithmetic(np.float32, 16, "unfused")
LOGARITHMIC = _arithmetic(np.float64, 1, "log")
MAXIMISING = _arithmetic(np.float64, 1, "max")  # logarithms, where a sum keeps only its largest term

_SINGLE_REACH = 85  # float32 ends at exp(88)
_DOUBLE_REACH = 320  # float64 ends at exp(709), and kernels multiply two values


def choose_arithmetic(reach: float = 0.0, lanes: bool = False, coarse: bool = False) -> Arithmetic:
    """The fastest arithmetic that is safe.

    Args:
        reach: a bound on |log| of the kernel's values, or 0 if the kernel watches its own range.
        lanes: whether there are several runs to put side by side.
        coarse: whether six digits are enough.
    """
    if reach > _DOUBLE_REACH:
        return LOGARITHMIC
    if not lanes:
        return DOUBLE
    return SINGLE_LANES if coarse and reach < _SINGLE_REACH else DOUBLE_LANES


def run_in_range(kernel: Callable[..., Answer], arithmetic: Arithmetic, *arguments: Any) -> Answer:
    """Call a kernel. If the `log_z` of its answer is not finite, it ran out of range: use logarithms."""
    answer: Any = kernel(arithmetic, *arguments)
    total = np.vdot(answer.log_z, answer.log_z)  # the quickest sum over an array of any shape
    return answer if math.isfinite(total) or arithmetic is MAXIMISING else kernel(LOGARITHMIC, *arguments)


def lanes_of(arithmetic: Arithmetic) -> int:
    return arithmetic.dtype[0].shape[0]
