"""BP on a batch of runs, side by side in the vector lanes: start the messages, and sweep until done.

The update rule is `factors.transmit`. `schedules` applies it to all messages, and `convergence` ends a run.
"""

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.jit import helper
from bpfix.compiled.packs import Pack
from bpfix.compiled.random import derive
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.bp.convergence import Outcome, next_check_after, residual_of, retire, tolerance_of
from bpfix.inference.bp.memory import Batch
from bpfix.inference.bp.runs import SCHEDULES, Settings, key_of, start_messages
from bpfix.inference.bp.schedules import prepare_sweep, update_all

SHARED_RUNS = 128  # this many runs from random starts share each sweep's permutation


@helper
def run_batch(
    stop: Stop, one: Pack, batch: Batch, settings: Settings, given: Floats, runs: Array, outcome: Outcome
) -> None:
    """Sweep until each of the `runs` has converged or time is up, and write them into the `outcome`."""
    n_messages, n_live, first_run = batch.n_messages, len(runs), np.int64(runs[0])
    state, changes = batch.state_by_lane, batch.changes_by_lane
    tolerance, is_traced = tolerance_of(one, settings.tol), outcome.residuals.shape[1] > 0
    group = first_run // SHARED_RUNS if settings.random_start else first_run
    schedule_key = derive(key_of(settings, n_messages // 2, SCHEDULES), group)
    start_messages(one, state[:n_messages], first_run, settings, given)

    next_check = 0
    for sweep in range(settings.max_iter):
        is_last = sweep == settings.max_iter - 1
        is_checked = is_last or (settings.tol > 0 and sweep >= next_check)
        needs_residuals = is_last or is_traced

        prepare_sweep(one, batch, n_live, settings.schedule, schedule_key, sweep)
        may_be_done = update_all(stop, one, batch, n_live, settings, tolerance, is_checked, needs_residuals)

        for lane in range(n_live if is_traced else 0):
            outcome.residuals[runs[lane], sweep] = residual_of(one, changes, lane)
        if is_checked:
            next_check = next_check_after(sweep, settings.schedule)
        if is_checked and may_be_done:
            for lane in range(n_live):
                outcome.iterations[runs[lane]] = sweep + 1
            n_live = retire(one, state, n_messages, runs[:n_live], changes, tolerance, is_last, outcome)
        if not n_live or stopping(stop):
            return
