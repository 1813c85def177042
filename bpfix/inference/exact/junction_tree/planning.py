"""The search for a cheap junction tree. It depends on the graph alone, so models on one graph share it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.compiled.threads import interruptibly
from bpfix.errors import TooWideError
from bpfix.inference.exact.junction_tree.buckets import BUCKET, Layout, lay_out, room_for
from bpfix.inference.exact.junction_tree.separators import NONE, Members, Separators, find_separators
from bpfix.inference.exact.limits import MEMORY_BUDGET, MOST_WORK, Budget, memory_budget
from bpfix.inference.exact.orders.breadth_first import breadth_first_order
from bpfix.inference.exact.orders.min_fill import greedy_order
from bpfix.memory import ALWAYS_THERE
from bpfix.model import IsingModel
from bpfix.model.topology import components

WORK_PER_ENTRY = 5  # of its tables
MOST_ENTRIES = MOST_WORK / WORK_PER_ENTRY
WIDEST = 30  # table indices have 32 bits
_COUNTED_WIDTH = 250  # widths are counted up to here, for the error message
_ENTRY_BYTES = 8
_CLIQUE_BYTES = 3 * _ENTRY_BYTES  # per entry of the widest separator: two halves and a message
# A tree this large, and of this many segments, computes its odds again sooner than it gets their memory.
_CACHE_BYTES, _LONG = 2**25, 30

_MOST_ATTEMPTS = 40
_SEARCHED_NODES = 20_000  # the further attempts together order at most this many nodes
_SAMPLED_FROM = 100_000  # nodes; there a greedy order takes seconds, so a piece of the graph is tried first
_WORTH_AN_ATTEMPT = 8_000  # table entries per node; an attempt takes about as long as 2,000
_HOPELESS_EXCESS = 10  # no other tie-breaking takes this much off a width


class Peak(NamedTuple):
    """The most that any component needs."""

    width: int
    memory: float
    entries: float


@dataclass(frozen=True, eq=False)
class Plan:
    """An elimination order, and what it costs in each connected component."""

    edges: Ints
    order: Ints
    component: Ints  # (N,)
    max_memory: float = np.inf  # bytes for one component; past them, tables are recomputed from checkpoints

    @cached_property
    def separators(self) -> Separators:
        nothing = np.empty(0, np.int64)
        return self._find_separators(Members(nothing, nothing, nothing))

    def _find_separators(self, members: Members) -> Separators:
        return find_separators(self.edges, self.order, self.component, _COUNTED_WIDTH, members)

    @cached_property
    def widths(self) -> Ints:
        """Per component, the largest separator: 1 for a tree, n - 1 for a complete graph."""
        widths = np.zeros(self.component.max() + 1, np.int64)
        np.maximum.at(widths, self.component, self.separators.size)
        return widths

    @cached_property
    def entries(self) -> Floats:
        """Per component, the table entries over all separators. Time is proportional to it."""
        return np.bincount(self.component, 2.0**self.separators.size).astype(float)

    @cached_property
    def total_entries(self) -> float:
        return float(self.entries.sum())

    @cached_property
    def _waiting(self) -> Floats:
        """Per component, the entries of the messages that wait for a sibling: a bound on the stack."""
        size, parent = self.separators
        n_children = np.bincount(parent[parent != NONE], minlength=len(parent))
        waits = (parent != NONE) & (n_children[parent] > 1)
        return np.bincount(self.component, waits * 2.0**size).astype(float)

    @cached_property
    def _segment(self) -> Floats:
        """Per component, the entries of odds to keep at once: all, unless that passes the budget or is slow.

        With segments of S entries, the checkpoints take entries / S stacks, so √(entries · stack) is best.
        """
        segment = np.sqrt(self.entries * (self._waiting + 2.0**self.widths))
        is_long = (self._memory_in_one_piece > _CACHE_BYTES) & (self.entries > _LONG * segment)
        return np.where(is_long | (self._memory_in_one_piece > self.max_memory), segment, np.inf)

    @cached_property
    def _memory_in_one_piece(self) -> Floats:
        return _ENTRY_BYTES * (self.entries + self._waiting) + _CLIQUE_BYTES * 2.0**self.widths

    @cached_property
    def memory(self) -> Floats:
        """Per component, bytes: the odds, the stacks of messages, and the largest clique."""
        widest = 2.0**self.widths
        segment_and_checkpoints = 2 * self._segment + widest
        two_stacks = 2 * self._waiting + widest
        in_segments = _ENTRY_BYTES * (segment_and_checkpoints + two_stacks) + _CLIQUE_BYTES * widest
        return np.where(np.isinf(self._segment), self._memory_in_one_piece, in_segments)

    @cached_property
    def peak(self) -> Peak:
        return Peak(int(self.widths.max()), float(self.memory.max()), float(self.entries.max()))

    @cached_property
    def layout(self) -> Layout:
        size = self.separators.size
        members = Members(np.cumsum(size) - size, np.empty(size.sum(), np.int64), np.full(size.sum(), NONE))
        self._find_separators(members)
        buckets = np.zeros(len(size), BUCKET)
        lay_out(self.order, self.separators, members, self._segment[self.component], buckets)
        return Layout(buckets, members, room_for(buckets))

    @cached_property
    def is_reversed(self) -> Mask:
        """(E,) whether an edge's second end is eliminated before its first."""
        position = np.empty_like(self.order)
        position[self.order] = np.arange(len(self.order))
        return position[self.edges[:, 1]] < position[self.edges[:, 0]]

    def fits(self, max_width: int | None, max_entries: float = MOST_ENTRIES) -> Mask:
        """Which components are within the budget."""
        is_narrow = self.widths <= width_limit(max_width)
        return is_narrow & (self.memory <= self.max_memory) & (self.entries <= max_entries)

    def is_within(self, budget: Budget) -> bool:
        """Whether all components are."""
        width, memory, entries = self.peak
        is_narrow = width <= width_limit(budget.max_width)
        return is_narrow and memory <= self.max_memory and WORK_PER_ENTRY * entries <= budget.most_work

    def require_within(self, budget: Budget) -> None:
        if self.is_within(budget):
            return
        (width, memory, _), max_width = self.peak, budget.max_width
        found = f"over {_COUNTED_WIDTH}" if width > _COUNTED_WIDTH else width
        if max_width is not None and width > max_width:
            limit = f"the limit is {max_width}"
        elif memory > self.max_memory:
            limit = f"its tables do not fit the budget of {self.max_memory / 2**30:.3g} GiB"
        else:
            most_entries = budget.most_work / WORK_PER_ENTRY
            limit = f"its tables pass the limits of width {WIDEST} and {most_entries:.0e} entries"
        raise TooWideError(f"too wide for exact inference: the elimination width is {found}, and {limit}")

    def restrict(self, part: IsingModel, kept: Mask) -> "Plan":
        """The plan for `part`, which holds the whole components whose nodes `kept` selects."""
        position = np.cumsum(kept) - 1
        return plan_from(part, position[self.order[kept[self.order]]], self.max_memory)


