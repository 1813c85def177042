"""The decorators of functions that only kernels call. They stay plain Python functions too."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

IS_COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def helper(function: Function, **options: Any) -> Function:
    """Compile a function wherever a kernel calls it. x / 0 then gives infinity, as in NumPy."""
    return register_jitable(error_model="numpy", **options)(function)


def leaf(function: Function) -> Function:
    """A helper that allocates nothing: it is inlined, and spared Numba's reference counting."""
    return helper(function, forceinline=True, _nrt=False)


def shared_leaf(function: Function) -> Function:
    """A leaf that is large and called from several places, so that one copy of it is compiled."""
    return helper(function, _nrt=False)


def reordering(function: Function) -> Function:
    """A leaf that may add in any order, which lets its sums vectorise."""
    return helper(function, forceinline=True, _nrt=False, fastmath={"reassoc", "contract", "nsz"})
