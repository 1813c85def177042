"""Reversing a set of spins as one."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.jit import leaf
from bpfix.compiled.packs import Pack, splat
from bpfix.compiled.signed import choose, uniforms
from bpfix.inference.sampling.moves.path import Path
from bpfix.inference.sampling.moves.spins import flip_at

_CLUSTER_WORK, MEMBER_WORK, _BOUNDARY_WORK = 12, 2.0, 1.0  # the last is for each edge that leaves a cluster


class Clusters(NamedTuple):
    """Cluster c is nodes[first[c]:last[c]]."""

    nodes: Array
    first: Array
    last: Array
    period: Array  # a cluster is tried in every sweep that is a multiple of this power of 2; ascending
    boundary_start: Array  # the edges that leave cluster c are from boundary_start[c] on
    inside: Array  # of each such edge, like the next two
    outside: Array
    couplings: Array


_NONE = np.empty(0, np.uint32)
NO_CLUSTERS = Clusters(
    _NONE, _NONE, _NONE, np.empty(0, np.int64), np.zeros(1, np.uint32), _NONE, _NONE, np.empty(0, np.float32)
)


def work_of_each(clusters: Clusters) -> Floats:
    """The work of one try at reversing each cluster."""
    sizes, boundaries = clusters.last - clusters.first, np.diff(clusters.boundary_start)
    return _CLUSTER_WORK + MEMBER_WORK * sizes + _BOUNDARY_WORK * boundaries


@leaf
def reverse_clusters(
    one: Pack,
    path: Path,
    clusters: Clusters,
    spins: Array,
    beta: Pack,
    flip_rule: Pack,
    key: np.uint64,
    sweep: int,
    flips: Array,
) -> Pack:
    """Try to reverse each cluster whose turn it is, and count the `flips`. Returns the change in U."""
    zero = change = splat(one, 0.0)
    for cluster in range(np.uint64(len(clusters.period))):
        if sweep & (clusters.period[cluster] - 1):
            break
        following = cluster + np.uint64(1)
        members = clusters.nodes[clusters.first[cluster] : clusters.last[cluster]]
        energy = reference = zero  # the terms of U, and of h·x, that a reversal negates
        for node in members:
            energy += splat(one, path.tempered_fields[node]) * spins[node]
            reference += splat(one, path.reference_fields[node]) * spins[node]
        for edge in range(
            np.uint64(clusters.boundary_start[cluster]), np.uint64(clusters.boundary_start[following])
        ):
            coupling = splat(one, clusters.couplings[edge])
            energy += coupling * spins[clusters.inside[edge]] * spins[clusters.outside[edge]]
        sign = flip_at(one, beta * energy + reference, flip_rule, uniforms(one, key, cluster))
        step = sign - one
        for node in members:
            spins[node] += step * spins[node]
        change += energy * step
        flips[cluster] += choose(sign, zero, one, zero)
    return change
