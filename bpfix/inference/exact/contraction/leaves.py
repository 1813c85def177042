"""The tables at the leaves of a contraction tree, and making them as small as evidence and zeros allow."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import kernel
from bpfix.memory import require_memory
from bpfix.model import FactorGraph
from bpfix.model.structure import Incidence, Scopes, Structure, owners_of

_NO_NODE, _ALL = -1, slice(None)
_BYTES_PER_ENTRY = 32  # over all copies; a table that factors share is there for each of them


class Leaves(NamedTuple):
    """The factors' tables, the constant, and each node's likelihoods, which will become its marginal."""

    structure: Structure
    logs: Floats  # one table after the other
    entries: Ints | slice  # where these are among those of the whole model's leaves


class Impossible(Exception):
    """Every state has the weight 0. The `node`, if known, is one that the zeros leave no state."""

    def __init__(self, node: int | None = None) -> None:
        self.node = node


class _Layout(NamedTuple):
    """What kernels need of a `Structure`."""

    scopes: Scopes
    table_start: Ints
    state_start: Ints


def leaves_of(model: FactorGraph) -> Leaves:
    require_memory("contracting these tables", _BYTES_PER_ENTRY * float(model.structure.table_start[-1]))
    logs = np.concatenate([model.tables.logs_in_turn, [model.constant], model.log_likelihoods])
    return Leaves(_with_node_tables(model.structure), logs, _ALL)


@lru_cache(maxsize=4)
def _with_node_tables(structure: Structure) -> Structure:
    nodes = np.arange(structure.n_nodes)
    return structure.with_factors(np.append(0, np.ones_like(nodes)), nodes)


def simplified(leaves: Leaves, is_whole: Mask | None) -> Leaves:
    """Without the states that zeros rule out, and without the axes along which a table is constant.

    Factors that are to stay whole keep such axes.
    """
    structure, layout = leaves.structure, _layout_of(leaves.structure)
    allowed = leaves.logs[-structure.state_start[-1] :] > -np.inf
    if (node := _rule_out_states(layout, structure.incidence, leaves.logs, allowed)) != _NO_NODE:
        raise Impossible(node)
    stays_whole = np.ones(structure.n_factors, bool)
    stays_whole[: -1 - structure.n_nodes] = False if is_whole is None else is_whole
    must_stay = stays_whole[owners_of(structure.scopes.start)]
    return _restricted(leaves, allowed, must_stay | _varying_axes(layout, leaves.logs, allowed))


def clamped(leaves: Leaves, nodes: Ints, states: tuple[int, ...]) -> Leaves:
    """With only one state for each of these nodes."""
    start = leaves.structure.state_start
    allowed = ~np.isin(owners_of(start), nodes)
    allowed[start[nodes] + states] = True
    return _restricted(leaves, allowed, np.ones(len(leaves.structure.scopes.nodes), bool))


def _restricted(leaves: Leaves, allowed: Mask, is_axis: Mask) -> Leaves:
    whole = leaves.structure
    n_states = np.add.reduceat(allowed, whole.state_start[:-1], dtype=np.int64)
    is_axis = is_axis & (n_states[whole.scopes.nodes] > 1)
    if allowed.all() and is_axis.all():
        return leaves
    structure = whole.narrowed(n_states, is_axis)
    entries = _entries_left(_layout_of(whole), allowed, is_axis, structure.table_start)
    in_the_whole = entries if isinstance(leaves.entries, slice) else leaves.entries[entries]
    return Leaves(structure, leaves.logs[entries], in_the_whole)


def _layout_of(structure: Structure) -> _Layout:
    return _Layout(structure.scopes, structure.table_start, structure.state_start)


@leaf
def _list_entries(layout: _Layout, allowed: Mask, is_axis: Mask, factor: int, entries: Ints) -> int:
    """List a table's entries for the allowed states, and count them. What is no axis has its first one."""
    scopes = layout.scopes
    first, count, stride = layout.table_start[factor], 1, 1
    entries[0] = 0
    for slot in range(scopes.start[factor + 1] - 1, scopes.start[factor] - 1, -1):
        node = scopes.nodes[slot]
        is_allowed, lowest, end = allowed[layout.state_start[node] :], 0, count
        while not is_allowed[lowest]:
            lowest += 1
        for state in range(lowest + 1, scopes.n_states[node] if is_axis[slot] else 0):
            if is_allowed[state]:
                for index in range(count):
                    entries[end + index] = entries[index] + (state - lowest) * stride
                end += count
        first, count, stride = first + lowest * stride, end, stride * scopes.n_states[node]
    for index in range(count):
        entries[index] += first
    return count


