"""The one operation of a contraction: target += Σ first · second, over the axes that the target lacks.

The tables lie in one memory, and each axis has a size and a stride in each table; 0 where a table lacks it.
So the step up the tree, and the two steps back down, are the same product with other roles.

A few axes make a *tile*, whose places in the tables are listed once, and a counter runs over the other axes.
Where each entry is used many times, the tile is copied into matrices, which BLAS multiplies.
"""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import helper, leaf, shared_leaf
from bpfix.compiled.threads import Stop, stopping
from bpfix.model.structure import MOST_AXES

# What the tables hold: weights; their logarithms; or those, where a sum keeps only its largest term.
WEIGHTS, LOGARITHMS, MAXIMA = range(3)
# The columns for an axis: its strides in the three tables, and its size.
TARGET, FIRST, SECOND, SIZE = range(4)

_LOOP_TILE = 256  # products
_MATRIX_TILE = 2**15  # entries of each table, so that they stay in the cache
_SIDES = (16, 64, 256)  # the rows, columns and terms of the matrices grow to each of these in turn
_CACHE_LINE, _RUN = 8, 64  # entries
_IN_TABLE, _IN_TILE = range(2)
_SMALLEST_FOR_BLAS = 512  # products of two matrices
_BATCH, _ROW, _COLUMN, _TERM, _OUTSIDE = range(5)  # what an axis is to the matrices


class Loops(NamedTuple):
    """A product to be computed, and room for doing so."""

    axes: Ints  # (axis, 4) with the innermost last
    place: Ints  # (3,) where the present tile starts in each table
    counter: Ints  # (axis,)
    tile: Array  # (3, product) places from there; unsigned, which spares a check at each use


@helper
def make_loops(most_states: int) -> Loops:
    tile = np.empty((3, max(most_states, _LOOP_TILE)), np.uint64)
    return Loops(np.full((MOST_AXES, 4), 0), np.full(3, 0), np.full(MOST_AXES, 0), tile)


@leaf
def zero_of(arithmetic: int) -> float:
    return 0.0 if arithmetic == WEIGHTS else -np.inf


@leaf
def _plus_product(arithmetic: int, total: float, first: float, second: float) -> float:
    if arithmetic == WEIGHTS:
        return total + first * second
    high, low = max(total, first + second), min(total, first + second)
    return high if arithmetic == MAXIMA or low == -np.inf else high + math.log1p(math.exp(low - high))


@leaf
def advance(loops: Loops, n_axes: int) -> bool:
    """Count on over the first axes, and move the places along. False once they are back at the start."""
    for axis in range(n_axes - 1, -1, -1):
        is_carried = loops.counter[axis] + 1 == loops.axes[axis, SIZE]
        change = -loops.counter[axis] if is_carried else 1
        loops.counter[axis] += change
        for table in (TARGET, FIRST, SECOND):
            loops.place[table] += change * loops.axes[axis, table]
        if not is_carried:
            return True
    return False


@leaf
def extend(places: Array, count: int, size: int, stride: int) -> None:
    """Add an axis to a list of places, as the one that changes slowest."""
    for state in range(1, size):
        added, shift = places[state * count :], np.uint64(state * stride)
        for index in range(count):
            added[index] = places[index] + shift


@shared_leaf
def multiply_in_a_loop(stop: Stop, arithmetic: int, loops: Loops, n_axes: int, memory: Floats) -> None:
    axes, n_outer, count = loops.axes, n_axes, 1
    while n_outer and (count == 1 or count * axes[n_outer - 1, SIZE] <= _LOOP_TILE):
        n_outer -= 1
        count *= axes[n_outer, SIZE]
    for table in (TARGET, FIRST, SECOND):
        loops.tile[table, 0], count = 0, 1
        for is_summed in (False, True):  # sums come last, so that no addition waits for the one before
            for axis in range(n_axes - 1, n_outer - 1, -1):
                if (axes[axis, TARGET] == 0) == is_summed:
                    extend(loops.tile[table], count, axes[axis, SIZE], axes[axis, table])
                    count *= axes[axis, SIZE]

    in_target, in_first, in_second = loops.tile[TARGET], loops.tile[FIRST], loops.tile[SECOND]
    while True:
        target = memory[loops.place[TARGET] :]
        first = memory[loops.place[FIRST] :]
        second = memory[loops.place[SECOND] :]
        for index in range(count):
            entry = in_target[index]
            target[entry] = _plus_product(
                arithmetic, target[entry], first[in_first[index]], second[in_second[index]]
            )
        if not advance(loops, n_outer) or stopping(stop):
            return


@leaf
def _kind_of(axis: Ints) -> int:
    if axis[TARGET] == 0:
        return _TERM
    if axis[SECOND] == 0:
        return _ROW
    return _COLUMN if axis[FIRST] == 0 else _BATCH


@helper
def _choose_tile(axes: Ints) -> tuple[Ints, Ints]:
    """What each axis is to the matrices, and how many batches, rows, columns and terms these have.

    Whole cache lines come first, then matrices that are about square, and then whatever else fits.
    """
    kinds, shape = np.full(len(axes), _OUTSIDE), np.full(4, 1)
    for side in (0, *_SIDES, _MATRIX_TILE):
        for axis in range(len(axes) - 1, -1, -1):
            kind, size = _kind_of(axes[axis]), axes[axis, SIZE]
            if kinds[axis] != _OUTSIDE:
                continue
            shape[kind] *= size
            largest = (
                shape[_ROW] * shape[_COLUMN] * shape[_TERM] // min(shape[_ROW], shape[_COLUMN], shape[_TERM])
            )
            fits = shape[_BATCH] * largest <= _MATRIX_TILE
            if side == 0:
                is_taken = fits and _is_within_a_line(axes[axis])
            elif kind == _BATCH:
                is_taken = fits and side == _MATRIX_TILE
            else:
                is_taken = (fits and shape[kind] <= side) or shape[kind] == size
            if is_taken:
                kinds[axis] = kind
            else:
                shape[kind] //= size
    return kinds, shape


