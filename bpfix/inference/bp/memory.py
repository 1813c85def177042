"""Where a batch of BP runs lies in memory: in one block, which each schedule views in its own way."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import helper
from bpfix.compiled.lanes import allocate
from bpfix.compiled.packs import Pack, as_packs, width_of
from bpfix.inference.bp.nodes import Slots, find_slots
from bpfix.inference.bp.runs import PARALLEL, RANDOM_NODES
from bpfix.inference.bp.updates import Changes, Wiring, wire
from bpfix.model.potentials import Potentials


class Batch(NamedTuple):
    """The working memory. Updates see it as packs, and the bookkeeping sees the same floats lane by lane."""

    state: Array  # (message or node, pack)
    state_by_lane: Array
    in_one_row: Array  # all packs, as the node-by-node schedule reads them
    changes: Changes
    changes_by_lane: Changes
    next_nodes: Array  # (node, pack), for the parallel schedule
    order: Array  # of the messages or the nodes, for the other schedules
    n_messages: int
    wiring: Wiring  # of these two, the one that the schedule does not use is empty
    slots: Slots


@helper
def make_batch(one: Pack, model: Potentials, n_packs: int, schedule: int) -> Batch:
    n_messages, n_nodes = 2 * len(model.edges), len(model.fields)
    by_node, parallel = schedule == RANDOM_NODES, schedule == PARALLEL
    n_rows = n_messages if by_node else n_messages + n_nodes
    n_next = n_nodes if parallel else 0
    in_one_row = allocate(one, (n_rows + n_next + 2) * n_packs * width_of(one))
    floats = in_one_row.reshape(n_rows + n_next + 2, n_packs * width_of(one))
    packs = as_packs(floats, one)
    nothing = Potentials(model.edges[:0], model.couplings[:0], model.fields[:0], 0.0)
    return Batch(
        state=packs[:n_rows],
        state_by_lane=floats[:n_rows],
        in_one_row=as_packs(in_one_row, one),
        changes=Changes(packs[-2], packs[-1]),
        changes_by_lane=Changes(floats[-2], floats[-1]),
        next_nodes=packs[n_rows : n_rows + n_next],
        order=np.empty(0 if parallel else n_nodes if by_node else n_messages, np.uint32),
        n_messages=n_messages,
        wiring=wire(one, nothing if by_node else model),
        slots=find_slots(one, model if by_node else nothing, n_packs),
    )
