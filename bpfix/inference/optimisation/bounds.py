"""Two upper bounds on the log-weight of any state. Each holds wherever its iteration stops."""

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, interruptibly, stopping
from bpfix.inference.effort import Effort
from bpfix.model import IsingModel, Potentials
from bpfix.model.topology import Adjacency, adjacency

_WORK_PER_EDGE = 40  # of a pass there and back
_STALLED = 1e-3  # a pass that closes less of the gap than this is the last
_RANK, _ROUNDS = 16, 100  # of the vectors that stand in for spins, and of their updates
_WORK_PER_CUBE = 0.1  # of the nodes, for the eigenvalues of a dense matrix


def pairwise_bound(model: IsingModel, effort: Effort, slack: float) -> tuple[float, Floats]:
    """The bound of tree-reweighted max-product (Kolmogorov 2006), and the best state that it suggests.

    It meets the best log-weight if no loop is frustrated.
    """
    work = _WORK_PER_EDGE * model.n_edges
    bound, state, n_passes = _descend(model.potentials, max(int(effort.left / work), 1), slack)
    effort.spend(n_passes * work)
    return bound, state


@leaf
def _pass_through(model: Potentials, graph: Adjacency, shifts: Floats, state: Floats, direction: int) -> None:
    """Each node takes its edges' preferences, hands them on to the edges ahead, and chooses its spin."""
    n_nodes = len(model.fields)
    for step in range(n_nodes):
        node = step if direction > 0 else n_nodes - 1 - step
        field = choice = model.fields[node]
        n_ahead = 0
        for slot in range(graph.start[node], graph.start[node + 1]):
            edge, other = graph.via[slot], graph.neighbours[slot]
            side, coupling = np.int64(model.edges[edge, 1] == node), model.couplings[edge]
            far = shifts[edge, 1 - side]
            shifts[edge, side] = (abs(coupling - far) - abs(coupling + far)) / 2
            field += shifts[edge, side]
            is_ahead = (other - node) * direction > 0
            choice += shifts[edge, side] if is_ahead else coupling * state[other]
            n_ahead += is_ahead
        state[node] = 1.0 if choice >= 0 else -1.0
        n_behind = graph.start[node + 1] - graph.start[node] - n_ahead
        for slot in range(graph.start[node], graph.start[node + 1]):
            if (graph.neighbours[slot] - node) * direction > 0:
                edge = graph.via[slot]
                shifts[edge, np.int64(model.edges[edge, 1] == node)] -= field / max(n_ahead, n_behind)


@helper
def _bound_and_weight(model: Potentials, shifts: Floats, state: Floats) -> tuple[float, float]:
    """Move a part a of each edge (i, j) into θ_i, and b into θ_j. Then each term is maximised on its own:

    log-weight ≤ Σ_i |θ_i + Σ a| + Σ_ij max (J x y - a x - b y).
    """
    fields = model.fields.copy()
    bound = log_weight = model.constant
    for edge, coupling in enumerate(model.couplings):
        i, j, a, b = model.edges[edge, 0], model.edges[edge, 1], shifts[edge, 0], shifts[edge, 1]
        fields[i] += a
        fields[j] += b
        bound += max(coupling + abs(a + b), abs(a - b) - coupling)
        log_weight += coupling * state[i] * state[j]
    for node, field in enumerate(model.fields):
        bound += abs(fields[node])
        log_weight += field * state[node]
    return bound, log_weight


@long_kernel
def _descend(stop: Stop, model: Potentials, max_passes: int, slack: float) -> tuple[float, Floats, int]:
    graph = adjacency(model.edges, len(model.fields))
    shifts, state = np.zeros((len(model.edges), 2)), np.zeros(len(model.fields))
    bound, record, best, n_passes = np.inf, -np.inf, state, 0
    while n_passes < max_passes and not stopping(stop):
        for direction in range(1, -2, -2):
            _pass_through(model, graph, shifts, state, direction)
        n_passes += 1
        previous = bound
        bound, log_weight = _bound_and_weight(model, shifts, state)
        if log_weight > record:
            record, best = log_weight, state.copy()
        if bound - record <= slack or previous - bound < _STALLED * (bound - record):
            break
    return bound, best, n_passes


def spectral_bound(model: IsingModel, effort: Effort, seed: int) -> float:
    """The semidefinite bound, which is far better on frustrated models; infinite if it is too costly.

    With the fields as couplings to one more spin, the log-weight is x'Ax ≤ Σ d_i + (N + 1) λ_max(A - diag d)
    for any d. A good d comes from relaxing the spins to unit vectors (Burer and Monteiro 2003).
    """
    from scipy.sparse import csr_array

    size = model.n_nodes + 1
    work = _WORK_PER_CUBE * size**3 + _ROUNDS * _RANK * 2 * (model.n_edges + 2 * size)
    if work > effort.left:
        return np.inf
    effort.spend(work)
    to_last = np.column_stack([np.arange(size - 1), np.full(size - 1, size - 1)])
    weights = np.append(model.couplings, model.fields)
    scale = np.abs(weights).max()
    matrix = csr_array((weights / scale / 2, tuple(np.concatenate([model.edges, to_last]).T)), (size, size))
    matrix = matrix + matrix.T
    vectors = np.random.default_rng(seed).normal(size=(size, _RANK))
    for _ in range(_ROUNDS):
        pulls = matrix @ vectors
        vectors = pulls + vectors * (np.linalg.norm(pulls, axis=1, keepdims=True) / 2 + np.finfo(float).eps)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    diagonal = (vectors * (matrix @ vectors)).sum(axis=1)
    largest = interruptibly(np.linalg.eigvalsh, matrix.toarray() - np.diag(diagonal))[-1]
    return float(scale * (diagonal.sum() + size * largest) + model.constant)
