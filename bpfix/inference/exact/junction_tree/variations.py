"""Exact answers for many models that differ only in their fields: one plan, and a model in each lane."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.arithmetic import Arithmetic, choose_arithmetic, lanes_of, run_in_range
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import allocate_packs, value_in
from bpfix.compiled.packs import one_of, width_of
from bpfix.compiled.threads import Stop, available_threads, run_together, stopping, using_threads
from bpfix.inference.exact.junction_tree.buckets import Layout
from bpfix.inference.exact.junction_tree.cliques import make_tree
from bpfix.inference.exact.junction_tree.passes import calibrate
from bpfix.inference.exact.junction_tree.planning import Plan
from bpfix.inference.factors import PLUS, node_weights
from bpfix.memory import ALWAYS_THERE, require_memory, spare_memory

_MEMORY_IN_LANES = 2**26  # bytes; with a larger tree, lanes would only wait for the memory
_ENTRIES_PER_JOB = 5e6  # of the tables of all its rows, which takes some milliseconds
_ROW_MULTIPLE = 8  # jobs fill the lanes of every processor


class Variations(NamedTuple):
    marginals: Floats  # (row, node)
    log_z: Floats  # (row,)


def solve_variations(plan: Plan, couplings: Floats, fields: Floats) -> Variations:
    """Solve the model for each row of `fields`. An infinite field fixes its spin, and adds nothing."""
    arithmetic = choose_arithmetic(lanes=plan.peak.memory <= _MEMORY_IN_LANES)
    rows_per_job = _ROW_MULTIPLE * int(1 + _ENTRIES_PER_JOB / plan.total_entries / _ROW_MULTIPLE)
    jobs = [
        partial(
            run_in_range,
            _solve_rows,
            arithmetic,
            plan.layout,
            couplings,
            fields[first : first + rows_per_job],
        )
        for first in range(0, len(fields), rows_per_job)
    ]
    per_thread = lanes_of(arithmetic) * plan.peak.memory
    require_memory("this junction tree", per_thread)
    n_fitting = spare_memory() / per_thread if per_thread > ALWAYS_THERE else np.inf
    with using_threads(int(np.clip(n_fitting, 1, available_threads()))):
        marginals, log_z = zip(*run_together(jobs), strict=True)
    return Variations(np.concatenate(marginals), np.concatenate(log_z))


@long_kernel
def _solve_rows(
    stop: Stop, arithmetic: Arithmetic, layout: Layout, couplings: Floats, fields: Floats
) -> Variations:
    one = one_of(arithmetic)
    n_rows, n_nodes = fields.shape
    tree = make_tree(stop, one, layout, couplings, allocate_packs(one, layout.room.end))
    beliefs = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    no_pairs = allocate_packs(one, 0).reshape(0, 2, 2)
    solved = Variations(np.empty((n_rows, n_nodes)), np.empty(n_rows))
    for first_row in range(0, n_rows, width_of(one)):
        if stopping(stop):
            break
        weights, log_z = node_weights(one, fields[first_row:])
        calibrate(one, tree, weights, beliefs, no_pairs, log_z)
        for lane in range(min(width_of(one), n_rows - first_row)):
            solved.log_z[first_row + lane] = log_z[lane]
            for node in range(n_nodes):
                solved.marginals[first_row + lane, node] = value_in(beliefs[node, PLUS], lane)
    return solved
