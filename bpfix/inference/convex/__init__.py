"""Convex BP: message passing for the entropy Σ c_ij H(b_ij) + Σ c_i H(b_i)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats
from bpfix.compiled.arithmetic import choose_arithmetic
from bpfix.compiled.threads import interruptibly
from bpfix.errors import BpfixError
from bpfix.inference.bp import Start
from bpfix.inference.convex.counting import Counts, Preset, counting_numbers
from bpfix.inference.convex.kernel import Problem, Progress, linearise, sweep
from bpfix.inference.interface import checked, solve_free_part
from bpfix.inference.options import Count, NonNegative, PositiveCount
from bpfix.inference.result import Result
from bpfix.model import IsingModel
from bpfix.model.pairs import pair_beliefs
from bpfix.model.topology import components

_MAX_ITER, _TOL = 1000, 1e-9
_PLAIN_SWEEPS = 40  # weak couplings converge within these
_NEWTON_STEPS = 100  # finitely many, so the sweeps' own guarantee of convergence stands
_SWEEPS_PER_STEP = 3
_LARGEST_RATIO = 1e305  # of J/c and θ/c, so that their sums stay finite
_ROUNDING = 1e-9  # an entropy that is 0 in theory, as the Bethe entropy of one loop is, may be this negative


@checked
def convex_bp(
    model: IsingModel,
    edge_counts: ArrayLike | None = None,
    node_counts: ArrayLike | None = None,
    max_iter: PositiveCount = _MAX_ITER,
    tol: NonNegative = _TOL,
    preset: Preset = "positive",
    seed: Count | None = None,
    init: Start | None = None,
) -> Result:
    """Convex BP: minimise the free energy with counting numbers. If all are positive, it has one minimum.

    Args:
        edge_counts: c_ij > 0, one number or one per edge; the preset's by default.
        node_counts: c_i > -Σ_j c_ij, one number or one per node; 1 - Σ_j c_ij by default.
        max_iter: the most sweeps.
        tol: converged when a sweep changes no message's log-ratio by this much.
        preset: "positive", "bethe" (plain BP) or "trw" (tree-reweighted: log Z is an upper bound).
        init: "uniform" or "random"; by default random if there is a seed.
    """
    counts = counting_numbers(model, preset, edge_counts, node_counts)
    messages = np.zeros((len(counts.edges), 2))
    if init == "random" or (init is None and seed is not None):
        messages = np.random.default_rng(seed or 0).logistic(size=messages.shape)
    minimise = partial(_minimise, counts=counts, messages=messages, max_iter=int(max_iter), tol=float(tol))
    return solve_free_part(model, minimise).updated(method="convex", model=model)


# The method "convex". `infer` always gives a seed, which must not make the start random.
convex = partial(convex_bp, init="uniform")


def tree_reweighted(
    model: IsingModel, *, seed: Count = 0, max_iter: PositiveCount = _MAX_ITER, tol: NonNegative = _TOL
) -> Result:
    """Convex BP with tree-reweighted counting numbers: its log Z is an upper bound.

    Args:
        max_iter: the most sweeps.
        tol: converged when a sweep changes no message's log-ratio by this much.
    """
    return convex_bp(model, max_iter=max_iter, tol=tol, preset="trw")


def _minimise(model: IsingModel, counts: Counts, messages: Floats, max_iter: int, tol: float) -> Result:
    node_counts = counts.nodes if len(counts.nodes) else np.ones(model.n_nodes)  # none if all are observed
    totals = node_counts + model.sum_at_nodes(counts.edges)
    edges_overflow = np.abs(model.couplings) / _LARGEST_RATIO > counts.edges
    nodes_overflow = np.abs(model.fields) / _LARGEST_RATIO > totals
    if edges_overflow.any() or nodes_overflow.any():
        raise BpfixError("the counting numbers are too small for this model: J/c or θ/c overflows")
    problem = Problem(model.edges, model.couplings / counts.edges, model.fields, counts.edges, totals)

    log_odds, n_sweeps, residual = interruptibly(_iterate, model, problem, messages, max_iter, tol)
    cavities = (log_odds[model.edges] - messages[:, ::-1]) / 2
    beliefs = pair_beliefs(problem.couplings, cavities)
    node_log_normalisers = np.logaddexp(log_odds / 2, -log_odds / 2)
    log_z = counts.edges @ beliefs.log_normalisers + node_counts @ node_log_normalisers + model.constant
    return Result(
        np.exp(-np.logaddexp(0, -log_odds)),
        float(log_z),
        residual < tol,
        edge_marginals=beliefs.tables,
        iterations=n_sweeps,
        residual=residual,
        edge_counts=counts.edges,
        node_counts=node_counts,
    )


def _iterate(model: IsingModel, problem: Problem, messages: Floats, max_iter: int, tol: float) -> Progress:
    """Sweeps, then sweeps between Newton steps, then sweeps again; `messages` changes in place."""
    arithmetic = choose_arithmetic(reach=2 * np.abs(problem.couplings).max(initial=0))  # of a penalty

    def further(progress: Progress, n_sweeps: int) -> Progress:
        latest = sweep(arithmetic, problem, messages, n_sweeps, tol)
        return latest._replace(n_sweeps=progress.n_sweeps + latest.n_sweeps)

    progress = sweep(arithmetic, problem, messages, min(_PLAIN_SWEEPS, max_iter), tol)
    if progress.residual >= tol and model.n_edges and _may_be_convex(model, problem):
        from bpfix.inference.convex.newton import NewtonSolver  # SciPy's solvers are slow to import

        solver = NewtonSolver(model, problem)
        for _ in range(min(_NEWTON_STEPS, (max_iter - progress.n_sweeps) // _SWEEPS_PER_STEP)):
            messages += solver.step(linearise(arithmetic, problem, messages))
            progress = further(progress, _SWEEPS_PER_STEP)
            if progress.residual < tol:
                break
    if progress.residual >= tol and progress.n_sweeps < max_iter:
        progress = further(progress, max_iter - progress.n_sweeps)
    return progress


def _may_be_convex(model: IsingModel, problem: Problem) -> bool:
    """Whether no component has negative entropy when its spins move as one.

    Otherwise there can be saddle points, which Newton's method would find and message passing avoids.
    """
    entropy = problem.totals - model.sum_at_nodes(problem.edge_counts) / 2
    return bool(np.bincount(components(model.edges, model.n_nodes), entropy).min() > -_ROUNDING)
