"""The decorators that compile kernels."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import config

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
# Numba notices a change to a kernel's own file, but not to a file that it calls into.
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))).hexdigest()
_CACHE = Path(config.CACHE_DIR or _HERE / "__pycache__") / f"bpfix-{_SOURCES[:12]}"  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep the machine code on disk."""
    compiled: Any = numba.njit(function, error_model="numpy", nogil=True)
    settings = vars(config)
    users_cache, settings["CACHE_DIR"] = settings["CACHE_DIR"], str(_CACHE)
    with contextlib.suppress(RuntimeError):  # no folder is writable: each process compiles for itself
        compiled.enable_caching()
    settings["CACHE_DIR"] = users_cache
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def leaf(function: Function) -> Function:
    """A helper that allocates nothing: it is inlined, and spared Numba's reference counting."""
    return numba.njit(
        function,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=True,
        _nrt=False,
    )
