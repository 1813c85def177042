"""One sweep of a batch of BP runs: the order of the updates in each schedule, and running through them."""

import numpy as np

from bpfix.compiled.jit import leaf
from bpfix.compiled.packs import Pack
from bpfix.compiled.random import derive, shuffle
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.bp.convergence import Tolerance, any_is_still, forget_changes
from bpfix.inference.bp.memory import Batch
from bpfix.inference.bp.nodes import update_nodes
from bpfix.inference.bp.runs import PARALLEL, RANDOM, RANDOM_NODES, Settings
from bpfix.inference.bp.updates import (
    Pass,
    live_packs,
    rebuild_nodes,
    reset_nodes,
    update_at_once,
    update_in_turn,
)

_REBUILD_PERIOD = 16  # sweeps; in so few, rounding moves a node's product by far less than any tolerance
_LONGEST_PASS = 2**20  # steps between two looks at Ctrl-C


@leaf
def prepare_sweep(one: Pack, batch: Batch, n_live: int, schedule: int, key: np.uint64, sweep: int) -> None:
    """Choose the order of its updates, and now and then compute the nodes' products of messages afresh."""
    order = batch.order
    if sweep == 0:
        # The nodes by their numbers; or the messages along the edges and back, which solves a chain.
        for step in range(len(order)):
            along_and_back = 2 * step if 2 * step < len(order) else 2 * (len(order) - step) - 1
            order[step] = step if schedule == RANDOM_NODES else along_and_back
    if schedule in (RANDOM, RANDOM_NODES):
        shuffle(derive(key, sweep), order)

    # The first sweep changes the messages most, so a rebuild follows it.
    if sweep == 0 or (schedule != PARALLEL and sweep % _REBUILD_PERIOD == 1):
        rebuild_nodes(one, batch.state, batch.wiring, n_live)
    if schedule == PARALLEL:
        reset_nodes(one, batch.next_nodes, batch.wiring, n_live)


@leaf
def _update(one: Pack, batch: Batch, n_live: int, schedule: int, steps: Pass) -> None:
    if schedule == RANDOM_NODES:
        n_packs = live_packs(one, n_live)
        update_nodes(one, batch.in_one_row, batch.slots, n_packs, steps, batch.order, batch.changes)
    elif schedule == PARALLEL:
        update_at_once(one, batch.state, batch.wiring, n_live, steps, batch.next_nodes, batch.changes)
    else:
        update_in_turn(one, batch.state, batch.wiring, n_live, steps, batch.order, batch.changes)


@leaf
def update_all(
    stop: Stop,
    one: Pack,
    batch: Batch,
    n_live: int,
    settings: Settings,
    tolerance: Tolerance,
    is_checked: bool,
    needs_residuals: bool,
) -> bool:
    """Update each message once. Returns whether all changes were recorded, so that a run may be done.

    Recording is slow, and once every run has moved by the tolerance, none can converge in this sweep. So a
    checked sweep goes in passes that double in length, and stops recording as soon as it may.
    """
    schedule, inertia = settings.schedule, settings.damping / (1 - settings.damping)
    n_steps = batch.n_messages // 2 if schedule == PARALLEL else len(batch.order)
    watch = is_checked or needs_residuals
    if watch:
        forget_changes(one, batch.changes_by_lane)

    done = 0
    while done < n_steps and not stopping(stop):
        end = min(2 * done + 1 if watch and not needs_residuals else n_steps, done + _LONGEST_PASS, n_steps)
        if watch or inertia:
            _update(one, batch, n_live, schedule, Pass(done, end, inertia, watch))
        else:  # with constant arguments, it compiles to a loop without branches
            _update(one, batch, n_live, schedule, Pass(done, end, 0.0, False))
        done = end
        watch = watch and (needs_residuals or any_is_still(batch.changes_by_lane, n_live, tolerance))

    for node in range(len(batch.next_nodes)):
        for pack in range(len(batch.changes.rise)):
            batch.state[batch.n_messages + node, pack] = batch.next_nodes[node, pack]
    return watch