@leaf
def _n_allowed(layout: _Layout, allowed: Mask, node: int) -> int:
    count = 0
    for state in range(layout.state_start[node], layout.state_start[node + 1]):
        count += int(allowed[state])
    return count


@leaf
def _has_weight(logs: Floats, entries: Ints, first: int, run: int, period: int) -> bool:
    """Whether a weight is not 0 where an axis has one state: in a run of entries in each period."""
    for start in range(first, len(entries), period):
        for index in range(start, start + run):
            if logs[entries[index]] > -np.inf:
                return True
    return False


@leaf
def _varies(logs: Floats, entries: Ints, run: int, period: int) -> bool:
    for start in range(0, len(entries), period):
        for index in range(start + run, start + period):
            if logs[entries[index]] != logs[entries[index - run]]:
                return True
    return False


@kernel
def _rule_out_states(layout: _Layout, incidence: Incidence, logs: Floats, allowed: Mask) -> int:
    """Arc consistency: drop each state for which some table has only zeros. Returns a node left with none."""
    scopes, n_factors = layout.scopes, len(layout.table_start) - 1
    entries, every_axis = np.empty(len(logs), np.int64), np.full(len(scopes.nodes), True)
    waiting, is_waiting, n_waiting = np.arange(n_factors), np.full(n_factors, True), n_factors
    while n_waiting:
        n_waiting -= 1
        factor = waiting[n_waiting]
        count = period = _list_entries(layout, allowed, every_axis, factor, entries)
        for node in scopes.nodes[scopes.start[factor] : scopes.start[factor + 1]]:
            n_before, first = _n_allowed(layout, allowed, node), 0
            run = period // n_before
            for state in range(layout.state_start[node], layout.state_start[node + 1]):
                if allowed[state]:
                    allowed[state] = _has_weight(logs, entries[:count], first, run, period)
                    first += run
            period, n_after = run, _n_allowed(layout, allowed, node)
            if not n_after:
                return node
            if n_after < n_before:
                for other in incidence.factors[incidence.start[node] : incidence.start[node + 1]]:
                    if not is_waiting[other]:
                        waiting[n_waiting], is_waiting[other] = other, True
                        n_waiting += 1
        is_waiting[factor] = False
    return _NO_NODE


@kernel
def _varying_axes(layout: _Layout, logs: Floats, allowed: Mask) -> Mask:
    scopes = layout.scopes
    entries, every_axis = np.empty(len(logs), np.int64), np.full(len(scopes.nodes), True)
    varies = np.full(len(scopes.nodes), False)
    for factor in range(len(layout.table_start) - 1):
        count = period = _list_entries(layout, allowed, every_axis, factor, entries)
        for slot in range(scopes.start[factor], scopes.start[factor + 1]):
            run = period // _n_allowed(layout, allowed, scopes.nodes[slot])
            varies[slot] = _varies(logs, entries[:count], run, period)
            period = run
    return varies


@kernel
def _entries_left(layout: _Layout, allowed: Mask, is_axis: Mask, new_start: Ints) -> Ints:
    entries = np.empty(new_start[-1], np.int64)
    for factor in range(len(new_start) - 1):
        _list_entries(layout, allowed, is_axis, factor, entries[new_start[factor] :])
    return entries
