"""From BP's options to its kernels: choose the schedule and the arithmetic, and share out the runs."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Floats, Mask
from bpfix.compiled.arithmetic import Arithmetic, choose_arithmetic, lanes_of, run_in_range
from bpfix.compiled.threads import available_threads, run_together
from bpfix.errors import BpfixError
from bpfix.inference.bp.batch import SHARED_RUNS
from bpfix.inference.bp.blocks import run_in_blocks
from bpfix.inference.bp.kernel import run_on_subgraphs
from bpfix.inference.bp.readout import read_out_all
from bpfix.inference.bp.residual import run_by_residuals
from bpfix.inference.bp.runs import (
    BLOCKS,
    FIXED,
    PARALLEL,
    RANDOM,
    RANDOM_NODES,
    RESIDUAL,
    Runs,
    Settings,
    Span,
    empty_runs,
)
from bpfix.inference.factors import message_reach
from bpfix.memory import require_memory
from bpfix.model import IsingModel

_SCHEDULES = {
    "random": RANDOM,
    "random_nodes": RANDOM_NODES,
    "fixed": FIXED,
    "parallel": PARALLEL,
    "blocks": BLOCKS,
    "residual": RESIDUAL,
}
_LARGE_EDGES = 5_000  # from here on, shuffling and waiting for the memory take longer than making blocks
_SINGLE_TOL = 1e-5  # rounding in float32 stays well below this
_SHARED_WORK = 50_000  # runs times edges, from which threads pay
_BRIEF_WORK = 2e6  # edges times sweeps in each lane, which take at most a tenth of a second
_JOBS_PER_THREAD = 4  # runs differ in length
# From this many edges, a batch of SHARED_RUNS overflows the processor's cache, so a smaller one is faster.
_MANY_EDGES, _SMALL_BATCH = 1000, 32
_NO_MESSAGES = np.empty((0, 0))
_REPORTS = ("marginals", "log_z", "converged", "iterations", "residual")


class Request(NamedTuple):
    """The options of `belief_propagation`."""

    seed: int
    n_runs: int | None
    max_iter: int
    tol: float
    damping: float
    schedule: str
    init: str | Floats | None
    precision: str


class _Job(NamedTuple):
    model: IsingModel
    kept: Mask  # (subgraph, edge)
    settings: Settings
    given: Floats  # the first messages, if any
    n_runs: int
    n_traced: int  # sweeps whose residuals are kept


def propagate(model: IsingModel, request: Request, kept: Mask | None = None, is_traced: bool = False) -> Runs:
    """BP on the model or, all in one call, on `model.keep_edges(row)` for each row of `kept`."""
    seed, n_runs, max_iter, tol, damping, schedule, init, precision = request
    if kept is None:
        kept = np.empty((1, model.n_edges), bool)
        kept.fill(True)
    if init is None:
        init = "uniform" if n_runs is None else "random"
    if schedule == "auto":
        schedule = "blocks" if n_runs is None and model.n_edges >= _LARGE_EDGES else "random"
    random_start = isinstance(init, str) and init == "random"
    settings = Settings(
        int(max_iter), float(tol), float(damping), _SCHEDULES[schedule], int(seed), random_start
    )
    n_runs, n_traced = int(n_runs or 1), settings.max_iter * is_traced
    floats_per_run = 2 * model.n_edges + len(kept) * (model.n_nodes + 4) + n_traced
    require_memory("BP with this n_runs", 8.0 * n_runs * floats_per_run)

    reach, given = message_reach.briefly(model.potentials, random_start), _NO_MESSAGES
    if not isinstance(init, str):
        if not kept.all():
            raise BpfixError("init must be random or uniform where edges are removed")
        given = np.array(init, float).reshape(n_runs if np.ndim(init) == 3 else 1, 2 * model.n_edges)
        sizes = np.abs(given).max(axis=0).reshape(-1, 2)
        reach += model.sum_at_nodes(sizes[:, ::-1]).max() + 2 * sizes.max(initial=0)
    if len(model.constraints.edges) and not kept.all():  # each subgraph then has fields of its own
        return _joined(propagate(model.keep_edges(row), request, None, is_traced) for row in kept)
    is_one_by_one = settings.schedule in (BLOCKS, RESIDUAL)
    arithmetic = choose_arithmetic(
        np.inf if settings.schedule == RESIDUAL else reach,
        lanes=n_runs > 1 and random_start and not is_one_by_one,  # other runs differ by their schedules alone
        coarse=precision == "auto" and (tol >= _SINGLE_TOL or tol == 0),  # 0 asks for sweeps, not digits
    )
    run = _one_by_one if is_one_by_one else _in_batches
    return run_in_range(run, arithmetic, _Job(model, kept, settings, given, n_runs, n_traced))


def _in_batches(arithmetic: Arithmetic, job: _Job) -> Runs:
    model, kept, settings, given, n_runs, n_traced = job
    runs = empty_runs(arithmetic, (len(kept), n_runs), model.n_nodes, model.n_edges, n_traced)
    is_brief = len(kept) * n_runs * model.n_edges * settings.max_iter < _BRIEF_WORK * lanes_of(arithmetic)
    kernel = run_on_subgraphs.briefly if is_brief else run_on_subgraphs
    do = partial(kernel, arithmetic, model.potentials, kept, settings, given)
    size = 1 if lanes_of(arithmetic) == 1 else SHARED_RUNS if model.n_edges < _MANY_EDGES else _SMALL_BATCH
    if n_runs <= size or n_runs * model.n_edges < _SHARED_WORK:
        do(Span(0, n_runs, size), runs)
        return runs
    per_job = size * math.ceil(n_runs / size / _JOBS_PER_THREAD / available_threads())
    spans = [Span(first, min(first + per_job, n_runs), size) for first in range(0, n_runs, per_job)]
    run_together([partial(do, span, runs) for span in spans])
    return runs


def _one_by_one(arithmetic: Arithmetic, job: _Job) -> Runs:
    model, kept, settings, given, n_runs, n_traced = job
    run = run_in_blocks if settings.schedule == BLOCKS else run_by_residuals

    def on_subgraph(row: Mask) -> Runs:
        subgraph = model if row.all() else model.keep_edges(row)
        runs = empty_runs(arithmetic, (1, n_runs), model.n_nodes, subgraph.n_edges, n_traced)
        run(arithmetic, subgraph.potentials, settings, given, runs)
        runs.converged[:] = runs.residual < settings.tol
        read_out_all(arithmetic, subgraph.potentials, runs)
        return runs

    return _joined(map(on_subgraph, kept))


def _joined(by_subgraph: Iterable[Runs]) -> Runs:
    """The reports of all subgraphs, with the messages of the last."""
    reports = []
    for runs in by_subgraph:
        reports.append([getattr(runs, name) for name in _REPORTS])
    joined: Any = dict(zip(_REPORTS, map(np.concatenate, zip(*reports, strict=True)), strict=True))
    return runs._replace(**joined)
