"""Random models with known answers, warm to very cold, with one mode or many.

Those that a junction tree can solve are made wide by `max_width`: the methods are then not allowed to.
"""

from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
from known_answers import Truth, curie_weiss, kac_ward, summing_out_one_side
from scipy.spatial import Delaunay

import bpfix
from bpfix import IsingModel, graphs
from bpfix.arrays import Floats
from bpfix.model.constraints import Constraints

Generator = np.random.Generator
NARROW = {"max_width": 4, "max_clamped": 0}


class Case(NamedTuple):
    model: IsingModel
    truth: Truth


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _couplings(rng: Generator, n_edges: int, strength: float) -> Floats:
    """General, attractive, repulsive or ±J."""
    sizes = rng.uniform(0, 1, n_edges)
    signs = rng.choice([-1, 1], n_edges)
    return strength * [signs * sizes, signs * sizes, sizes, -sizes, signs / 2][rng.integers(5)]


def _fields(rng: Generator, n_nodes: int) -> Floats:
    return _log_uniform(rng, 0.03, 1) * rng.uniform(-1, 1, n_nodes)


def _solved(model: IsingModel) -> Case:
    truth = bpfix.exact(model)
    return Case(model, Truth(truth.marginals, truth.log_z))


def _on(graph: nx.Graph, rng: Generator, weakest: float, strongest: float) -> Case:
    shape = graphs.from_networkx(graph)
    edges = rng.permutation(shape.n_nodes)[shape.edges]
    couplings = _couplings(rng, len(edges), _log_uniform(rng, weakest, strongest))
    return _solved(IsingModel(edges, couplings, _fields(rng, shape.n_nodes)))


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


def grid(rng: Generator) -> Case:
    return _on(nx.grid_2d_graph(rng.integers(10, 17), rng.integers(16, 60)), rng, 0.5, 15)


def torus(rng: Generator) -> Case:
    return _on(nx.grid_2d_graph(rng.integers(6, 9), rng.integers(8, 30), periodic=True), rng, 0.5, 10)


def slab(rng: Generator) -> Case:
    return _on(nx.grid_graph([4, 4, int(rng.integers(4, 20))]), rng, 0.4, 6)


def regular(rng: Generator) -> Case:
    return _on(nx.random_regular_graph(4, int(rng.integers(40, 76)), _seed(rng)), rng, 0.5, 10)


def hubs(rng: Generator) -> Case:
    return _on(nx.barabasi_albert_graph(int(rng.integers(60, 140)), 2, _seed(rng)), rng, 0.5, 8)


def complete(rng: Generator) -> Case:
    return _on(nx.complete_graph(int(rng.integers(12, 22))), rng, 0.2, 10)


def communities(rng: Generator) -> Case:
    """A ring of ferromagnetic cliques that are weakly joined: a mode for each way to orient them."""
    size, n_cliques = int(rng.integers(6, 12)), int(rng.integers(4, 30))
    shape = graphs.from_networkx(nx.ring_of_cliques(n_cliques, size))
    inside = shape.edges[:, 0] // size == shape.edges[:, 1] // size
    strong = _log_uniform(rng, 0.3, 3) * rng.uniform(0, 1, len(inside))
    couplings = np.where(inside, strong, rng.uniform(-1, 1, len(inside)))
    return _solved(IsingModel(shape.edges, couplings, 0.2 * rng.uniform(-1, 1, shape.n_nodes)))


def planar(rng: Generator, n_nodes: int = 0) -> Case:
    points = rng.random((n_nodes or rng.integers(100, 250), 2))
    triangles = Delaunay(points).simplices
    shape = graphs.from_pairs("", len(points), np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=-1))
    couplings = _couplings(
        rng, len(shape.edges), _log_uniform(rng, 0.3, 2)
    )  # colder, the determinant cancels
    model = IsingModel(shape.edges, couplings, np.zeros(len(points)))
    return Case(model, kac_ward(model, points))


def mean_field(rng: Generator, n_nodes: int = 0) -> Case:
    n_nodes = n_nodes or int(rng.integers(40, 200))
    loadings = rng.uniform(rng.choice([-1, 0.5]), 1, n_nodes)
    loadings *= np.sqrt(_log_uniform(rng, 0.5, 10)) / np.linalg.norm(loadings)
    edges, fields = graphs.complete(n_nodes).edges, _fields(rng, n_nodes)
    return Case(IsingModel(edges, loadings[edges].prod(axis=1), fields), curie_weiss(loadings, fields))


def bipartite(rng: Generator, sides: tuple[int, int] | None = None, strongest: float = 2) -> Case:
    n_few, n_many = sides or (int(rng.integers(10, 16)), int(rng.integers(30, 200)))
    couplings = _couplings(rng, n_few * n_many, _log_uniform(rng, 0.1, strongest))
    return _two_sides(couplings.reshape(n_few, n_many), _fields(rng, n_few + n_many))


def _two_sides(couplings: Floats, fields: Floats) -> Case:
    n_few = len(couplings)
    edges = np.argwhere(np.ones_like(couplings)) + np.array([0, n_few])
    truth = summing_out_one_side(couplings, fields[:n_few], fields[n_few:])
    return Case(IsingModel(edges, couplings.ravel(), fields), truth)


def _sparse_or_dense(rng: Generator) -> nx.Graph:
    kinds = [
        lambda: nx.random_regular_graph(3, 2 * int(rng.integers(20, 45)), _seed(rng)),
        lambda: nx.grid_2d_graph(rng.integers(5, 8), rng.integers(8, 20), periodic=True),
        lambda: nx.ring_of_cliques(int(rng.integers(4, 20)), int(rng.integers(6, 9))),
        lambda: nx.gnp_random_graph(int(rng.integers(14, 22)), 0.6, _seed(rng)),
    ]
    return kinds[rng.integers(len(kinds))]()


