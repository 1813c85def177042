"""The answers that errors are measured against, and their form in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bpfix.experiments.variants import Columns, Variant
from bpfix.formats.solutions import KnownAnswer
from bpfix.inference.exact import exact
from bpfix.inference.methods import infer
from bpfix.inference.result import Result, marginals_shape
from bpfix.model import Model

_NUMBERS = ("log_z", "error", "log_z_error", "converged")
_ARRAYS = ("marginals", "edge_marginals")


def is_worth_caching(reference: Variant, known: KnownAnswer) -> bool:
    return reference.name != "exact" and known.marginals is None


def reference_for(model: Model, seed: int, reference: Variant, known: KnownAnswer) -> Result:
    """A file's own answer where it has one, and otherwise that of the reference method."""
    if known.marginals is not None:
        return Result(known.marginals, known.log_z, exact=True, model=model)
    if reference.name == "exact":
        result = exact(model, **reference.options)
    else:  # not the seed that the compared methods get, with which `auto` would agree with itself
        result = infer(model, reference.routine, seed=seed + 2, **reference.options)
    return result if known.log_z is None else result.updated(log_z=known.log_z, log_z_error=0.0)


def as_columns(references: Sequence[Result]) -> Columns:
    """A factor graph has no edge marginals."""
    columns = {name: np.array([getattr(result, name) for result in references]) for name in _NUMBERS}
    for name in _ARRAYS:
        arrays = [getattr(result, name) for result in references]
        columns[name] = np.array([np.empty(0) if array is None else array.ravel() for array in arrays])
    return columns


def for_model(cached: Result, model: Model) -> Result:
    """The cache keeps marginals flat."""
    return cached.updated(marginals=cached.marginals.reshape(marginals_shape(model)), model=model)


def from_row(row: dict[str, Any]) -> Result:
    numbers = {name: row[name].as_py() for name in _NUMBERS}
    marginals, pairs = (np.array(row[name].values, float) for name in _ARRAYS)
    return Result(marginals, edge_marginals=pairs.reshape(-1, 2, 2), **numbers)
