"""The decorators that compile kernels."""

import contextlib
import hashlib
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba.extending
from numba.core import config

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
# Numba notices a change to a kernel's own file, but not to a file that it calls into.
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))).hexdigest()
_CACHE = Path(config.CACHE_DIR or _HERE / "__pycache__") / f"bpfix-{_SOURCES[:12]}"  # type: ignore[attr-defined]
_compile: Any = partial(numba.njit, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep the machine code on disk."""
    compiled, settings = _compile(function, nogil=True), vars(config)
    users_cache, settings["CACHE_DIR"] = settings["CACHE_DIR"], str(_CACHE)
    with contextlib.suppress(RuntimeError):  # no folder is writable: each process compiles for itself
        compiled.enable_caching()
        # Numba numbers its files, so two processes can give one name to two versions of a kernel.
        compiled._cache._cache_file._data_name = lambda _: f"{function.__name__}-{uuid.uuid4().hex}.nbc"
    settings["CACHE_DIR"] = users_cache
    return compiled


def helper(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


def leaf(function: Function) -> Function:
    """A helper that allocates nothing: it is inlined, and spared Numba's reference counting."""
    return helper(function, forceinline=True, _nrt=False)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function given as LLVM code. Its definition takes a typing context first; callers leave that out."""
    return numba.extending.intrinsic(definition)
