"""Convex BP: message passing for the entropy Σ c_ij H(b_ij) + Σ c_i H(b_i)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bpfix.bethe.tables import edge_tables
from bpfix.errors import BpfixError, require_choice, require_count, require_number
from bpfix.inference.bp import STARTS
from bpfix.inference.counting import counting_numbers
from bpfix.kernels.convex import Problem, linearise, sweep
from bpfix.kernels.graph import components
from bpfix.kernels.packs import DOUBLE, LOGARITHMIC
from bpfix.model import Floats, IsingModel, require_model
from bpfix.results import IterativeResult

_PLAIN_SWEEPS = 40  # weak couplings converge within these
_NEWTON_STEPS = 100  # finitely many, so the sweeps' own guarantee of convergence stands
_SWEEPS_PER_STEP = 3


@dataclass(frozen=True, eq=False)
class ConvexResult(IterativeResult):
    """`log_z` is minus the free energy with these counting numbers.

    Attributes:
        edge_beliefs: (E, 2, 2) b_ij(x_i, x_j).
        edge_counts: (E,) c_ij.
        node_counts: (N,) c_i.
    """

    edge_beliefs: Floats
    edge_counts: Floats
    node_counts: Floats


def convex_bp(
    model: IsingModel,
    edge_counts: ArrayLike | None = None,
    node_counts: ArrayLike | None = None,
    max_iter: int = 1000,
    tol: float = 1e-9,
    preset: str = "positive",
    seed: int | None = None,
    init: str | None = None,
) -> ConvexResult:
    """Minimise the free energy with counting numbers. If all are positive, it has one minimum.

    Args:
        edge_counts: c_ij > 0, one number or one per edge; the preset's by default.
        node_counts: c_i > -Σ_j c_ij, one number or one per node; 1 - Σ_j c_ij by default.
        max_iter: the most sweeps.
        tol: converged when a sweep changes no message's log-ratio by this much.
        preset: "positive", "bethe" (plain BP) or "trw" (tree-reweighted: log Z is an upper bound).
        init: "uniform" (the default without a seed) or "random" (the default with one).
    """
    require_model(model)
    init = ("uniform" if seed is None else "random") if init is None else init
    require_count("max_iter", max_iter, least=1)
    require_number("tol", tol)
    require_choice("init", init, STARTS)
    require_count("seed", seed or 0)
    edge_counts, node_counts = counting_numbers(model, preset, edge_counts, node_counts)
    totals = node_counts + model.sum_at_nodes(edge_counts)
    if (np.abs(model.couplings) / 1e305 > edge_counts).any() or (np.abs(model.fields) / 1e305 > totals).any():
        raise BpfixError("the counting numbers are too small for this model: J/c or θ/c overflows")
    problem = Problem(model.edges, model.couplings / edge_counts, model.fields, edge_counts, totals)
    shape = model.n_edges, 2
    messages = np.random.default_rng(seed or 0).logistic(size=shape) if init == "random" else np.zeros(shape)

    odds, iterations, residual = _iterate(model, problem, messages, int(max_iter), float(tol))
    beliefs, edge_logs = edge_tables(problem.couplings, (odds[model.edges] - messages[:, ::-1]) / 2)
    log_z = edge_counts @ edge_logs + node_counts @ np.logaddexp(odds / 2, -odds / 2) + model.constant
    marginals = np.exp(-np.logaddexp(0, -odds))
    return ConvexResult(
        marginals, float(log_z), residual < tol, iterations, residual, beliefs, edge_counts, node_counts
    )


def _iterate(
    model: IsingModel, problem: Problem, messages: Floats, max_iter: int, tol: float
) -> tuple[Floats, int, float]:
    """Sweeps, then sweeps between Newton steps, then sweeps again; `messages` changes in place."""
    arithmetic = DOUBLE if np.abs(problem.couplings).max(initial=0) < 300 else LOGARITHMIC
    odds, done, residual = sweep(arithmetic, problem, messages, min(_PLAIN_SWEEPS, max_iter), tol)
    if residual >= tol and model.n_edges and _may_be_convex(model, problem):
        from bpfix.inference.newton import NewtonSolver  # SciPy is slow to import

        solver = NewtonSolver(model, problem)
        for _ in range(min(_NEWTON_STEPS, (max_iter - done) // _SWEEPS_PER_STEP)):
            messages += solver.step(*linearise(arithmetic, problem, messages))
            odds, sweeps, residual = sweep(arithmetic, problem, messages, _SWEEPS_PER_STEP, tol)
            done += sweeps
            if residual < tol:
                break
    if residual >= tol and done < max_iter:
        odds, sweeps, residual = sweep(arithmetic, problem, messages, max_iter - done, tol)
        done += sweeps
    return odds, done, residual


def _may_be_convex(model: IsingModel, problem: Problem) -> bool:
    """Whether no component has negative entropy when its spins move as one.

    Otherwise there can be saddle points, which Newton's method would find and message passing avoids.
    """
    entropy = problem.totals - model.sum_at_nodes(problem.edge_counts) / 2
    return bool(np.bincount(components(model.edges, model.n_nodes), entropy).min() > -1e-9)
