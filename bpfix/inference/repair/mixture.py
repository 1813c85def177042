"""Step 2 of repair: compensate for the removed edges from several starts, and mix the fixed points."""

from dataclasses import dataclass

import numpy as np

from bpfix.inference.repair.relaxation import Relaxation
from bpfix.kernels.compensation import compensate
from bpfix.kernels.graph import components, spanning_forest
from bpfix.kernels.packs import run_safely
from bpfix.model import Floats, Ints, IsingModel

_WORK = 600_000_000  # table entries and edges to visit, which buys between 50 and 400 iterations
_TOL = 1e-6
_NEAR = 0.05  # the Bethe Z is stationary, so with a residual below this it is already good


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
    n_assignments, removed = len(relaxed.offsets), relaxed.removed
    starts = rng.choice([-1.0, 1.0], (n_assignments, n_starts, model.n_nodes))
    starts[:, :3] = np.outer([0, 1, -1], _satisfying_spins(model))[:n_starts]
    assignment = np.arange(n_assignments).repeat(n_starts)
    work_per_iteration = len(assignment) * (relaxed.plan.entries.sum() + 10 * model.n_edges)
    marginals, compensation, residual, log_z = run_safely(
        compensate,
        relaxed.arithmetic,
        relaxed.tree,
        (removed.edges, removed.couplings),
        relaxed.fields[assignment],
        starts.reshape(-1, model.n_nodes),
        int(np.clip(_WORK / work_per_iteration, 50, 400)),
        _TOL,
    )
    log_z += (
        relaxed.offsets[assignment] + np.abs(relaxed.core.couplings).sum() + np.abs(removed.couplings).sum()
    )

    shape = n_assignments, n_starts
    log_z, settled = log_z.reshape(shape), (residual < _NEAR).reshape(shape)
    # Fixed points that overlap share their weight, so a repeated or barely split one counts once.
    copies = (_overlaps(marginals.reshape(*shape, -1)) * settled[:, None, :]).sum(axis=2)
    log_weights = np.where(settled, log_z - np.log(np.maximum(copies, 1)), -np.inf)
    # Away from a fixed point the Bethe Z means little: such runs count alike, and only if there is no other.
    restless = ~settled.any(axis=1)
    log_weights[restless] = log_z[restless].min(axis=1, keepdims=True) - np.log(n_starts)
    weights, total = normalise(log_weights.ravel())
    return Mixture(
        assignment, compensation, weights, weights @ marginals, total, weights @ (residual < _TOL) > 0.99
    )


def normalise(log_weights: Floats) -> tuple[Floats, float]:
    """The weights scaled to a sum of 1, and the logarithm of their sum."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum(), float(log_weights.max() + np.log(weights.sum()))


def _overlaps(marginals: Floats) -> Floats:
    """The Bhattacharyya coefficient of each two runs of an assignment, as if their nodes were independent."""
    up, down = np.sqrt(marginals), np.sqrt(1 - marginals)
    rows = [(up * up[:, [run]] + down * down[:, [run]]).prod(axis=2) for run in range(marginals.shape[1])]
    return np.stack(rows, axis=1)


def _satisfying_spins(model: IsingModel) -> Floats:
    """Spins that satisfy the strongest spanning forest: all alike in an attractive model."""
    forest = model.keep_edges(
        spanning_forest(model.edges, model.n_nodes, np.argsort(-np.abs(model.couplings)))[0]
    )
    # Node 2i stands for x_i = +1 and 2i + 1 for x_i = -1; join the states that an edge makes go together.
    implied = 2 * forest.edges + np.outer(forest.couplings < 0, [0, 1])
    state = components(np.concatenate([implied, implied ^ 1]), 2 * model.n_nodes)
    return np.where(state[::2] < state[1::2], 1.0, -1.0)
