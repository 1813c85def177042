"""Sparse linear algebra on a model's graph."""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotri
from scipy.sparse import csc_array, diags_array, tril
from scipy.sparse.linalg import SuperLU, splu

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, interruptibly, stopping
from bpfix.inference.exact.junction_tree.planning import plan_for
from bpfix.model import IsingModel
from bpfix.model.topology import as_sparse, components

WIDEST_FACTORISED = 250  # on a wider graph, the factors fill up
_HUB_DEGREE = 1000  # minimum degree takes time in the square of a degree; COLAMD sets such nodes aside
_QUICK_NODES = 1000
_PANEL = 2  # columns at once; these matrices are too sparse for more


def can_factorise(model: IsingModel, most_nodes: int) -> bool:
    """Whether each component is narrow, or has at most this many nodes."""
    if model.n_nodes <= most_nodes:
        return True
    plan = plan_for(model)
    return bool(((plan.widths <= WIDEST_FACTORISED) | (np.bincount(plan.component) <= most_nodes)).all())


def factorise(matrix: csc_array, pivoting: float) -> SuperLU:
    """A pivot stays on the diagonal unless it is less than `pivoting` times the largest in its column."""
    order = "COLAMD" if np.diff(matrix.indptr).max() > _HUB_DEGREE else "MMD_AT_PLUS_A"
    call = partial(splu, matrix, order, pivoting, panel_size=_PANEL, options={"SymmetricMode": True})
    return call() if matrix.shape[0] < _QUICK_NODES else interruptibly(call)


def effective_resistances(edges: Ints, n_nodes: int) -> Floats:
    """Z_ii + Z_jj - 2 Z_ij for each edge. Z inverts the Laplacian, with a node per component grounded."""
    grounded = np.unique(components(edges, n_nodes), return_index=True)[1]
    adjacent, degrees = as_sparse(edges, n_nodes), np.bincount(np.append(edges, grounded)).astype(float)
    factors = factorise(csc_array(diags_array(degrees) - adjacent - adjacent.T), pivoting=0)
    below = csc_array(tril(factors.L, -1))
    below.sort_indices()
    pivots, diagonal, entries = factors.U.diagonal(), np.empty(n_nodes), np.zeros(below.nnz)
    n_sparse = _invert_dense_corner(below, pivots, diagonal, entries)
    _invert_columns(below.indptr, below.indices, below.data, pivots[:n_sparse], diagonal, entries)
    inverse = csc_array((entries, below.indices, below.indptr), below.shape)
    earlier, later = np.sort(factors.perm_c[edges]).T
    return diagonal[earlier] + diagonal[later] - 2 * inverse[later, earlier]


def _invert_dense_corner(below: csc_array, pivots: Floats, diagonal: Floats, entries: Floats) -> int:
    """The last columns of L are full, and LAPACK is far quicker at those. Returns how many come before."""
    is_full = np.diff(below.indptr) == np.arange(len(pivots))[::-1]
    first = int(np.flatnonzero(~is_full).max(initial=-1)) + 1
    cholesky = (below[first:, first:].toarray() + np.eye(len(pivots) - first)) * np.sqrt(pivots[first:])
    corner, _ = interruptibly(partial(dpotri, cholesky, lower=True))
    diagonal[first:] = corner.diagonal()
    entries[below.indptr[first] :] = corner.T[np.triu_indices(len(corner), 1)]
    return first


@long_kernel
def _invert_columns(
    stop: Stop, start: Array, rows: Array, factor: Floats, pivots: Floats, diagonal: Floats, entries: Floats
) -> None:
    """The diagonal of Z = (L D L')⁻¹, and its entries where L has some (Takahashi, Fagan and Chin 1973):

    Z_ij = δ_ij / D_j - Σ_{k > j} Z_ik L_kj.
    """
    slot_of = np.full(len(diagonal), -1)  # of each row in the current column
    for column in range(len(pivots) - 1, -1, -1):
        if stopping(stop):
            break
        own = range(start[column], start[column + 1])
        for slot in own:
            slot_of[rows[slot]] = slot
        for slot in own:
            k = rows[slot]
            entries[slot] -= diagonal[k] * factor[slot]
            for known in range(start[k], start[k + 1]):
                other = slot_of[rows[known]]
                if other >= 0:
                    entries[other] -= entries[known] * factor[slot]
                    entries[slot] -= entries[known] * factor[other]
        diagonal[column] = 1 / pivots[column]
        for slot in own:
            diagonal[column] -= factor[slot] * entries[slot]
            slot_of[rows[slot]] = -1
