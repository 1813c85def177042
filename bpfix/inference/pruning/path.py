"""BP along the path from the whole graph to a spanning tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Ints, Mask


class Path(NamedTuple):
    """BP's answer depends on the subgraph and the seed alone, so one that two orders reach is listed once."""

    counts: Ints  # (step,) of removed edges
    subgraphs: Mask  # (subgraph, edge) what is kept
    rows: Ints  # (order, step) the subgraph


def removal_path(orders: Sequence[Ints], n_edges: int, n_steps: int | None) -> Path:
    """BP along the removal orders: at `n_steps` counts from none to the tree, or at every count."""
    n_removable = len(orders[0])
    counts = np.arange(n_removable + 1)
    if n_steps is not None and n_steps < len(counts):
        counts = np.linspace(0, n_removable, n_steps).round().astype(np.int64)
    removed_at = np.full((len(orders), n_edges), n_removable)
    np.put_along_axis(removed_at, np.array(orders), np.arange(n_removable), axis=1)
    kept = removed_at[:, None, :] >= counts[:, None]  # (order, step, edge)

    first_to_reach = (kept[:, None] == kept).all(axis=-1).argmax(axis=0)  # (order, step)
    is_new = first_to_reach == np.arange(len(orders))[:, None]
    number_of_new = is_new.cumsum().reshape(is_new.shape) - 1
    return Path(counts, kept[is_new], number_of_new[first_to_reach, np.arange(len(counts))])
