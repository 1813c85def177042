"""Loopy belief propagation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bpfix.bethe.tables import edge_tables
from bpfix.errors import require_choice, require_count, require_memory, require_number
from bpfix.kernels import bp as kernels
from bpfix.kernels.bp_batch import FIXED, PARALLEL, RANDOM
from bpfix.kernels.packs import DOUBLE, DOUBLE_LANES, LOGARITHMIC, SINGLE_LANES, Arithmetic, Array, run_safely
from bpfix.model import Floats, IsingModel, Mask, require_model
from bpfix.results import IterativeResult

SCHEDULES = {"random": RANDOM, "fixed": FIXED, "parallel": PARALLEL}
STARTS = ("random", "uniform")
PRECISIONS = ("auto", "double")
# How far a log-ratio may reach: float32 ends at 88, and the readout multiplies two doubles, which end at 709.
_SINGLE_REACH, _DOUBLE_REACH = 85, 320
_SINGLE_TOL = 1e-5  # rounding in float32 stays well below this


@dataclass(frozen=True)
class BPOptions:
    """The checked arguments of `belief_propagation`."""

    n_runs: int = 100
    max_iter: int = 1000
    tol: float = 1e-5
    damping: float = 0.0
    schedule: str = "random"
    init: str = "random"
    precision: str = "auto"

    def __post_init__(self) -> None:
        require_count("n_runs", self.n_runs, least=1)
        require_count("max_iter", self.max_iter, least=1)
        require_number("tol", self.tol)
        require_number("damping", self.damping, below=1)
        require_choice("schedule", self.schedule, SCHEDULES)
        require_choice("init", self.init, STARTS)
        require_choice("precision", self.precision, PRECISIONS)


@dataclass(frozen=True, eq=False)
class BPResult(IterativeResult):
    """`log_z` is the Bethe log Z, which equals -F_B only where the run converged."""

    _model: IsingModel = field(repr=False)
    _stored: Array = field(repr=False)
    _logarithmic: bool = field(repr=False)

    @cached_property
    def messages(self) -> Floats:
        """(E, 2) log μ(+1)/μ(-1): for each edge (i, j), from i to j and from j to i."""
        logs = self._stored.astype(float) if self._logarithmic else np.log(self._stored, dtype=float)
        return logs.T.reshape(*self.marginals.shape[:-1], self._model.n_edges, 2)

    @cached_property
    def edge_beliefs(self) -> Floats:
        """(E, 2, 2) b_ij(x_i, x_j) ∝ exp(J x_i x_j) times the cavity weights of both ends."""
        model, incoming = self._model, self.messages[..., ::-1] / 2
        runs = incoming.reshape(self.marginals.size // model.n_nodes, model.n_edges, 2)
        cavities = [(model.fields + model.sum_at_nodes(run))[model.edges] - run for run in runs]
        return edge_tables(model.couplings, np.reshape(cavities, incoming.shape))[0]


class Runs(NamedTuple):
    """BP's answers on several subgraphs: (subgraph, run), and (subgraph, run, node) for the marginals."""

    marginals: Floats
    log_z: Floats
    converged: Mask
    iterations: Array
    residual: Floats


def belief_propagation(
    model: IsingModel,
    n_runs: int | None = None,
    max_iter: int = 1000,
    tol: float = 1e-5,
    damping: float = 0.0,
    schedule: str = "random",
    seed: int = 0,
    init: str | None = None,
    precision: str = "auto",
) -> BPResult:
    """Run loopy BP (Eq. 3 and 4), once or `n_runs` times.

    Args:
        n_runs: if given, every attribute of the result has a leading axis of runs.
        max_iter: the most sweeps; a sweep updates each message once.
        tol: a run has converged when a sweep changes no message's log-ratio by this much.
        damping: the old message's share in the new one, in [0, 1).
        schedule: "random" (a new permutation in each sweep), "fixed" (along the edge list and back) or
            "parallel" (all messages from the last sweep's).
        init: "random" (μ(+1) ~ U(0, 1); the default with `n_runs`) or "uniform" (the default without).
        precision: "auto" keeps messages in float32 where the model and `tol` allow it; "double" never does.
    """
    require_model(model)
    if init is None:
        init = "uniform" if n_runs is None else "random"
    options = BPOptions(1 if n_runs is None else n_runs, max_iter, tol, damping, schedule, init, precision)
    runs, stored, logarithmic = _run(model, np.ones((1, model.n_edges), bool), options, seed)
    parts: list[Any] = [values[0] for values in runs]
    if n_runs is None:
        parts = [parts[0][0], *(values.item() for values in parts[1:])]
    marginals, log_z, converged, iterations, residual = parts
    stored = stored[:, : options.n_runs]
    return BPResult(marginals, log_z, converged, iterations, residual, model, stored, logarithmic)


def propagate_on_subgraphs(model: IsingModel, kept: Mask, options: BPOptions, seed: int) -> Runs:
    """`belief_propagation` on `model.keep_edges(row)` for each row of `kept`, in one compiled call."""
    return _run(model, kept, options, seed)[0]


def _run(model: IsingModel, kept: Mask, options: BPOptions, seed: int) -> tuple[Runs, Array, bool]:
    require_count("seed", seed)
    n_runs, tol, random_start = int(options.n_runs), float(options.tol), options.init == "random"
    require_memory(
        "BP with this n_runs", 8.0 * n_runs * (2 * model.n_edges + len(kept) * (model.n_nodes + 3))
    )
    schedule = SCHEDULES[options.schedule]
    settings = n_runs, int(options.max_iter), tol, float(options.damping), schedule, random_start
    marginals, stored, logarithmic, report = run_safely(
        kernels.run_on_subgraphs, _fastest_arithmetic(model, options), model.arrays, kept, settings, int(seed)
    )
    iterations, residual, log_z, converged = report
    runs = Runs(marginals, log_z + model.constant, converged > 0, iterations.astype(np.int64), residual)
    return runs, stored, logarithmic


def _fastest_arithmetic(model: IsingModel, options: BPOptions) -> Arithmetic:
    reach = kernels.reach(model.arrays, options.init == "random")
    if reach > _DOUBLE_REACH:
        return LOGARITHMIC
    if options.n_runs == 1 or options.init == "uniform":  # these runs differ by their schedules alone
        return DOUBLE
    coarse = options.tol >= _SINGLE_TOL or options.tol == 0  # 0 asks for a number of sweeps, not for digits
    return SINGLE_LANES if reach < _SINGLE_REACH and coarse and options.precision == "auto" else DOUBLE_LANES
