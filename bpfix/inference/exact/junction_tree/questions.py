"""What a junction tree can answer: marginals, random states, and the best state."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Mask
from bpfix.compiled.arithmetic import LOGARITHMIC, MAXIMISING, Arithmetic, choose_arithmetic, run_in_range
from bpfix.inference.exact.junction_tree import passes
from bpfix.inference.exact.junction_tree.planning import Plan
from bpfix.inference.exact.junction_tree.sampling import draw_samples
from bpfix.inference.factors import PLUS
from bpfix.inference.result import Result
from bpfix.memory import require_memory
from bpfix.model import IsingModel

_BRIEF_ENTRIES = 1e6  # of all tables, which take at most a tenth of a second


class _Solution(NamedTuple):
    marginals: Floats
    edge_marginals: Callable[[], Floats]
    log_z: float


def marginals(model: IsingModel, plan: Plan) -> Result:
    require_memory("this junction tree", plan.peak.memory)
    of_nodes, of_edges, log_z = run_in_range(_solve, choose_arithmetic(), model, plan)
    return Result(of_nodes, log_z, exact=True, method="exact", edge_marginals=of_edges, width=plan.peak.width)


def draw_states(model: IsingModel, plan: Plan, n_samples: int, seed: int) -> Array:
    """(sample, node) with 0 for -1, and 1 for +1."""
    return _states(choose_arithmetic(), model, plan, n_samples, seed)


def best_state(model: IsingModel, plan: Plan) -> Array:
    return _states(MAXIMISING, model, plan, 1, 0)[0]


def _solve(arithmetic: Arithmetic, model: IsingModel, plan: Plan) -> _Solution:
    memory = np.empty(plan.layout.room.end)
    beliefs, pairs = np.empty((model.n_nodes, 2)), np.empty((model.n_edges, 2, 2))
    solve = passes.solve.briefly if plan.total_entries < _BRIEF_ENTRIES else passes.solve
    log_z = solve(arithmetic, plan.layout, model.potentials, memory, beliefs, pairs)
    if arithmetic is LOGARITHMIC:
        beliefs, pairs = np.exp(beliefs), np.exp(pairs)
    return _Solution(beliefs[:, PLUS].copy(), partial(_as_listed, pairs, plan.is_reversed), log_z)


def _as_listed(pairs: Floats, is_reversed: Mask) -> Floats:
    return np.where(is_reversed[:, None, None], pairs.swapaxes(1, 2), pairs)


def _states(arithmetic: Arithmetic, model: IsingModel, plan: Plan, count: int, seed: int) -> Array:
    require_memory("this junction tree", plan.peak.memory)
    fields, bounds = model.fields[None].copy(), np.array([0, count])
    return run_in_range(draw_samples, arithmetic, plan.layout, model.couplings, fields, bounds, seed).up.T
