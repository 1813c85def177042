"""Newton steps on convex BP's fixed-point equations.

At strong coupling, messages creep around loops by about exp(-2|J|/c) per sweep, although the beliefs hardly
depend on where they end. A step here covers that distance at once.
"""

import numpy as np
from scipy.sparse import csc_array, diags_array
from scipy.sparse.linalg import bicgstab, splu

from bpfix.inference.planning import plan_for
from bpfix.kernels.convex import Problem
from bpfix.model import Floats, IsingModel

# On graphs both larger and wider than this an LU factorisation fills up, so an iterative solver takes over.
_FACTORISED_NODES, _FACTORISED_WIDTH = 2_000, 250


class NewtonSolver:
    """Eliminates each edge's two messages, which leaves one sparse equation per node."""

    def __init__(self, model: IsingModel, problem: Problem) -> None:
        self.model, self.problem = model, problem
        self.factorise = model.n_nodes <= _FACTORISED_NODES or plan_for(model).peak[0] <= _FACTORISED_WIDTH
        self.radius, self.last_error = 2.0, np.inf
        nodes = np.arange(model.n_nodes)
        rows, columns = np.append(model.edges[:, ::-1], nodes), np.append(model.edges, nodes)
        self.matrix = csc_array((np.arange(1.0, len(rows) + 1), (rows, columns)))
        self.entry_order = self.matrix.data.astype(np.int64) - 1

    def step(self, change: Floats, slope: Floats) -> Floats:
        """The move of the messages; a damping term keeps it to a radius, which grows while steps help."""
        error = np.square(change).sum()
        self.radius = min(3 * self.radius, 1e6) if error <= 1.001 * self.last_error else self.radius / 9
        self.last_error = error
        model, counts = self.model, self.problem.edge_counts[:, None]
        stiffness, loop_gain = 1 + max(np.abs(change).max() / self.radius, 1e-14), slope * slope[:, ::-1]
        # move = own + by_sender · δ(sender's log-odds) + by_receiver · δ(receiver's log-odds)
        parts = np.array([stiffness * change - slope * change[:, ::-1], stiffness * slope, -loop_gain])
        own, by_sender, by_receiver = parts / (stiffness**2 - loop_gain)
        diagonal = self.problem.totals - model.sum_at_nodes((counts * by_receiver)[:, ::-1])
        self.matrix.data = np.append(-counts * by_sender, diagonal)[self.entry_order]
        shift = self._solve(model.sum_at_nodes((counts * own)[:, ::-1]), diagonal)[model.edges]
        move = own + by_sender * shift + by_receiver * shift[:, ::-1]
        broke_down = not np.abs(move).max() < 100 * self.radius
        return np.zeros_like(move) if broke_down else move

    def _solve(self, target: Floats, diagonal: Floats) -> Floats:
        if not self.factorise:
            return bicgstab(self.matrix, target, rtol=1e-4, maxiter=1000, M=diags_array(1 / diagonal))[0]
        try:
            return splu(self.matrix, permc_spec="MMD_AT_PLUS_A").solve(target)
        except RuntimeError:  # singular to working precision: leave the nodes where they are
            return np.zeros_like(target)
