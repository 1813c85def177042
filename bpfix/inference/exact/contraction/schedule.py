"""From a tree to what the kernels follow: each step's axes, and each table's place in the memory.

The way back down needs the results of the way up. Where these do not all fit, the steps are cut into
*segments* that share their memory. Only the results that a later segment uses are kept, and the way down
computes the others again.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Ints, Mask
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import kernel
from bpfix.inference.exact.contraction.costs import work_in_a_loop, work_in_blas, work_of_steps
from bpfix.inference.exact.contraction.tree import Tree, nodes_of
from bpfix.model.structure import starts_of

RESULT, LEFT, RIGHT, SIZE, NODE = range(5)  # the columns for an axis: its strides in three tables, and so on
UPWARD_SHARE = 1 / 3  # of a step's work
ENTRY_BYTES = 8
# A tree this large, and this many times its largest table, computes results twice sooner than it gets memory.
_CACHE_BYTES, _LONG, _SEGMENTS_PER_CACHE = 2**25, 30, 4
_FEWEST_FOR_MATRICES = 4096  # products

STEP = np.dtype(
    [
        ("left", np.int64),
        ("right", np.int64),
        ("first_axis", np.int64),
        ("n_axes", np.int64),
        ("n_summed", np.int64),  # these axes come first
        ("work", np.float64),
        ("uses_matrices", np.bool_),
        ("is_kept", np.bool_),  # whether its result has a place of its own
    ],
    align=True,
)


class Schedule(NamedTuple):
    steps: np.ndarray  # of STEP
    axes: Ints  # (axis, 5) those of one step after the other
    place: Ints  # (table,)
    size: Ints  # (table,)
    segment_start: Ints  # (segment + 1,)
    scratch: int  # the place of room for two tables, which comes last
    n_entries: int  # of the whole memory
    most_states: int


class Segments(NamedTuple):
    of_step: Ints
    is_kept: Mask
    n_bytes: float  # of the results and the scratch room, without the leaves
    work: float


def segments_within(tree: Tree, max_memory: float) -> Segments:
    """About the fewest segments that fit or, if none do, those that need the least memory."""
    best, count = _segments(tree, 1), 2
    if best.n_bytes > max(_CACHE_BYTES, _LONG * ENTRY_BYTES * tree.entries.max()):
        count = int(_SEGMENTS_PER_CACHE * best.n_bytes / _CACHE_BYTES)
        best = min(best, _segments(tree, count), key=lambda segments: segments.n_bytes)
    while best.n_bytes > max_memory and count <= len(tree.children):
        best = min(best, _segments(tree, count), key=lambda segments: segments.n_bytes)
        count += max(count // 2, 1)
    return best


def _segments(tree: Tree, count: int) -> Segments:
    n_steps = len(tree.children)
    results, work = tree.entries[-n_steps:], work_of_steps(tree)
    before = np.cumsum(results) - results
    of_step = np.minimum(count * before / results.sum(), count - 1).astype(np.int64)
    used_in = np.full(len(tree.entries), of_step[-1])
    used_in[tree.children] = of_step[:, None]
    is_kept = used_in[-n_steps:] != of_step
    n_entries = results[is_kept].sum() + np.bincount(of_step, results * ~is_kept).max() + _scratch_size(tree)
    repeated = work[(of_step < of_step[-1]) & ~is_kept].sum()
    return Segments(of_step, is_kept, ENTRY_BYTES * n_entries, work.sum() + UPWARD_SHARE * repeated)


def _scratch_size(tree: Tree) -> float:
    left, right = tree.entries[tree.children.T]
    return (left + right).max()


def schedule_of(tree: Tree, segments: Segments) -> Schedule:
    n_steps, size = len(tree.children), tree.entries.astype(np.int64)
    steps = np.zeros(n_steps, STEP)
    steps["left"], steps["right"] = tree.children.T
    steps["work"], steps["is_kept"] = work_of_steps(tree), segments.is_kept
    all_entries = size[steps["left"]] + size[steps["right"]] + size[-n_steps:]
    is_quicker = work_in_blas(tree.products, all_entries) < work_in_a_loop(tree.products)
    steps["uses_matrices"] = is_quicker & (tree.products >= _FEWEST_FOR_MATRICES)

    has_own_place = np.append(np.ones(n_steps + 1, bool), segments.is_kept)
    own = starts_of(size * has_own_place)
    shared = starts_of(size * ~has_own_place)[n_steps + 1 : -1]
    shared -= shared[np.searchsorted(segments.of_step, segments.of_step)]
    place = np.where(has_own_place, own[:-1], own[-1] + np.append(np.zeros(n_steps + 1, np.int64), shared))
    scratch = int((place + size).max())
    segment_start = np.flatnonzero(np.diff(segments.of_step, prepend=-1, append=-1))
    n_entries, most_states = scratch + int(_scratch_size(tree)), int(tree.scopes.n_states.max())
    return Schedule(steps, _lay_out(tree, steps), place, size, segment_start, scratch, n_entries, most_states)


@leaf
def _insert(tree: Tree, axes: Ints, n_axes: int, node: int) -> int:
    """Put a node among a step's axes, unless it is there, and return their number."""
    position = 0
    while position < n_axes and _rank(tree, axes[position, NODE]) < _rank(tree, node):
        position += 1
    if position < n_axes and axes[position, NODE] == node:
        return n_axes
    for axis in range(n_axes, position, -1):
        axes[axis, NODE] = axes[axis - 1, NODE]
    axes[position, NODE] = node
    return n_axes + 1


@leaf
def _rank(tree: Tree, node: int) -> int:
    """All results order their axes alike: the sooner a node is summed out, the slower it changes."""
    return tree.summed_at[node] * len(tree.summed_at) + node


@kernel
def _lay_out(tree: Tree, steps: np.ndarray) -> Ints:
    scopes, n_leaves = tree.scopes, len(steps) + 1
    n_kept_axes = len(scopes.nodes) - scopes.start[n_leaves]
    axes, n_used = np.full((n_kept_axes + len(scopes.n_states), 5), 0), 0  # each node is summed out once
    axis_of = np.empty(len(scopes.n_states), np.int64)
    for index in range(len(steps)):
        step, own, n_axes = steps[index], axes[n_used:], 0
        for table in (step["left"], step["right"]):
            for node in nodes_of(scopes, table):
                n_axes = _insert(tree, own, n_axes, node)
        step["first_axis"], step["n_axes"] = n_used, n_axes
        step["n_summed"] = n_axes - len(nodes_of(scopes, n_leaves + index))
        n_used += n_axes
        for axis in range(n_axes):
            own[axis, SIZE], axis_of[own[axis, NODE]] = scopes.n_states[own[axis, NODE]], axis
        for column, table in ((RESULT, n_leaves + index), (LEFT, step["left"]), (RIGHT, step["right"])):
            stride = 1
            for node in nodes_of(scopes, table)[::-1]:
                own[axis_of[node], column] = stride if table < n_leaves else 1
                stride *= scopes.n_states[node]
            stride = 1
            for axis in range(n_axes - 1, -1, -1):
                if table >= n_leaves and own[axis, column]:  # a leaf keeps the order of its scope
                    own[axis, column] = stride
                    stride *= own[axis, SIZE]
    return axes[:n_used]
