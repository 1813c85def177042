"""A contraction tree: each step multiplies two tables, and sums out the nodes that no other table has.

Tables are numbered: first the L leaves, and then the L - 1 results of the steps. A step comes after the steps
below it, and the last one leaves Z.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import kernel
from bpfix.model.structure import MOST_AXES, Incidence, Scopes
from bpfix.model.topology import find_root

_HOSTS_TRIED = 64  # for each table, so that hubs take no quadratic time
NONE = -1


class Tree(NamedTuple):
    """The steps, and what follows from them for tables of certain scopes."""

    children: Ints  # (step, 2) the tables that each multiplies
    scopes: Scopes  # of all tables
    summed_at: Ints  # (N,) the step that sums out each node
    entries: Floats  # (table,)
    products: Floats  # (step,) its multiplications; infinite from the first that is hopelessly large


@helper
def nodes_of(scopes: Scopes, table: int) -> Ints:
    return scopes.nodes[scopes.start[table] : scopes.start[table + 1]]


@helper
def _host_of(leaves: Scopes, incidence: Incidence, sizes: Floats, guest: int, marks: Ints) -> int:
    """The smallest table that has all the nodes of this one, if any. Of two equals, the later is the host."""
    own, host = nodes_of(leaves, guest), NONE
    first, end = 0, len(incidence.factors) if len(own) else 0
    for node in own:
        marks[node] = guest
        if incidence.start[node + 1] - incidence.start[node] <= end - first:
            first, end = incidence.start[node], incidence.start[node + 1]
    for other in incidence.factors[first : min(end, first + _HOSTS_TRIED)]:
        if (sizes[other], other) > (sizes[guest], guest) and (host == NONE or sizes[other] < sizes[host]):
            n_shared = 0
            for node in nodes_of(leaves, other):
                n_shared += int(marks[node] == guest)
            host = other if n_shared == len(own) else host
    return host


@leaf
def _join(children: Ints, n_steps: int, result_of: Ints, tables: Ints) -> int:
    """Multiply what has become of these tables, in their order. Returns the new number of steps."""
    for table in tables[1:]:
        first, second = find_root(result_of, tables[0]), find_root(result_of, table)
        if first != second:
            children[n_steps, 0], children[n_steps, 1] = first, second
            result_of[first] = result_of[second] = len(children) + 1 + n_steps
            n_steps += 1
    return n_steps


@kernel
def steps_from(leaves: Scopes, incidence: Incidence, sizes: Floats, order: Ints) -> Ints:
    """Variable elimination as a tree, once each table has been multiplied into one that has all its nodes."""
    n_leaves = len(sizes)
    children, n_steps = np.empty((n_leaves - 1, 2), np.int64), 0
    result_of = np.arange(2 * n_leaves - 1)  # a union-find forest, whose roots are not yet multiplied
    marks, tables = np.full(len(order), NONE), np.empty(n_leaves, np.int64)
    for guest in np.argsort(sizes):
        tables[0], tables[1] = guest, _host_of(leaves, incidence, sizes, guest, marks)
        if tables[1] != NONE:
            n_steps = _join(children, n_steps, result_of, tables[:2])
    for node in order:
        bucket = incidence.factors[incidence.start[node] : incidence.start[node + 1]]
        for index in range(len(bucket)):
            tables[index] = find_root(result_of, bucket[index])
        tables[: len(bucket)].sort()  # earlier results tend to be smaller
        n_steps = _join(children, n_steps, result_of, tables[: len(bucket)])
    _join(children, n_steps, result_of, np.arange(n_leaves))
    return children


@helper
def _in_post_order(children: Ints) -> Ints:
    """Renumber the steps depth first. The larger subtree goes first, so that few results wait at a time."""
    n_leaves = len(children) + 1
    downwards, n_found = np.full(len(children), 2 * n_leaves - 2), 1
    for table in downwards:
        for child in children[table - n_leaves]:
            if child >= n_leaves:
                downwards[n_found] = child
                n_found += 1
    n_below = np.full(2 * n_leaves - 1, 0)  # the steps in each subtree
    for table in downwards[::-1]:
        n_below[table] = 1 + n_below[children[table - n_leaves, 0]] + n_below[children[table - n_leaves, 1]]
    number, renumbered = np.arange(2 * n_leaves - 1), np.empty_like(children)
    for table in downwards:
        large, small = children[table - n_leaves, 0], children[table - n_leaves, 1]
        if n_below[large] < n_below[small]:
            large, small = small, large
        if small >= n_leaves:
            number[small] = number[table] - 1
        if large >= n_leaves:
            number[large] = number[table] - 1 - n_below[small]
        renumbered[number[table] - n_leaves, 0] = number[large]
        renumbered[number[table] - n_leaves, 1] = number[small]
    return renumbered


@helper
def _with_room(nodes: Ints, n_used: int) -> Ints:
    larger = np.empty(2 * n_used + 4 * MOST_AXES, np.int64)
    for slot in range(n_used):
        larger[slot] = nodes[slot]
    return larger


@kernel
def tree_of(steps: Ints, leaves: Scopes, sizes: Floats) -> Tree:
    """Work out each step's result. Only the last of the `steps` has to be in its place."""
    children = _in_post_order(steps)
    n_leaves, n_steps, n_nodes = len(sizes), len(children), len(leaves.n_states)
    start, entries = np.full(n_leaves + n_steps + 1, 0), np.full(n_leaves + n_steps, np.inf)
    first_use, last_use = np.full(n_nodes, n_steps), np.full(n_nodes, NONE)  # steps that take a leaf with it
    for step in range(n_steps):
        for child in children[step]:
            if child < n_leaves:
                start[child + 1], entries[child] = leaves.start[child + 1], sizes[child]
                for node in nodes_of(leaves, child):
                    first_use[node], last_use[node] = min(first_use[node], step), step

    nodes, products = _with_room(leaves.nodes, len(leaves.nodes)), np.full(n_steps, np.inf)
    lowest = np.arange(n_steps)  # the first step of each subtree
    met_at = np.full(n_nodes, NONE)  # the latest step with each node, which in the end is the one to sum it
    for step in range(n_steps):
        table = n_leaves + step
        end = start[table]
        if end + 2 * MOST_AXES > len(nodes):
            nodes = _with_room(nodes, end)
        if children[step, 0] >= n_leaves:
            lowest[step] = lowest[children[step, 0] - n_leaves]
        n_products = n_entries = 1.0
        n_axes = 0
        for child in children[step]:
            for node in nodes[start[child] : start[child + 1]]:
                if met_at[node] != step:
                    met_at[node] = step
                    n_axes += 1
                    n_products *= leaves.n_states[node]
                    if first_use[node] < lowest[step] or last_use[node] > step:
                        nodes[end] = node
                        end += 1
                        n_entries *= leaves.n_states[node]
        if n_axes > MOST_AXES:
            break
        start[table + 1], entries[table], products[step] = end, n_entries, n_products
    return Tree(children, Scopes(leaves.n_states, start, nodes[: start[-1]]), met_at, entries, products)
