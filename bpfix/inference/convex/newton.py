"""Newton steps on convex BP's fixed-point equations.

At strong coupling, messages creep around loops by about exp(-2|J|/c) per sweep, although the beliefs hardly
depend on where they end. A step here covers that distance at once.

Let δ be the move of a message from i to j, δ' that of its reverse, and u_i the shift of i's log-odds. Then

    stiffness · δ = change + slope · (u_i - δ'),      (c_j + Σ c_ij) u_j = Σ_i c_ij δ_ij.

A stiffness of 1 is Newton's step, and more shortens it. Solving each edge's two equations for δ and δ'
leaves one sparse equation per node.
"""

import numpy as np
from scipy.sparse import csc_array, diags_array
from scipy.sparse.linalg import bicgstab

from bpfix.arrays import Floats
from bpfix.inference.convex.kernel import Linearised, Problem
from bpfix.inference.convex.sparse import can_factorise, factorise
from bpfix.model import IsingModel

_FACTORISED_NODES = 2_000  # on a wide graph with more, an iterative solver takes over
_PIVOTING = 0.01
_SOLVER_TOL, _SOLVER_STEPS = 1e-4, 1000  # the sweeps that follow mend a rough step

# The radius is about how far a message may move. It grows while steps help, and shrinks faster when not.
_FIRST_RADIUS, _LARGEST_RADIUS = 2.0, 1e6
_GROWTH, _SHRINKAGE = 3, 9
_SETBACK = 1.001  # a squared residual that grows by less than this factor is rounding, not a worse point
_BREAKDOWN = 100  # radii; a longer move means that the linear solver failed
_LARGEST_CHANGE = 1e30  # beyond it, a step within the radius is lost in rounding, and squares can overflow
_LEAST_STIFFENING = 1e-14  # keeps the equations solvable where a loop's slopes round to 1


def _reverse(values: Floats) -> Floats:
    """For each message, the value of the one that goes the other way."""
    return values[:, ::-1]


class NewtonSolver:
    def __init__(self, model: IsingModel, problem: Problem) -> None:
        self.model = model
        self.problem = problem
        self.factorise = can_factorise(model, _FACTORISED_NODES)
        self.radius = _FIRST_RADIUS
        self.last_error = np.inf
        # An entry per message, and then the diagonal. Numbering them shows where SciPy puts each.
        nodes = np.arange(model.n_nodes)
        rows = np.append(_reverse(model.edges), nodes)  # type: ignore[arg-type]
        columns = np.append(model.edges, nodes)
        self.matrix = csc_array((np.arange(1.0, len(rows) + 1), (rows, columns)))
        self.entry_order = self.matrix.data.astype(np.int64) - 1

    def step(self, linearised: Linearised) -> Floats:
        """(E, 2) the move of each message."""
        change, slope = linearised
        if np.abs(change).max() > _LARGEST_CHANGE:
            return np.zeros_like(change)
        self._adapt_radius(np.square(change).sum())
        stiffness = 1 + max(np.abs(change).max() / self.radius, _LEAST_STIFFENING)

        # δ = own + by_sender · u_i + by_receiver · u_j
        loop_gain = slope * _reverse(slope)
        determinant = stiffness**2 - loop_gain
        own = (stiffness * change - slope * _reverse(change)) / determinant
        by_sender = stiffness * slope / determinant
        by_receiver = -loop_gain / determinant

        counts = self.problem.edge_counts[:, None]
        diagonal = self.problem.totals - self._sum_incoming(counts * by_receiver)
        self.matrix.data = np.append(-counts * by_sender, diagonal)[self.entry_order]
        shifts = self._solve(self._sum_incoming(counts * own), diagonal)

        senders_shift = shifts[self.model.edges]
        move = own + by_sender * senders_shift + by_receiver * _reverse(senders_shift)
        broke_down = not np.abs(move).max() < _BREAKDOWN * self.radius
        return np.zeros_like(move) if broke_down else move

    def _adapt_radius(self, error: float) -> None:
        if error <= _SETBACK * self.last_error:
            self.radius = min(_GROWTH * self.radius, _LARGEST_RADIUS)
        else:
            self.radius /= _SHRINKAGE
        self.last_error = error

    def _sum_incoming(self, values: Floats) -> Floats:
        return self.model.sum_at_nodes(_reverse(values))

    def _solve(self, target: Floats, diagonal: Floats) -> Floats:
        if not self.factorise:
            scaling = diags_array(1 / diagonal)
            shifts, _ = bicgstab(self.matrix, target, rtol=_SOLVER_TOL, maxiter=_SOLVER_STEPS, M=scaling)
            return shifts
        try:
            return factorise(self.matrix, _PIVOTING).solve(target)
        except RuntimeError:  # singular to working precision: leave the nodes where they are
            return np.zeros_like(target)
