"""The search for a cheap junction tree. It depends on the graph alone, so models on one graph share it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bpfix.errors import TooWideError, require_count
from bpfix.kernels.buckets import lay_out
from bpfix.kernels.elimination import greedy_order, separators, sweep_order
from bpfix.kernels.graph import components
from bpfix.kernels.packs import Array
from bpfix.model import Floats, Ints, IsingModel, Mask

MEMORY_BUDGET = 3 * 2**30  # bytes, for the junction tree of one component
WIDEST = 30  # table indices have 32 bits
_COUNTED_WIDTH = 250  # widths are counted up to here, for the error message
_NO_START, _NO_MEMBERS = np.empty(0, np.int64), np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Plan:
    """An elimination order, and what it costs in each connected component."""

    edges: Ints
    order: Ints
    component: Ints  # (N,)

    @cached_property
    def _shape(self) -> tuple[Ints, Ints]:
        return separators(self.edges, self.order, self.component, _COUNTED_WIDTH, _NO_START, _NO_MEMBERS)

    @cached_property
    def widths(self) -> Ints:
        """Per component, the largest separator: 1 for a tree, n - 1 for a complete graph."""
        widths = np.zeros(self.component.max() + 1, np.int64)
        np.maximum.at(widths, self.component, self._shape[0])
        return widths

    @cached_property
    def entries(self) -> Floats:
        """Per component, the table entries over all separators. Time is proportional to it."""
        return np.bincount(self.component, 2.0 ** self._shape[0]).astype(float)

    @cached_property
    def memory(self) -> Floats:
        """Per component, bytes: the odds, the messages that wait for a sibling, and the largest clique."""
        size, parent = self._shape
        waits = (np.bincount(parent + 1)[parent + 1] > 1) & (parent >= 0)
        return 8 * (self.entries + np.bincount(self.component, waits * 2.0**size)) + 28 * 2.0**self.widths

    @cached_property
    def peak(self) -> tuple[int, float]:
        """The width and the memory of the whole plan."""
        return int(self.widths.max()), float(self.memory.max())

    @cached_property
    def layout(self) -> tuple[Array, Ints]:
        """The buckets and the separators' members that the kernels read."""
        size, parent = self._shape
        start, members = np.cumsum(size) - size, np.empty((size.sum(), 2), np.int64)
        separators(self.edges, self.order, self.component, _COUNTED_WIDTH, start, members)
        return lay_out(self.order, size, parent, start, members), members

    def fits(self, max_width: int | None, max_memory: float = MEMORY_BUDGET) -> Mask:
        """Which components are within the budget."""
        return (self.widths <= _width_limit(max_width)) & (self.memory <= max_memory)

    def require_fit(self, max_width: int | None, max_memory: float = MEMORY_BUDGET) -> None:
        width, memory = self.peak
        if width <= _width_limit(max_width) and memory <= max_memory:
            return
        found = f"over {_COUNTED_WIDTH}" if width > _COUNTED_WIDTH else width
        if max_width is not None and width > max_width:
            limit = f"the limit is {max_width}"
        else:
            limit = f"its tables do not fit the budget of {max_memory / 2**30:g} GiB"
        raise TooWideError(f"too wide for exact inference: the elimination width is {found}, and {limit}")

    def restrict(self, part: IsingModel, kept: Mask) -> "Plan":
        """The plan for `part`, which holds the whole components whose nodes `kept` selects."""
        order = (np.cumsum(kept) - 1)[self.order[kept[self.order]]]
        return Plan(part.edges, order, components(part.edges, part.n_nodes))


def plan_for(model: IsingModel, max_width: int | None = None) -> Plan:
    """The cheapest of several orders, component by component. The last few graphs' plans are remembered."""
    if max_width is not None:
        require_count("max_width", max_width)
    return _search(model.edges.tobytes(), model.n_nodes, _width_limit(max_width))


def _width_limit(max_width: int | None) -> int:
    return WIDEST if max_width is None else min(int(max_width), WIDEST)


@lru_cache(maxsize=8)
def _search(edge_bytes: bytes, n_nodes: int, limit: int) -> Plan:
    edges = np.frombuffer(edge_bytes, np.int64).reshape(-1, 2)
    component = components(edges, n_nodes)
    best = Plan(edges, sweep_order(edges, n_nodes, 0), component)
    for attempt in range(min(1 + 20_000 // n_nodes, 40)):
        greedy = greedy_order(edges, n_nodes, WIDEST, attempt)[0]
        for order in (greedy, sweep_order(edges, n_nodes, attempt + 1)):
            best = _cheaper(best, Plan(edges, order, component), limit)
        # An attempt takes about as long as 2,000 table entries per node: stop well before it costs more.
        cheap = best.peak[0] <= limit and best.entries.sum() < 8_000 * n_nodes * (attempt + 1)
        if cheap or best.widths.min() > limit + 10:
            break
    return best


def _cheaper(first: Plan, second: Plan, limit: int) -> Plan:
    excess = np.maximum(second.widths, limit) - np.maximum(first.widths, limit)
    wins = ((excess < 0) | ((excess == 0) & (second.entries < first.entries)))[first.component]
    if wins.all() or not wins.any():
        return second if wins[0] else first
    order = np.concatenate([first.order[~wins[first.order]], second.order[wins[second.order]]])
    return Plan(first.edges, order, first.component)
