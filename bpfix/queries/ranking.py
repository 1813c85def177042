"""The k most probable states."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.default.pieces import Limits, contraction_plan
from bpfix.inference.effort import EffortOption
from bpfix.inference.exact import plans
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.optimisation.neighbours import best_around
from bpfix.inference.options import Count, PositiveCount
from bpfix.memory import require_memory
from bpfix.model import Model, require_ising
from bpfix.model.evidence import Evidence
from bpfix.queries.states import StateRows, most_probable

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_STATE = 64  # of one node or factor in one row, while the rows are found and weighed


@dataclass(frozen=True, eq=False, repr=False)
class BestStates(StateRows):
    """The rows of `states` are distinct, and their `log_weights` fall."""

    log_weights: Floats

    def to_frame(self) -> "pd.DataFrame":
        """A row per state, with its log-weight as the index."""
        return super().to_frame().set_axis(self.log_weights).rename_axis("log_weight")


@checked
def best_states(
    model: Model,
    k: PositiveCount = 10,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> BestStates:
    """The k most probable states, or all possible ones if they are fewer.

    Where that is not affordable, they are the best around the state that `most_probable` finds.

    Args:
        k: how many.
        effort: the most work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_width: nothing wider than this is solved exactly.
    """
    model = with_evidence(model, evidence)
    k = int(min(k, np.exp2(min(np.log2(model.n_states).sum(), 64)) + 1))
    require_memory("this k", float(_BYTES_PER_STATE) * k * (model.n_nodes + 8))
    if plan := contraction_plan(model, Limits(effort, max_width)):
        method, states = "exact", plans.best_states(plan, k)
        log_weights = plan.model.log_weight(states)
    else:
        best = most_probable(model, seed=seed, effort=effort, max_width=max_width)
        spins = best_around(require_ising(model), best.spins, k)
        method, states, log_weights = "local search", (spins > 0).astype(np.int32), model.log_weight(spins)
    falling = np.argsort(-log_weights, kind="stable")
    return BestStates(model, method, bool(plan), True, states[falling], log_weights[falling])