def plan_from(model: IsingModel, order: Ints, max_memory: float = np.inf) -> Plan:
    return Plan(model.edges, order, components(model.edges, model.n_nodes), max_memory)


def plan_for(model: IsingModel, max_width: int | None = None, max_memory: float = MEMORY_BUDGET) -> Plan:
    """The cheapest of several orders, component by component. The last few graphs' plans are remembered."""
    plan = _remembered(model.edges.tobytes(), model.n_nodes, width_limit(max_width), max_memory)
    budget = memory_budget(max_memory) if plan.peak.memory > ALWAYS_THERE else max_memory
    return plan if budget == max_memory else replace(plan, max_memory=budget)


def width_limit(max_width: int | None) -> int:
    return WIDEST if max_width is None else min(int(max_width), WIDEST)


@lru_cache(maxsize=8)
def _remembered(edge_bytes: bytes, n_nodes: int, limit: int, max_memory: float) -> Plan:
    return interruptibly(
        _search, np.frombuffer(edge_bytes, np.int64).reshape(-1, 2), n_nodes, limit, max_memory
    )


def _search(edges: Ints, n_nodes: int, limit: int, max_memory: float) -> Plan:
    component = components(edges, n_nodes)
    best = Plan(edges, breadth_first_order(edges, n_nodes, 0), component, max_memory)
    if n_nodes > _SAMPLED_FROM and _sample_is_hopeless(best, limit):
        return best
    n_attempts = min(1 + _SEARCHED_NODES // n_nodes, _MOST_ATTEMPTS)
    for attempt in range(n_attempts):
        greedy = greedy_order(edges, np.ones(n_nodes, np.int64), WIDEST, attempt).order
        layered = breadth_first_order(edges, n_nodes, attempt + 1)
        for order in (greedy, layered):
            best = _cheaper(best, Plan(edges, order, component, max_memory), limit)
        fits = best.peak.width <= limit
        is_cheap = best.total_entries < _WORTH_AN_ATTEMPT * n_nodes * (attempt + 1)
        is_hopeless = best.widths.min() > limit + _HOPELESS_EXCESS
        if (fits and is_cheap) or is_hopeless:
            break
    return best


def _sample_is_hopeless(plan: Plan, limit: int) -> bool:
    """Whether all that is too wide is one component, of which even a piece is far too wide."""
    (too_wide,) = np.nonzero(plan.widths > limit)
    if len(too_wide) != 1:
        return False
    sample = plan.order[plan.component[plan.order] == too_wide[0]][:_SEARCHED_NODES]
    position = np.full(len(plan.order), -1)
    position[sample] = np.arange(len(sample))
    ends = position[plan.edges]
    inside = ends[np.minimum(ends[:, 0], ends[:, 1]) >= 0]
    return _remembered(inside.tobytes(), len(sample), limit, np.inf).peak.width > limit + _HOPELESS_EXCESS


def _cheaper(first: Plan, second: Plan, limit: int) -> Plan:
    """In each component, the order that passes the limit by less, or else has fewer entries."""
    excess = np.maximum(second.widths, limit) - np.maximum(first.widths, limit)
    second_is_better = (excess < 0) | ((excess == 0) & (second.entries < first.entries))
    if second_is_better.all():
        return second
    if not second_is_better.any():
        return first
    switches = second_is_better[first.component]
    order = np.concatenate([first.order[~switches[first.order]], second.order[switches[second.order]]])
    return Plan(first.edges, order, first.component, first.max_memory)
