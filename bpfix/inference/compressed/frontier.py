"""A table over the frontier as a matrix product state.

    table(x_1 … x_n) = Π_k site_k[:, x_k, :]

The sizes of these matrices are the bonds. One site is the centre, and all others are orthonormal towards it.
Cutting a bond at the centre then changes the whole table as little as it changes that site.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.compiled.jit import helper
from bpfix.inference.compressed.matrices import dot, low_rank, multiply, transposed

_NO_LIMIT = 1 << 30
# The work of handling a site, of each of its multiplications, and of shifting any other in its list.
_SITE_WORK, _PRODUCT_WORK, _BYSTANDER_WORK = 1400, 0.5, 1
_SHORT_ROWS = 12  # a loop over a row costs as much as this many more columns


class Frontier(NamedTuple):
    """Sites are never changed, only replaced, so a copy of the lists keeps a table."""

    nodes: list[int]  # ascending; the last is no node, and has a site of its own so that there always is one
    sites: list[Floats]  # (left bond, 2, right bond)
    centre: Ints  # (1,)


class Patch(NamedTuple):
    """The sites that a step replaces, and how many it leaves alone before and after them."""

    n_before: int
    n_after: int
    nodes: list[int]
    sites: list[Floats]


class Cut(NamedTuple):
    max_bond: int
    cutoff: float  # the relative size of what may be dropped even below `max_bond`


class Star(NamedTuple):
    """The factor of one node x: Π_k weights[k, x_k, x] over the sites from `first` on, its own included."""

    first: int
    weights: Floats


@helper
def empty_frontier(n_nodes: int) -> Frontier:
    last = np.zeros((1, 2, 1))
    last[0, 0, 0] = 1.0
    return Frontier([n_nodes], [last], np.zeros(1, np.int64))


@helper
def copy_of(frontier: Frontier) -> Frontier:
    return Frontier(frontier.nodes.copy(), frontier.sites.copy(), frontier.centre.copy())


@helper
def position_of(frontier: Frontier, node: int) -> int:
    low, high = 0, len(frontier.nodes) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if frontier.nodes[middle] < node else (low, middle)
    return low


@helper
def add_node(frontier: Frontier, node: int) -> int:
    """A further variable, on which the table does not depend. Returns its position."""
    position = position_of(frontier, node)
    bond = frontier.sites[position].shape[0]
    site = np.zeros((bond, 2, bond))
    for index in range(bond):
        site[index, 0, index] = site[index, 1, index] = 1.0
    frontier.nodes.insert(position, node)
    frontier.sites.insert(position, site)
    frontier.centre[0] += position <= frontier.centre[0]
    return position


@helper
def remove_site(frontier: Frontier, position: int) -> Floats:
    frontier.nodes.pop(position)
    return frontier.sites.pop(position)


@helper
def patch_for(frontier: Frontier, star: Star) -> Patch:
    """What `eliminate` is about to replace: from the centre to the star, and the site after it."""
    low = min(frontier.centre[0], star.first)
    end = max(frontier.centre[0], star.first + len(star.weights)) + 1
    return Patch(low, len(frontier.sites) - end, frontier.nodes[low:end], frontier.sites[low:end])


@helper
def restore(frontier: Frontier, patch: Patch) -> None:
    """Undo `eliminate`, but for the centre: the table can be read again, though not changed."""
    while len(frontier.sites) > patch.n_before + patch.n_after:
        remove_site(frontier, patch.n_before)
    for index in range(len(patch.sites)):
        frontier.nodes.insert(patch.n_before + index, patch.nodes[index])
        frontier.sites.insert(patch.n_before + index, patch.sites[index])


@helper
def _times_from_left(matrix: Floats, site: Floats) -> Floats:
    left, _, right = site.shape
    return multiply(matrix, site.reshape(left, 2 * right)).reshape(len(matrix), 2, right)


@helper
def _times_from_right(site: Floats, matrix: Floats) -> Floats:
    left, _, right = site.shape
    return multiply(site.reshape(2 * left, right), matrix).reshape(left, 2, matrix.shape[1])


@helper
def _split(matrix: Floats, cut: Cut) -> tuple[Floats, Floats]:
    """Weights and orthonormal rows. For a tall matrix that is not to be cut, the identity will do."""
    n_rows, n_columns = matrix.shape
    if cut.max_bond < _NO_LIMIT or n_rows < n_columns:
        weights, basis = low_rank(matrix, cut.max_bond, cut.cutoff)
        return weights, basis
    return matrix, np.eye(n_columns)


@helper
def _move_centre(frontier: Frontier, target: int, cut: Cut) -> float:
    """Make each site on the way orthonormal, and hand the rest of it to the next. Returns the work."""
    sites, work = frontier.sites, 0.0
    while frontier.centre[0] != target:
        here = frontier.centre[0]
        left, _, right = sites[here].shape
        if target < here:
            weights, basis = _split(sites[here].reshape(left, 2 * right), cut)
            sites[here] = basis.reshape(len(basis), 2, right)
            sites[here - 1] = _times_from_right(sites[here - 1], weights)
            frontier.centre[0] -= 1
        else:
            weights, basis = _split(transposed(sites[here].reshape(2 * left, right)), cut)
            sites[here] = transposed(basis).reshape(left, 2, len(basis))
            sites[here + 1] = _times_from_left(transposed(weights), sites[here + 1])
            frontier.centre[0] += 1
        work += _SITE_WORK + round(_PRODUCT_WORK * left * right * (len(basis) + _SHORT_ROWS))
    return work


@helper
def _carrying(site: Floats, weights: Floats, is_first: bool, is_last: bool) -> Floats:
    """A site times weights[x_k, x], with its bonds doubled to carry x, except at the ends of the star."""
    left, _, right = site.shape
    result = np.zeros((left if is_first else 2 * left, 2, right if is_last else 2 * right))
    for x in range(2):
        top, side = 0 if is_first else x * left, 0 if is_last else x * right
        for row in range(left):
            for spin in range(2):
                for column in range(right):
                    result[top + row, spin, side + column] += weights[spin, x] * site[row, spin, column]
    return result


@helper
def _sum_out(frontier: Frontier, position: int, into_left: bool) -> None:
    site = remove_site(frontier, position)
    left, _, right = site.shape
    total = np.empty((left, right))
    for row in range(left):
        for column in range(right):
            total[row, column] = site[row, 0, column] + site[row, 1, column]
    if into_left:
        frontier.sites[position - 1] = _times_from_right(frontier.sites[position - 1], total)
    else:
        frontier.sites[position] = _times_from_left(total, frontier.sites[position])


@helper
def eliminate(frontier: Frontier, star: Star, finished: Mask, cut: Cut) -> tuple[float, float]:
    """Multiply by a star, sum its `finished` sites out, and cut the bonds back.

    The table is then scaled to a norm of 1. Returns the logarithm of that scale, and the work.
    """
    lossless = Cut(_NO_LIMIT, 0.0)
    size = len(star.weights)
    first, last = star.first, star.first + size - 1
    heading_right = 2 * frontier.centre[0] <= first + last
    work = _move_centre(frontier, min(max(frontier.centre[0], first), last), lossless)

    for index in range(size):
        site = frontier.sites[first + index]
        frontier.sites[first + index] = _carrying(site, star.weights[index], index == 0, index == size - 1)
    for index in range(size - 1, -1, -1):
        if finished[index]:
            _sum_out(frontier, first + index, index > 0)
            last -= 1
    last = max(first, last)

    # Go against the heading without loss, and cut on the way back, which leaves the centre by the next star.
    near, far = (first, last) if heading_right else (last, first)
    frontier.centre[0] = far
    work += _move_centre(frontier, near, lossless)
    work += _move_centre(frontier, far, cut)

    centre = frontier.sites[far].copy()
    values = centre.reshape(-1)
    norm = np.sqrt(dot(values, values))
    for index in range(len(values)):
        values[index] /= norm
    frontier.sites[far] = centre
    return np.log(norm), work + _SITE_WORK + round(_BYSTANDER_WORK * len(frontier.sites))