def hard_zeros(rng: Generator) -> Case:
    """Some edges forbid one or two pairs of states, but never those of one hidden state."""
    model = _on(_sparse_or_dense(rng), rng, 0.1, 2).model
    spared = rng.choice([-1, 1], model.n_nodes)
    edges = np.flatnonzero(rng.random(model.n_edges) < _log_uniform(rng, 0.05, 0.8)).repeat(2)
    zeros = np.unique(np.column_stack([edges, rng.choice([-1, 1], (len(edges), 2))]), axis=0)
    zeros = zeros[(zeros[:, 1:] != spared[model.edges[zeros[:, 0]]]).any(axis=1)]
    return _solved(model.constrained(Constraints(zeros[:, 0], zeros[:, 1:], np.zeros(len(zeros)))))


def opposed(rng: Generator) -> Case:
    """Strong fields favour one state, and strong couplings another that is about as good."""
    shape = graphs.from_networkx(_sparse_or_dense(rng))
    by_fields, by_couplings = rng.choice([-1.0, 1.0], (2, shape.n_nodes))
    sizes = _log_uniform(rng, 0.5, 6) * rng.uniform(0.5, 1, len(shape.edges))
    bare = IsingModel(shape.edges, sizes * by_couplings[shape.edges].prod(axis=1), np.zeros(shape.n_nodes))
    fields = rng.uniform(0.3, 0.9) * bare.sum_at_nodes(sizes) * by_fields
    return _solved(IsingModel(shape.edges, bare.couplings, fields))


def planted(rng: Generator, fewest_hidden: int = 8, most_hidden: int = 14) -> Case:
    """A 0/1 Boltzmann machine. Each hidden unit calls up a pattern that is about as likely as none."""
    n_hidden, n_visible = int(rng.integers(fewest_hidden, most_hidden + 1)), int(rng.integers(60, 250))
    weights = _log_uniform(rng, 0.5, 3) * rng.normal(size=(n_hidden, n_visible))
    visible = rng.normal(rng.uniform(-1, 0), 0.5, n_visible)
    gains = np.logaddexp(0, visible + weights).sum(axis=1) - np.logaddexp(0, visible).sum()
    hidden = rng.normal(rng.uniform(-4, 1), 2, n_hidden) - gains
    hidden_fields, visible_fields = (
        hidden / 2 + weights.sum(axis=1) / 4,
        visible / 2 + weights.sum(axis=0) / 4,
    )
    return _two_sides(weights / 4, np.append(hidden_fields, visible_fields))


def planted_blocks(rng: Generator) -> Case:
    """Cliques in a sparse glass, each with a planted state that its fields oppose. Their modes multiply."""
    glass = _on(nx.random_regular_graph(3, 2 * int(rng.integers(15, 35)), _seed(rng)), rng, 0.5, 2).model
    edges, couplings, fields = [glass.edges], [glass.couplings], [glass.fields]
    for _ in range(rng.integers(1, 7)):
        size, first = int(rng.integers(8, 15)), sum(map(len, fields))
        pairs, strength = graphs.complete(size).edges, _log_uniform(rng, 0.3, 2)
        state = rng.choice([-1.0, 1.0], size)
        lure = np.where(np.arange(size) < size // 2, state, -state)
        edges += [first + pairs, [(rng.integers(glass.n_nodes), first)]]
        couplings += [strength * state[pairs].prod(axis=1), rng.uniform(-0.5, 0.5, 1)]
        fields.append(strength * size * rng.uniform(0.4, 0.6) * lure + rng.normal(0, 0.2, size))
    return _solved(IsingModel(*map(np.concatenate, (edges, couplings, fields))))


def planted_in_glass(rng: Generator) -> Case:
    """Small Boltzmann machines, each held by a few edges to a glass that has too many modes to list."""
    glass = _on(nx.grid_graph([4, 4, int(rng.integers(10, 25))]), rng, 0.8, 2).model
    edges, couplings, fields = [glass.edges], [glass.couplings], [glass.fields]
    for _ in range(rng.integers(1, 5)):
        machine, first = planted(rng, 2, 4).model, sum(map(len, fields))
        held = first + rng.choice(machine.n_nodes, 3, replace=False)
        edges += [first + machine.edges, np.column_stack([np.full(3, rng.integers(glass.n_nodes)), held])]
        couplings += [machine.couplings, rng.uniform(-0.5, 0.5, 3)]
        fields.append(machine.fields)
    return _solved(IsingModel(*map(np.concatenate, (edges, couplings, fields))))


FAMILIES: list[Callable[[Generator], Case]] = [
    grid, torus, slab, regular, hubs, complete, communities, planar, mean_field, bipartite,
    hard_zeros, opposed, planted, planted_blocks, planted_in_glass,
]  # fmt: skip


def large_grid(rng: Generator) -> Case:
    return _on(nx.grid_2d_graph(19, 150), rng, 1, 5)


def large_torus(rng: Generator) -> Case:
    return _on(nx.grid_2d_graph(9, 120, periodic=True), rng, 1, 2)


def large_slab(rng: Generator) -> Case:
    return _on(nx.grid_graph([4, 5, 40]), rng, 0.8, 1.5)


def large_planar(rng: Generator) -> Case:
    return planar(rng, n_nodes=600)


def large_mean_field(rng: Generator) -> Case:
    return mean_field(rng, n_nodes=500)


def large_bipartite(rng: Generator) -> Case:
    return bipartite(rng, sides=(17, 400), strongest=0.4)


LARGE_FAMILIES = [large_grid, large_torus, large_slab, large_planar, large_mean_field, large_bipartite]
