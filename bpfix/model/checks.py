"""From what a user passes to the arrays of a valid model."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true

_LARGEST_SUM = 2e307  # of the couplings or of the fields: log Z itself has to be finite


def finite_vector(name: str, values: ArrayLike) -> Floats:
    try:
        vector = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise BpfixError(f"{name} must be numbers: {error}") from None
    if vector.ndim != 1:
        raise BpfixError(f"{name} must be one-dimensional, not of shape {vector.shape}")
    if not len(vector):
        return vector
    worst = np.abs(vector).argmax()  # or the first NaN
    if not abs(float(vector[worst])) * len(vector) < _LARGEST_SUM:
        raise BpfixError(f"{name} must be finite and have a finite sum, but entry {worst} is {vector[worst]}")
    return vector


def finite_constant(constant: float) -> float:
    if not (isinstance(constant, (float, Real)) and math.isfinite(constant)):
        raise BpfixError(f"constant must be a finite number, not {constant!r}")
    return float(constant)


def distinct_labels(labels: Sequence[Hashable] | None, n_nodes: int) -> Sequence[Hashable]:
    if labels is None:
        return range(n_nodes)
    labels = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
    if len(labels) != n_nodes:
        raise BpfixError(f"there are {n_nodes} nodes but {len(labels)} labels")
    if len(set(labels)) != n_nodes:
        raise BpfixError(f"two nodes have the label {Counter(labels).most_common(1)[0][0]!r}")
    return labels


def simple_edges(pairs: ArrayLike, labels: Sequence[Hashable]) -> Ints:
    try:
        given = np.asarray(pairs)
    except ValueError:
        raise BpfixError("edges must be pairs of node indices, of shape (E, 2)") from None
    if not given.size:
        return np.empty((0, 2), np.int64)
    if given.ndim != 2 or given.shape[1] != 2:
        raise BpfixError(f"edges must have shape (E, 2), not {given.shape}")
    if given.dtype.kind not in "iu" and not (given.dtype.kind == "f" and (given == given.round()).all()):
        raise BpfixError("edges must hold whole node indices; give names as labels")
    n_nodes = len(labels)
    for stray in (given.flat[given.argmin()], given.flat[given.argmax()]):
        if not 0 <= stray < n_nodes:
            raise BpfixError(f"an edge names node {stray}, but the fields define nodes 0 to {n_nodes - 1}")
    edges = given.astype(np.int64, order="C")
    if (loop := first_true(edges[:, 0] == edges[:, 1])) is not None:
        raise BpfixError(f"an edge joins node {labels[edges[loop, 0]]!r} to itself")
    if (repeat := first_repeat(pair_keys(edges, n_nodes))) is not None:
        i, j = divmod(repeat, n_nodes)
        raise BpfixError(f"the edge ({labels[i]!r}, {labels[j]!r}) is listed twice")
    return edges


def pair_keys(pairs: Ints, n_nodes: int) -> Ints:
    """One number for each pair, whatever its direction."""
    return np.minimum(pairs[:, 0], pairs[:, 1]) * n_nodes + np.maximum(pairs[:, 0], pairs[:, 1])


def first_repeat(keys: Ints) -> int | None:
    """The lowest key that occurs twice."""
    ascending = np.sort(keys)
    repeat = first_true(ascending[1:] == ascending[:-1])
    return None if repeat is None else int(ascending[repeat])


def observed_spins(spins: ArrayLike | None, n_nodes: int) -> Ints:
    if spins is None:
        return np.zeros(n_nodes, np.int64)
    given = finite_vector("observed", spins)
    if len(given) != n_nodes or not np.isin(given, (-1, 0, 1)).all():
        raise BpfixError(f"observed must hold -1, +1 or 0 (not observed) for each of the {n_nodes} nodes")
    return given.astype(np.int64)
