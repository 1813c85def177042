"""Products and factorisations of small matrices.

An SVD would cut a little closer, but is far slower at this size, and loses every entry below 10⁻¹⁶ of the
largest. Gram-Schmidt keeps their digits, and strongly coupled models depend on them.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.jit import helper, reordering

_ROUNDING = 1e-14


class Factors(NamedTuple):
    """matrix ≈ weights @ basis."""

    weights: Floats
    basis: Floats  # orthonormal rows


@reordering
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@reordering
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@reordering
def _add_product(result: Floats, left: Floats, right: Floats) -> None:
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            if left[row, inner]:  # the frontier's matrices are largely zeros
                add_multiple(result[row], left[row, inner], right[inner])


@helper
def multiply(left: Floats, right: Floats) -> Floats:
    result = np.zeros((left.shape[0], right.shape[1]))
    _add_product(result, left, right)
    return result


@helper
def transposed(matrix: Floats) -> Floats:
    return matrix.T.copy()


@reordering
def _take_away(target: Floats, factor: float, source: Floats) -> None:
    """target -= factor · source. Mere rounding becomes 0, or it would pass for a direction of its own."""
    for index in range(len(target)):
        difference = target[index] - factor * source[index]
        target[index] = difference if abs(difference) > _ROUNDING * abs(target[index]) else 0.0


@reordering
def _peel(rest: Floats, weights: Floats, basis: Floats, squares: Floats, cutoff: float, refine: bool) -> int:
    """Move one direction after another from `rest` into the factors, and return how many it took.

    To `refine` a direction is one step of the power method, which brings it close to the SVD's.
    """
    floor = 0.0
    for rank in range(len(basis)):
        longest, total = 0, 0.0
        for row in range(len(rest)):
            squares[row] = dot(rest[row], rest[row])
            longest = row if squares[row] > squares[longest] else longest
            total += squares[row]
        if not rank:
            floor = cutoff * cutoff * total
        if not total > floor:
            return rank
        direction = basis[rank]
        for row in range(len(rest)):
            if refine or row == longest:
                add_multiple(direction, dot(rest[row], rest[longest]) / squares[longest], rest[row])
        scale = 1 / np.sqrt(dot(direction, direction))
        for index in range(len(direction)):
            direction[index] *= scale
        for row in range(len(rest)):
            weights[rank, row] = dot(rest[row], direction)
            _take_away(rest[row], weights[rank, row], direction)
    return len(basis)


@helper
def low_rank(matrix: Floats, max_rank: int, cutoff: float) -> Factors:
    """Gram-Schmidt on the longest remaining row, until what is left is below `cutoff` times the whole."""
    n_rows, n_columns = matrix.shape
    most = min(n_rows, n_columns, max_rank)
    weights, basis = np.zeros((most, n_rows)), np.zeros((most, n_columns))
    is_lossy = most < min(n_rows, n_columns)
    rank = max(_peel(matrix.copy(), weights, basis, np.empty(n_rows), cutoff, is_lossy), 1)
    return Factors(transposed(weights[:rank]), basis[:rank])
