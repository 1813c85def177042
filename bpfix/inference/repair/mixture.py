"""Step 2 of repair: compensate for the removed edges from several starts, and mix the fixed points."""

from dataclasses import dataclass

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.arithmetic import run_in_range
from bpfix.inference.modes import find_modes
from bpfix.inference.repair.compensation import FixedPoints, Problem, compensate
from bpfix.inference.repair.relaxation import Relaxation
from bpfix.model import IsingModel

_WORK = 600_000_000  # table entries to visit
_ENTRIES_PER_EDGE = 10  # a pair of messages takes about as long as this many
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 50, 400
_SEARCHED = 7  # starts of the search for modes, for each start here
_TOL = 1e-6
_NEAR = 0.05  # the Bethe Z is stationary, so with a residual below this it is already good
_SETTLED_SHARE = 0.99  # of the weight, for the mixture to count as converged


@dataclass(frozen=True, eq=False)
class Mixture:
    """Compensated cores, one per run, and the weights that mix them."""

    assignment: Ints  # (run,)
    compensation: Floats  # (run, node): the fields that stand in for the removed edges
    weights: Floats  # (run,), with a sum of 1
    marginals: Floats
    log_z: float
    converged: bool


def mix_fixed_points(
    model: IsingModel, relaxed: Relaxation, n_starts: int, rng: np.random.Generator
) -> Mixture:
    """Weigh each fixed point of each assignment by its Bethe Z (Knoll and Pernkopf 2019)."""
    from scipy.special import logsumexp, softmax

    n_assignments = len(relaxed.offsets)
    assignment = np.arange(n_assignments).repeat(n_starts)
    problem = Problem(
        relaxed.plan.layout,
        relaxed.core.couplings,
        relaxed.removed.edges,
        relaxed.removed.couplings,
        relaxed.fields[assignment],
        relaxed.offsets[assignment],
    )
    starts = _starts(model, n_assignments, n_starts, rng)
    work_per_iteration = len(assignment) * (relaxed.plan.total_entries + _ENTRIES_PER_EDGE * model.n_edges)
    max_iter = int(np.clip(_WORK / work_per_iteration, _FEWEST_ITERATIONS, _MOST_ITERATIONS))
    found = run_in_range(compensate, relaxed.arithmetic, problem, starts, max_iter, _TOL)

    log_weights = _log_weights(found, n_assignments, n_starts)
    weights = softmax(log_weights)
    return Mixture(
        assignment=assignment,
        compensation=found.compensation,
        weights=weights,
        marginals=weights @ found.marginals,
        log_z=float(logsumexp(log_weights)),
        converged=weights @ (found.residual < _TOL) > _SETTLED_SHARE,
    )


def _starts(model: IsingModel, n_assignments: int, n_starts: int, rng: np.random.Generator) -> Floats:
    """(run, node) spins. Each assignment gets none, the best modes, the first's reverse, and random ones."""
    starts = rng.choice([-1.0, 1.0], (n_assignments, n_starts, model.n_nodes))
    starts[:, 0] = 0
    if n_starts > 1:
        modes = find_modes(model, _SEARCHED * n_starts, int(rng.integers(2**62)))
        best = modes.means[: max(n_starts // 2 - 1, 1)]
        guesses = np.vstack([np.sign(best), -np.sign(best[0])])[: n_starts - 1]
        starts[:, 1 : 1 + len(guesses)] = guesses
    return starts.reshape(-1, model.n_nodes)


def _log_weights(found: FixedPoints, n_assignments: int, n_starts: int) -> Floats:
    log_z = found.log_z.reshape(n_assignments, n_starts)
    settled = found.residual.reshape(n_assignments, n_starts) < _NEAR
    # Fixed points that overlap share their weight, so a repeated or barely split one counts once.
    overlaps = _overlaps(found.marginals.reshape(n_assignments, n_starts, -1))
    n_copies = (overlaps * settled[:, None, :]).sum(axis=2)
    log_weights = np.where(settled, log_z - np.log(np.maximum(n_copies, 1)), -np.inf)
    # Away from a fixed point the Bethe Z means little: such runs count alike, and only if there is no other.
    restless = ~settled.any(axis=1)
    log_weights[restless] = log_z[restless].min(axis=1, keepdims=True) - np.log(n_starts)
    return log_weights.ravel()


def _overlaps(marginals: Floats) -> Floats:
    """The Bhattacharyya coefficient of each two runs of an assignment, as if their nodes were independent."""
    up, down = np.sqrt(marginals), np.sqrt(1 - marginals)
    rows = [(up * up[:, [run]] + down * down[:, [run]]).prod(axis=2) for run in range(marginals.shape[1])]
    return np.stack(rows, axis=1)
