"""Making a contraction tree cheaper by simulated annealing (Kalachev, Panteleev and Yung 2021).

A move rotates ((a, b), c) into ((a, c), b). That changes one result, and the work of two steps.
"""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import kernel, long_kernel
from bpfix.compiled.random import derive, uniform
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.contraction.costs import step_work
from bpfix.inference.exact.contraction.tree import Tree, nodes_of
from bpfix.model.structure import MOST_AXES


class _Tables(NamedTuple):
    """The tree as it changes. Only the rows of the steps that move, and of their children, are filled."""

    nodes: Array  # (table, axis)
    n_axes: Ints
    entries: Floats
    work: Floats  # of the step that gives each table
    n_states: Floats  # (N,)
    in_a: Ints  # (N,) the latest move in which each node was in a table of that role
    in_b: Ints
    in_top: Ints


class _Rotated(NamedTuple):
    """The new result (a, c), and the work of the steps that give it and that use it."""

    n_axes: int
    entries: float
    lower_work: float
    upper_work: float


@kernel
def movable_steps(tree: Tree) -> Mask:
    """(table,) false for leaves, and for subtrees that only absorb tables into larger ones."""
    n_leaves = len(tree.children) + 1
    is_movable = np.full(len(tree.entries), False)
    for step in range(len(tree.children)):
        left, right = tree.children[step, 0], tree.children[step, 1]
        grows = tree.products[step] > max(tree.entries[left], tree.entries[right])
        is_movable[n_leaves + step] = grows or is_movable[left] or is_movable[right]
    return is_movable


@helper
def _tables_of(tree: Tree, steps: Ints) -> _Tables:
    n_tables, n_nodes, n_leaves = len(tree.entries), len(tree.summed_at), len(tree.children) + 1
    marks = np.full((3, n_nodes), -1)
    tables = _Tables(
        np.empty((n_tables, MOST_AXES), np.uint32),
        np.full(n_tables, 0),
        tree.entries.copy(),
        np.full(n_tables, 0.0),
        tree.scopes.n_states.astype(np.float64),
        marks[0],
        marks[1],
        marks[2],
    )
    for top in steps:
        left, right = tree.children[top - n_leaves, 0], tree.children[top - n_leaves, 1]
        products = tree.products[top - n_leaves]
        tables.work[top] = step_work(products, tree.entries[left], tree.entries[right], tree.entries[top])
        for table in (top, left, right):
            tables.n_axes[table] = len(nodes_of(tree.scopes, table))
            for axis, node in enumerate(nodes_of(tree.scopes, table)):
                tables.nodes[table, axis] = node
    return tables


@leaf
def _mark(tables: _Tables, table: int, marks: Ints, move: int) -> None:
    for axis in range(tables.n_axes[table]):
        marks[tables.nodes[table, axis]] = move


@leaf
def _rotated(tables: _Tables, top: int, a: int, b: int, c: int, move: int, new_nodes: Array) -> _Rotated:
    """The result (a, c) keeps those of their nodes that b has, or the result at the top."""
    _mark(tables, a, tables.in_a, move)
    _mark(tables, b, tables.in_b, move)
    _mark(tables, top, tables.in_top, move)
    n_axes, entries, lower_products, upper_products = 0, 1.0, 1.0, tables.entries[b]
    for table in (a, c):
        for axis in range(tables.n_axes[table]):
            node = tables.nodes[table, axis]
            is_new = (table == a) | (tables.in_a[node] != move)
            is_in_b = tables.in_b[node] == move
            stays = is_new & (is_in_b | (tables.in_top[node] == move))
            size = tables.n_states[node]
            lower_products *= size if is_new else 1.0
            entries *= size if stays else 1.0
            upper_products *= size if stays & (not is_in_b) else 1.0
            new_nodes[n_axes] = node
            n_axes += int(stays)
    lower_work = step_work(lower_products, tables.entries[a], tables.entries[c], entries)
    upper_work = step_work(upper_products, entries, tables.entries[b], tables.entries[top])
    return _Rotated(n_axes, entries, lower_work, upper_work)


@long_kernel
def anneal(stop: Stop, tree: Tree, is_movable: Mask, betas: Floats, seed: int) -> Ints:
    """The steps after a sweep at each β. A move is accepted with the probability (old work / new work)^β."""
    children, n_leaves = tree.children.copy(), len(tree.children) + 1
    steps = np.flatnonzero(is_movable)
    tables, new_nodes, move = _tables_of(tree, steps), np.empty(2 * MOST_AXES + 1, np.uint32), 0
    for beta in betas:
        if stopping(stop):
            break
        for top in steps:
            move += 1
            bits = derive(seed, move)
            side, inner_side = np.int64(bits >> np.uint64(63)), np.int64(bits >> np.uint64(62)) & 1
            side = side if is_movable[children[top - n_leaves, side]] else 1 - side
            lower, c = children[top - n_leaves, side], children[top - n_leaves, 1 - side]
            if not is_movable[lower]:
                continue
            a, b = children[lower - n_leaves, inner_side], children[lower - n_leaves, 1 - inner_side]
            new = _rotated(tables, int(top), a, b, c, move, new_nodes)
            gain = (tables.work[top] + tables.work[lower]) / (new.lower_work + new.upper_work)
            is_accepted = gain >= 1 or beta * math.log(gain) > math.log(uniform(bits, 0))
            if is_accepted and new.n_axes <= MOST_AXES:
                children[lower - n_leaves, 1 - inner_side], children[top - n_leaves, 1 - side] = c, b
                tables.work[lower], tables.work[top] = new.lower_work, new.upper_work
                tables.n_axes[lower], tables.entries[lower] = new.n_axes, new.entries
                for axis in range(new.n_axes):
                    tables.nodes[lower, axis] = new_nodes[axis]
    return children
