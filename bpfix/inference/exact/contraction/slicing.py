"""Fitting a contraction tree into the memory.

A tree that is too large is *sliced*: it is contracted once for each state of a few nodes, which then leave
all tables. Each slice may also be cut into segments, as `schedule.py` describes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bpfix.arrays import Ints
from bpfix.inference.exact.contraction.costs import work_of
from bpfix.inference.exact.contraction.schedule import Schedule, Segments, schedule_of, segments_within
from bpfix.inference.exact.contraction.search import with_steps
from bpfix.inference.exact.contraction.tree import Tree
from bpfix.model.structure import Structure, owners_of

_WORK_PER_SLICE = 300_000  # of cutting its leaves out


@dataclass(frozen=True, eq=False)
class Slices:
    nodes: Ints
    count: float
    tree: Tree  # of each
    segments: Segments

    @cached_property
    def work(self) -> float:
        return self.count * self.segments.work + (self.count - 1) * _WORK_PER_SLICE

    @cached_property
    def width(self) -> int:
        return width_of(self.tree)

    @cached_property
    def schedule(self) -> Schedule:
        return schedule_of(self.tree, self.segments)


def width_of(tree: Tree) -> int:
    """log₂ of the largest result, rounded up. With two states to a node, it is the elimination width."""
    return math.ceil(math.log2(tree.entries[-len(tree.children) :].max()))


def slices_within(structure: Structure, tree: Tree, max_memory: float, most_work: float) -> Slices | None:
    """The cheapest way to stay within the memory, if there is one within `most_work`."""
    nodes, count, best = np.empty(0, np.int64), 1.0, None
    while count * work_of(tree) + (count - 1) * _WORK_PER_SLICE <= most_work:
        slices = Slices(nodes, count, tree, segments_within(tree, max_memory))
        if slices.segments.n_bytes <= max_memory and slices.work <= most_work:
            best, most_work = slices, slices.work
            if not slices.segments.of_step.any():  # nothing is computed twice, so no further slice would pay
                break
        if (node := _heaviest_node(tree)) is None:
            break
        nodes, count = np.append(nodes, node), count * float(structure.scopes.n_states[node])
        tree = with_steps(_one_slice(structure, nodes), tree.children)
    return best


def _one_slice(structure: Structure, nodes: Ints) -> Structure:
    n_states = structure.scopes.n_states.copy()
    n_states[nodes] = 1
    return structure.narrowed(n_states, n_states[structure.scopes.nodes] > 1)


def _heaviest_node(tree: Tree) -> int | None:
    """The node that is in the most entries."""
    _, start, nodes = tree.scopes
    return int(np.bincount(nodes, tree.entries[owners_of(start)]).argmax()) if len(nodes) else None
