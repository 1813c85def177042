"""The two passes over a contraction tree.

Up:    result = Σ left · right, which is scaled down. The logarithms of all scales add up to log Z.
Down:  outside(left) = Σ outside(result) · right, and likewise for the right. A leaf times its outside is the
       marginal of its nodes.

Each outside takes the place of its table, which is not needed again.
"""

import math

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.jit import helper, leaf, reordering, shared_leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.effort import WORK
from bpfix.inference.exact.contraction import products
from bpfix.inference.exact.contraction.products import WEIGHTS, Loops, make_loops, zero_of
from bpfix.inference.exact.contraction.schedule import LEFT, RESULT, RIGHT, SIZE, UPWARD_SHARE, Schedule

SMALLEST = 1e-150  # of the weights in a scaled table, so that the product of two cannot underflow


@helper
def table_in(schedule: Schedule, memory: Floats, table: int) -> Floats:
    return memory[schedule.place[table] : schedule.place[table] + schedule.size[table]]


@shared_leaf
def set_up(loops: Loops, schedule: Schedule, index: int, roles: tuple[int, int, int]) -> int:
    """Prepare a step's product, with these tables as the target, first and second. Counts its axes."""
    step = schedule.steps[index]
    tables = len(schedule.steps) + 1 + index, step["left"], step["right"]
    for role in range(len(roles)):
        loops.place[role] = schedule.place[tables[roles[role]]]
        for axis in range(step["n_axes"]):
            loops.axes[axis, role] = schedule.axes[step["first_axis"] + axis, roles[role]]
    for axis in range(step["n_axes"]):
        loops.axes[axis, products.SIZE] = schedule.axes[step["first_axis"] + axis, SIZE]
    return step["n_axes"]


@helper
def _multiply(
    stop: Stop, arithmetic: int, loops: Loops, n_axes: int, uses_matrices: bool, memory: Floats
) -> None:
    if uses_matrices:
        products.multiply_as_matrices(stop, arithmetic, loops, n_axes, memory)
    else:
        products.multiply_in_a_loop(stop, arithmetic, loops, n_axes, memory)


@reordering
def _sum_of(table: Floats) -> float:
    total = 0.0
    for entry in range(len(table)):
        total += table[entry]
    return total


@leaf
def _largest_of(table: Floats) -> float:
    largest = -np.inf
    for entry in range(len(table)):
        largest = max(largest, table[entry])
    return largest


@shared_leaf
def _scale_down(arithmetic: int, table: Floats, stand_in: float) -> tuple[float, bool]:
    """Returns the logarithm of the scale, and whether some weight was too small and got the stand-in."""
    if arithmetic != WEIGHTS:
        largest = _largest_of(table)
        for entry in range(len(table) if largest > -np.inf else 0):
            table[entry] -= largest
        return largest, False
    total, was_small = _sum_of(table), False
    if not total:
        return -np.inf, False
    for entry in range(len(table)):
        weight = table[entry] * (1 / total)
        is_small = (table[entry] > 0) & (weight < SMALLEST)
        table[entry] = stand_in if is_small else weight
        was_small |= is_small
    return math.log(total), was_small


@leaf
def _load(arithmetic: int, logs: Floats, table: Floats, stand_in: float) -> tuple[float, bool]:
    """Like `_scale_down`, for a leaf."""
    largest, was_small = _largest_of(logs), False
    for entry in range(len(table) if largest > -np.inf else 0):
        table[entry] = logs[entry] - largest
        if arithmetic == WEIGHTS:
            is_small = -np.inf < table[entry] < math.log(SMALLEST)
            table[entry] = stand_in if is_small else math.exp(table[entry])
            was_small |= is_small
    return largest, was_small


@long_kernel
def go_up(
    stop: Stop,
    arithmetic: int,
    schedule: Schedule,
    logs: Floats,
    stand_in: float,
    repeated_segment: int,
    memory: Floats,
    scales: Floats,
    meter: Floats,
) -> bool:
    """Do all steps, or only repeat a segment unless that is -1. Stops at a table of zeros, whose scale is -∞.

    Returns whether a weight below SMALLEST was replaced by the `stand_in`.
    """
    loops, n_leaves, was_small = make_loops(schedule.most_states), len(schedule.steps) + 1, False
    is_repeat, first, end = repeated_segment >= 0, 0, len(schedule.steps)
    if is_repeat:
        first, end = schedule.segment_start[repeated_segment], schedule.segment_start[repeated_segment + 1]
    for table in range(0 if is_repeat else n_leaves):
        given, loaded = table_in(schedule, logs, table), table_in(schedule, memory, table)
        scales[table], is_small = _load(arithmetic, given, loaded, stand_in)
        was_small |= is_small
        if scales[table] == -np.inf:
            return was_small
    for index in range(first, end):
        step, result = schedule.steps[index], table_in(schedule, memory, n_leaves + index)
        if is_repeat and step["is_kept"]:
            continue
        result[:] = zero_of(arithmetic)
        n_axes = set_up(loops, schedule, index, (RESULT, LEFT, RIGHT))
        _multiply(stop, arithmetic, loops, n_axes, step["uses_matrices"], memory)
        scales[n_leaves + index], is_small = _scale_down(arithmetic, result, stand_in)
        was_small |= is_small
        meter[WORK] += int(UPWARD_SHARE * step["work"])
        if scales[n_leaves + index] == -np.inf or stopping(stop):
            break
    return was_small


@shared_leaf
def _replace(arithmetic: int, table: Floats, outside: Floats, scale: float, is_leaf: bool) -> None:
    """A leaf becomes its marginal, and a result the outside of what it was before it was scaled down.

    The outside of a weight of 0 does not matter, and may have overflowed.
    """
    if arithmetic != WEIGHTS:
        for entry in range(len(table)):
            table[entry] = math.exp(table[entry] + outside[entry]) if is_leaf else outside[entry] - scale
        return
    shrink = 1.0 if is_leaf else math.exp(-scale)
    for entry in range(len(table)):
        table[entry] = outside[entry] * (table[entry] if is_leaf else shrink) if table[entry] else 0.0


@long_kernel
def go_down(
    stop: Stop,
    arithmetic: int,
    schedule: Schedule,
    segment: int,
    memory: Floats,
    scales: Floats,
    meter: Floats,
) -> None:
    loops, n_leaves = make_loops(schedule.most_states), len(schedule.steps) + 1
    if schedule.segment_start[segment + 1] == len(schedule.steps):  # at the root, the outside is 1
        memory[schedule.place[-1]] = math.exp(-scales[-1]) if arithmetic == WEIGHTS else -scales[-1]
    for index in range(schedule.segment_start[segment + 1] - 1, schedule.segment_start[segment] - 1, -1):
        step = schedule.steps[index]
        left, right = step["left"], step["right"]
        for_left, for_right = schedule.scratch, schedule.scratch + schedule.size[left]
        memory[for_left : for_right + schedule.size[right]] = zero_of(arithmetic)
        for roles, place in (((LEFT, RESULT, RIGHT), for_left), ((RIGHT, RESULT, LEFT), for_right)):
            n_axes = set_up(loops, schedule, index, roles)
            loops.place[products.TARGET] = place
            _multiply(stop, arithmetic, loops, n_axes, step["uses_matrices"], memory)
        if stopping(stop):
            return
        for table, place in ((left, for_left), (right, for_right)):
            _replace(
                arithmetic, table_in(schedule, memory, table), memory[place:], scales[table], table < n_leaves
            )
        meter[WORK] += int((1 - UPWARD_SHARE) * step["work"])
