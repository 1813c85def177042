"""The kinds of experiment: what each measures on one model. They share the fan-out and the store."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpfix.inference.bp import BPOptions, propagate_on_subgraphs
from bpfix.inference.exact import exact
from bpfix.methods import METHODS, Settings
from bpfix.model import Floats, IsingModel
from bpfix.pruning import removal_order

Columns = dict[str, NDArray[Any]]  # the rows of one model and one variant


class Kind(NamedTuple):
    variant: str  # the key of `sweep`, and the column, whose values all see the same models
    measure: Callable[[IsingModel, Sequence[str], Settings], list[Columns]]


def remove_edges(model: IsingModel, criteria: Sequence[str], settings: Settings) -> list[Columns]:
    """Sec. 4: BP after each step of reverse-delete, against the exact answer of the original model."""
    truth, orders = exact(model), [removal_order(model, criterion) for criterion in criteria]
    steps = np.arange(len(orders[0]) + 1)
    rank = np.full((len(orders), model.n_edges), len(steps))
    np.put_along_axis(rank, np.array(orders), steps[:-1], axis=1)
    kept = rank[:, None, :] >= steps[:, None]  # (criterion, step, edge)
    # BP's answer depends on the subgraph and the seed alone, so one that two criteria reach is run once.
    first = (kept[:, None] == kept).all(axis=-1).argmax(axis=0)
    distinct = first == np.arange(len(orders))[:, None]
    rows = (distinct.cumsum() - 1).reshape(distinct.shape)[first, steps]

    runs = propagate_on_subgraphs(model, kept[distinct], BPOptions(**settings.bp), settings.seed)
    n_converged = runs.converged.sum(axis=1)
    log_z_errors = (np.abs(runs.log_z - truth.log_z) * runs.converged).sum(axis=1)
    columns = {
        "l1_error": _l1_errors(runs.marginals, truth.marginals).mean(axis=1),
        "log_z_error": log_z_errors / np.where(n_converged, n_converged, np.nan),  # stored as null
        "converged": n_converged / runs.converged.shape[1],
        "iterations": runs.iterations.mean(axis=1),
    }
    return [{"removed": steps} | {name: values[row] for name, values in columns.items()} for row in rows]


def compare_methods(model: IsingModel, methods: Sequence[str], settings: Settings) -> list[Columns]:
    """Each method's answer against the exact one. One with several runs counts with their mean error."""
    truth, measured = exact(model), []
    for method in methods:
        start = time.perf_counter()
        result = METHODS[method](model, settings)
        seconds = time.perf_counter() - start
        errors = _l1_errors(np.atleast_2d(result.marginals), truth.marginals)
        row = {
            "l1_error": errors.mean(),
            "log_z_error": np.abs(result.log_z - truth.log_z).mean(),
            "converged": np.mean(result.converged),
            "seconds": seconds,
            "node_errors": errors,
        }
        measured.append({name: np.array([value]) for name, value in row.items()})
    return measured


def _l1_errors(marginals: Floats, truth: Floats) -> Floats:
    """Σ_x |P_i(x) - b_i(x)| for each node, as a mean over the runs of (..., run, node)."""
    n_runs = marginals.shape[-2]
    errors = marginals.reshape(*marginals.shape[:-2], -1) - np.tile(truth, n_runs)  # long rows are faster
    return np.einsum("...rn->...n", np.abs(errors, out=errors).reshape(marginals.shape)) * (2 / n_runs)


KINDS = {"edge_removal": Kind("criterion", remove_edges), "compare_methods": Kind("method", compare_methods)}