@leaf
def _is_within_a_line(axis: Ints) -> bool:
    return 0 < axis[TARGET] < _CACHE_LINE or 0 < axis[FIRST] < _CACHE_LINE or 0 < axis[SECOND] < _CACHE_LINE


class _Matrices(NamedTuple):
    """A table's tile. It is copied in runs, in the table's own order, which suits the cache."""

    values: Floats  # (batch, row, column)
    flat: Floats  # the same memory
    runs: Array  # (2, run) where each starts, in the table and in `flat`
    in_run: Array  # (2, entry) the places from there


@helper
def _matrices(axes: Ints, kinds: Ints, shape: Ints, table: int, rows: int, columns: int) -> _Matrices:
    strides, n_entries = np.full(len(axes), 0), 1  # in `flat`
    for kind in (columns, rows, _BATCH):
        for axis in range(len(axes) - 1, -1, -1):
            if kinds[axis] == kind:
                strides[axis] = n_entries
                n_entries *= axes[axis, SIZE]
    first_in_run, length = len(axes), 1
    while first_in_run and length < _RUN:
        first_in_run -= 1
        length *= axes[first_in_run, SIZE] if strides[first_in_run] else 1
    runs = _places(axes[:first_in_run], table, strides[:first_in_run], n_entries // length)
    in_run = _places(axes[first_in_run:], table, strides[first_in_run:], length)
    flat = np.empty(n_entries)
    return _Matrices(flat.reshape(shape[_BATCH], shape[rows], shape[columns]), flat, runs, in_run)


@helper
def _places(axes: Ints, table: int, strides: Ints, n_places: int) -> Array:
    places, count = np.zeros((2, n_places), np.uint64), 1
    for axis in range(len(axes) - 1, -1, -1):
        if strides[axis]:
            extend(places[_IN_TABLE], count, axes[axis, SIZE], axes[axis, table])
            extend(places[_IN_TILE], count, axes[axis, SIZE], strides[axis])
            count *= axes[axis, SIZE]
    return places


@shared_leaf
def _copy_in(matrices: _Matrices, table: Floats) -> None:
    _, flat, runs, in_run = matrices
    for run in range(runs.shape[1]):
        source, target = table[runs[_IN_TABLE, run] :], flat[runs[_IN_TILE, run] :]
        for index in range(in_run.shape[1]):
            target[in_run[_IN_TILE, index]] = source[in_run[_IN_TABLE, index]]


@shared_leaf
def _add_back(arithmetic: int, matrices: _Matrices, table: Floats) -> None:
    _, flat, runs, in_run = matrices
    one = 1.0 if arithmetic == WEIGHTS else 0.0
    for run in range(runs.shape[1]):
        totals, source = table[runs[_IN_TABLE, run] :], flat[runs[_IN_TILE, run] :]
        for index in range(in_run.shape[1]):
            entry = in_run[_IN_TABLE, index]
            totals[entry] = _plus_product(arithmetic, totals[entry], source[in_run[_IN_TILE, index]], one)


@shared_leaf
def _multiply_small(arithmetic: int, first: Floats, second: Floats, target: Floats) -> None:
    for batch in range(len(target)):
        for row in range(target.shape[1]):
            totals = target[batch, row]
            totals[:] = zero_of(arithmetic)
            for term in range(first.shape[2]):
                factor, others = first[batch, row, term], second[batch, term]
                for column in range(len(totals)):
                    totals[column] = _plus_product(arithmetic, totals[column], factor, others[column])


@helper
def multiply_as_matrices(stop: Stop, arithmetic: int, loops: Loops, n_axes: int, memory: Floats) -> None:
    axes = loops.axes[:n_axes]
    kinds, shape = _choose_tile(axes)
    first = _matrices(axes, kinds, shape, FIRST, _ROW, _TERM)
    second = _matrices(axes, kinds, shape, SECOND, _TERM, _COLUMN)
    target = _matrices(axes, kinds, shape, TARGET, _ROW, _COLUMN)
    for axis in range(n_axes):
        if kinds[axis] != _OUTSIDE:
            axes[axis, SIZE] = 1  # so the counter passes over it
    uses_blas = arithmetic == WEIGHTS and shape[_ROW] * shape[_COLUMN] * shape[_TERM] >= _SMALLEST_FOR_BLAS
    first_at = second_at = -1
    while True:
        if first_at != loops.place[FIRST]:
            _copy_in(first, memory[loops.place[FIRST] :])
        if second_at != loops.place[SECOND]:
            _copy_in(second, memory[loops.place[SECOND] :])
        first_at, second_at = loops.place[FIRST], loops.place[SECOND]
        if uses_blas:
            for batch in range(shape[_BATCH]):
                np.dot(first.values[batch], second.values[batch], target.values[batch])
        else:
            _multiply_small(arithmetic, first.values, second.values, target.values)
        _add_back(arithmetic, target, memory[loops.place[TARGET] :])
        if not advance(loops, n_axes) or stopping(stop):
            return
