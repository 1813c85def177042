"""Marginals from two frontiers over the same nodes: Σ_x forward(x) · star(x) · backward(x), site by site."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.jit import helper
from bpfix.inference.compressed.frontier import Frontier, Star
from bpfix.inference.compressed.matrices import add_multiple, dot, multiply, transposed


class Environments(NamedTuple):
    """The sums over the first k sites and over the last k, as (forward bond, backward bond), for each k."""

    left: list[Floats]
    right: list[Floats]


@helper
def new_environments() -> Environments:
    return Environments([np.ones((1, 1))], [np.ones((1, 1))])


@helper
def forget(environments: Environments, n_before: int, n_after: int) -> None:
    """Drop the sums that reach past the first `n_before` sites or the last `n_after`."""
    for n_kept, sums in ((n_before, environments.left), (n_after, environments.right)):
        while len(sums) > n_kept + 1:
            sums.pop()


@helper
def _through(environment: Floats, forward: Floats, backward: Floats) -> Floats:
    """(2, forward bond, backward bond): a left environment carried across one site, for each of its spins."""
    n_forward, n_backward = forward.shape[2], backward.shape[2]
    half = multiply(environment, backward.reshape(len(backward), 2 * n_backward)).reshape(-1, 2, n_backward)
    result = np.zeros((2, n_forward, n_backward))
    for row in range(len(environment)):
        for spin in range(2):
            for column in range(n_forward):
                if forward[row, spin, column]:
                    add_multiple(result[spin, column], forward[row, spin, column], half[row, spin])
    return result


@helper
def _weighted(by_spin: Floats, minus: float, plus: float) -> Floats:
    result = np.zeros(by_spin.shape[1:])
    add_multiple(result.reshape(-1), minus, by_spin[0].reshape(-1))
    add_multiple(result.reshape(-1), plus, by_spin[1].reshape(-1))
    return result


@helper
def _extend(sums: list[Floats], forward: Floats, backward: Floats) -> None:
    by_spin = _through(sums[-1], forward, backward)
    values = by_spin.reshape(-1)
    scale = 1 / np.sqrt(dot(values, values))  # it cancels in every marginal
    sums.append(_weighted(by_spin, scale, scale))


@helper
def joint_tables(environments: Environments, forward: Frontier, backward: Frontier, star: Star) -> Floats:
    """(site of the star, x_k, x) the joint of each site's spin with the star's node, up to one factor."""
    size, n_sites = len(star.weights), len(forward.sites)
    n_after = n_sites - star.first - size
    while len(environments.left) <= star.first:
        site = len(environments.left) - 1
        _extend(environments.left, forward.sites[site], backward.sites[site])
    while len(environments.right) <= n_after:
        site = n_sites - len(environments.right)
        _extend(environments.right, transposed(forward.sites[site]), transposed(backward.sites[site]))

    tables = np.empty((size, 2, 2))
    for x in range(2):
        rights = [environments.right[n_after]]
        for index in range(size - 1, 0, -1):
            site = star.first + index
            by_spin = _through(rights[-1], transposed(forward.sites[site]), transposed(backward.sites[site]))
            rights.append(_weighted(by_spin, star.weights[index, 0, x], star.weights[index, 1, x]))
        left = environments.left[star.first]
        for index in range(size):
            site = star.first + index
            by_spin = _through(left, forward.sites[site], backward.sites[site])
            right = rights.pop().reshape(-1)
            for spin in range(2):
                tables[index, spin, x] = star.weights[index, spin, x] * dot(by_spin[spin].reshape(-1), right)
            left = _weighted(by_spin, star.weights[index, 0, x], star.weights[index, 1, x])
    return tables
