"""The answers that errors are measured against, and their form in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bpfix.experiments.variants import Columns, Variant
from bpfix.formats.solutions import KnownAnswer
from bpfix.inference.exact import exact
from bpfix.inference.methods import infer
from bpfix.inference.result import Result
from bpfix.model import Model, require_model

_NUMBERS = ("log_z", "error", "log_z_error", "converged")


def is_worth_caching(reference: Variant, known: KnownAnswer) -> bool:
    return reference.name != "exact" and known.marginals is None


def reference_for(model: Model, seed: int, reference: Variant, known: KnownAnswer) -> Result:
    """A file's own answer where it has one, and otherwise that of the reference method."""
    if known.marginals is not None:
        return Result(known.marginals, known.log_z, exact=True, model=model)
    if reference.name == "exact":
        result = exact(require_model(model), **reference.options)
    else:  # not the seed that the compared methods get, with which `auto` would agree with itself
        result = infer(model, reference.routine, seed=seed + 2, **reference.options)
    return result if known.log_z is None else result.updated(log_z=known.log_z, log_z_error=0.0)


def as_columns(references: Sequence[Result]) -> Columns:
    columns = {
        name: np.array([getattr(result, name) for result in references]) for name in (*_NUMBERS, "marginals")
    }
    return columns | {"edge_marginals": np.array([result.edge_marginals.ravel() for result in references])}


def from_row(row: dict[str, Any]) -> Result:
    numbers = {name: row[name].as_py() for name in _NUMBERS}
    marginals, pairs = (np.array(row[name].values, float) for name in ("marginals", "edge_marginals"))
    return Result(marginals, edge_marginals=pairs.reshape(-1, 2, 2), **numbers)
