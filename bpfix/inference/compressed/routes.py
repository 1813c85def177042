"""Ways across a connected graph, found from its edges alone.

A route goes through the breadth-first layers from a far corner, to and fro. The frontier is sorted by a
coordinate across the layers, and the closer each edge's ends are in it, the smaller the bonds can be.
"""

import heapq
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.kernels import kernel
from bpfix.model import IsingModel
from bpfix.model.topology import adjacency, distances_from

_SMOOTHING_STEPS = 12  # holes in a lattice make distances ragged on about this scale
_ALIGNING_STEPS = 4  # enough to bring the ranks of adjacent layers into line
_TIE = 1e-6  # the weight of the guess, which only breaks ties


class Route(NamedTuple):
    place: Ints  # (N,) each node's rank across the layers
    order: Ints  # (N,) the nodes in the order of their steps
    span: float  # how many nodes of a layer lie between the ends of an edge, as a root mean square
    width: int  # the nodes of the largest layer


class _Layers(NamedTuple):
    depth: Ints  # (N,) the distance from the corner
    widest: int
    to_one_side: Ints  # (N,) the distances from the two ends of the widest layer
    to_other_side: Ints


def find_routes(model: IsingModel) -> list[Route]:
    """Two routes that cross each other, so that their errors have little in common."""
    corner = _farthest(model, _farthest(model, 0))
    layers = _layers_from(model, corner)
    other_corner = int(layers.to_one_side.argmax())
    if other_corner == corner:
        other_corner = int(np.argmin(layers.to_one_side))
    return [_best_route(model, layers), _best_route(model, _layers_from(model, other_corner))]


def _farthest(model: IsingModel, node: int) -> int:
    """The node of lowest degree among the farthest ones."""
    distance = distances_from(model.edges, model.n_nodes, node)
    candidates = np.flatnonzero(distance == distance.max())
    return int(candidates[model.degrees[candidates].argmin()])


def _layers_from(model: IsingModel, corner: int) -> _Layers:
    depth = distances_from(model.edges, model.n_nodes, corner)
    sizes = np.bincount(depth)
    wide = np.flatnonzero(sizes == sizes.max())
    widest = int(wide[len(wide) // 2])
    members = np.flatnonzero(depth == widest)
    distances = [distances_from(model.edges, model.n_nodes, members[0])]
    for _ in range(2):
        end = members[distances[-1][members].argmax()]
        distances.append(distances_from(model.edges, model.n_nodes, end))
    return _Layers(depth, widest, *distances[1:])


def _best_route(model: IsingModel, layers: _Layers) -> Route:
    """The difference of two distances suits square lattices. Elsewhere it has plateaus; ranks do not."""
    difference = _smooth(
        model.edges, (layers.to_one_side - layers.to_other_side).astype(float), _SMOOTHING_STEPS
    )
    by_depth = np.argsort(layers.depth, kind="stable")
    layer_start = np.append(0, np.bincount(layers.depth).cumsum())
    ranks = _rank_by_neighbours(model.edges, layers.depth, by_depth, layer_start, layers.widest, difference)
    coordinates = difference, _smooth(model.edges, ranks, _ALIGNING_STEPS)
    return min(
        (_route(model, layers.depth, coordinate) for coordinate in coordinates), key=lambda route: route.span
    )


def _route(model: IsingModel, depth: Ints, coordinate: Floats) -> Route:
    n_nodes = model.n_nodes
    place = np.empty(n_nodes, np.int64)
    place[np.argsort(coordinate, kind="stable")] = np.arange(n_nodes)
    order = np.argsort(depth * 2 * n_nodes + np.where(depth % 2, -place, place))

    by_layer = np.sort(depth * n_nodes + place)
    low, high = np.sort(place[model.edges]).T
    n_passed = np.zeros(model.n_edges)
    for ends in model.edges.T:
        layer = depth[ends] * n_nodes
        n_passed += np.searchsorted(by_layer, layer + high) - np.searchsorted(by_layer, layer + low, "right")
    span = np.sqrt(np.square(n_passed / 2).sum() / max(model.n_edges, 1))
    return Route(place, order, float(span), int(np.bincount(depth).max()))


@kernel
def _smooth(edges: Ints, values: Floats, n_steps: int) -> Floats:
    """Replace each value by the mean over the node and its neighbours, several times."""
    for _ in range(n_steps):
        totals, counts = values.copy(), np.ones(len(values))
        for edge in range(len(edges)):
            for side in range(2):
                totals[edges[edge, side]] += values[edges[edge, 1 - side]]
                counts[edges[edge, side]] += 1
        for node in range(len(values)):
            totals[node] /= counts[node]
        values = totals
    return values


@kernel
def _rank_by_neighbours(
    edges: Ints, depth: Ints, by_depth: Ints, layer_start: Ints, widest: int, guess: Floats
) -> Floats:
    """Each node's rank in its layer, counted from the middle (Sugiyama, Tagawa and Toda 1981).

    The widest layer is sorted by the `guess`, and each other by the mean rank of its neighbours in the layer
    before. This goes first back to the corner, and then out again, which also reaches the dead ends.
    """
    graph = adjacency(edges, len(depth))
    ranks = np.full(len(depth), np.nan)
    n_layers = len(layer_start) - 1
    for heading, first, last in ((-1, widest, -1), (1, 0, n_layers)):
        for layer in range(first, last, heading):
            members = by_depth[layer_start[layer] : layer_start[layer + 1]]
            queue = [(0.0, 0)]
            queue.pop()
            for node in members:
                total = count = 0.0
                for other in graph.neighbours[graph.start[node] : graph.start[node + 1]]:
                    if depth[other] == layer - heading and not np.isnan(ranks[other]):
                        total += ranks[other]
                        count += 1
                if layer == widest:
                    heapq.heappush(queue, (guess[node], node))
                elif not np.isnan(ranks[node]):
                    heapq.heappush(queue, (ranks[node], node))
                elif count:
                    heapq.heappush(queue, (total / count + _TIE * guess[node], node))
            n_ranked = len(queue)
            for rank in range(n_ranked):
                ranks[heapq.heappop(queue)[1]] = rank - (n_ranked - 1) / 2
    return ranks
