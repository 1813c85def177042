"""The kinds of experiment: what each measures on one model. They share the fan-out and the store."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.experiments.metrics import column_of, measure_all
from bpfix.experiments.timing import timed
from bpfix.experiments.variants import Columns, Options, Variant
from bpfix.inference.bp import bp
from bpfix.inference.bp.propagation import Request, propagate
from bpfix.inference.methods import find_method, infer
from bpfix.inference.pruning import removal_order
from bpfix.inference.pruning.criteria import find_criterion
from bpfix.inference.pruning.methods import bp_without
from bpfix.inference.pruning.path import removal_path
from bpfix.inference.result import Result, l1_errors
from bpfix.inference.routines import Routine, RoutineError
from bpfix.model import IsingModel, Model, require_ising

REFUSAL = "refusal"  # a column that only the cache has: why a method did not take a model


class Trial(NamedTuple):
    model: Model
    seed: int
    reference: Result


class Setup(NamedTuple):
    """What is the same for all models and variants of a run."""

    bp: Options
    n_steps: int | None  # of edge removal; None for every one
    metrics: tuple[Routine, ...]  # beyond the usual ones


class Kind(NamedTuple):
    variant: str  # the key of `sweep`, and the column, whose values all see the same models
    find: Callable[[str, str], Routine]  # from such a value, and that key
    measure: Callable[[Trial, Sequence[Variant], Setup], list[Columns]]
    always_runs_bp: bool
    has_row_per_removal: bool  # or else one row per model
    has_node_errors: bool


def remove_edges(trial: Trial, criteria: Sequence[Variant], setup: Setup) -> list[Columns]:
    """Sec. 4: BP after steps of reverse-delete, against the answer of the original model."""
    seed = trial.seed
    model, reference = _without_evidence(require_ising(trial.model, "edge removal"), trial.reference)
    # Not the model's own seed, with which a random criterion would draw the model's couplings again.
    orders = [
        removal_order(model, routine, seed=seed + 1, **options, **_supplied(routine, reference, setup))
        for routine, options, _ in criteria
    ]
    path = removal_path(orders, model.n_edges, setup.n_steps)
    runs = propagate(model, Request(seed, **setup.bp), path.subgraphs)
    n_converged = runs.converged.sum(axis=1)
    log_z_errors = (_log_z_errors(runs.log_z, reference) * runs.converged).sum(axis=1)
    columns = {
        "l1_error": _l1_errors(runs.marginals, reference.marginals).mean(axis=1),
        "log_z_error": log_z_errors / np.where(n_converged, n_converged, np.nan),  # stored as null
        "converged": n_converged / runs.converged.shape[1],
        "iterations": runs.iterations.mean(axis=1),
    }
    if setup.metrics:  # these take whole results, which the batch does not keep
        results = (bp_without(model, np.flatnonzero(~row), seed, **setup.bp) for row in path.subgraphs)
        values = [measure_all(setup.metrics, result, reference) for result in results]
        columns |= {name: np.array([row[name] for row in values]) for name in values[0]}
    return [
        {"removed": path.counts} | {name: values[rows] for name, values in columns.items()}
        for rows in path.rows
    ]


def compare_methods(trial: Trial, methods: Sequence[Variant], setup: Setup) -> list[Columns]:
    """Each method's answer against the reference. One with several runs counts with their mean error."""
    measured = []
    for method in methods:
        try:
            measured.append(_answered(trial, method, setup))
        except RoutineError as failure:  # of a user's code, where a BpfixError is a refusal too
            if failure.routine != method.routine.name or not isinstance(failure.__cause__, BpfixError):
                raise
            measured.append(_refused(trial.model, setup, str(failure.__cause__)))
        except BpfixError as refusal:  # perhaps only when a metric asks for the edge marginals
            measured.append(_refused(trial.model, setup, str(refusal)))
    return measured


def _answered(trial: Trial, method: Variant, setup: Setup) -> Columns:
    model, seed, reference = trial
    options = method.inherited | method.options | _supplied(method.routine, reference, setup)
    result, seconds = timed(partial(infer, model, method.routine, seed=seed, **options))
    errors = l1_errors(model, result.marginals - reference.marginals).reshape(-1, model.n_nodes).mean(axis=0)
    row = {
        "l1_error": errors.mean(),
        "log_z_error": _log_z_errors(result.log_z, reference).mean(),
        "converged": np.mean(result.converged),
        "seconds": seconds,
        "node_errors": errors,
    }
    row |= measure_all(setup.metrics, result, reference)
    return {name: np.array([value]) for name, value in row.items()} | {REFUSAL: np.array([""])}


def _refused(model: Model, setup: Setup, reason: str) -> Columns:
    """A method that does not take this model, as `exact` will not take a wide one, leaves a row of nulls."""
    row = dict.fromkeys(["l1_error", "log_z_error", "converged", "seconds"], np.array([np.nan]))
    row["node_errors"] = np.full((1, model.n_nodes), np.nan)
    return (
        row | dict.fromkeys(map(column_of, setup.metrics), np.array([np.nan])) | {REFUSAL: np.array([reason])}
    )


def _supplied(routine: Routine, reference: Result, setup: Setup) -> Options:
    return routine.wanted_of(reference=reference, bp=partial(bp, **setup.bp))


def _without_evidence(model: IsingModel, reference: Result) -> tuple[IsingModel, Result]:
    if not model.n_observed or model.n_observed == model.n_nodes:
        return model, reference
    free = model.free_part()
    pairs = None if reference.edge_marginals is None else reference.edge_marginals[free.edges]
    return free.model, Result(reference.marginals[free.nodes], reference.log_z, edge_marginals=pairs)


def _log_z_errors(log_z: Floats | None, reference: Result) -> Floats:
    """NaN, which is stored as null, where either is missing."""
    return np.abs(np.array(log_z, float) - np.array(reference.log_z, float))


def _l1_errors(marginals: Floats, truth: Floats) -> Floats:
    """Σ_x |P_i(x) - b_i(x)| for each node, as a mean over the runs of (..., run, node)."""
    n_runs = marginals.shape[-2]
    errors = marginals.reshape(*marginals.shape[:-2], -1) - np.tile(truth, n_runs)  # long rows are faster
    return np.einsum("...rn->...n", np.abs(errors, out=errors).reshape(marginals.shape)) * (2 / n_runs)


KINDS = {
    "edge_removal": Kind(
        "criterion",
        find_criterion,
        remove_edges,
        always_runs_bp=True,
        has_row_per_removal=True,
        has_node_errors=False,
    ),
    "compare_methods": Kind(
        "method",
        find_method,
        compare_methods,
        always_runs_bp=False,
        has_row_per_removal=False,
        has_node_errors=True,
    ),
}
