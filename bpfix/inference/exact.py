"""Exact inference by the junction tree algorithm."""

from dataclasses import dataclass
from functools import cached_property

from bpfix.bethe.tables import mutual_information
from bpfix.errors import require_memory, require_number
from bpfix.inference.planning import MEMORY_BUDGET, Plan, plan_for
from bpfix.kernels import junction_tree
from bpfix.kernels.packs import DOUBLE, run_safely
from bpfix.model import Floats, IsingModel, require_model
from bpfix.results import Result


@dataclass(frozen=True, eq=False)
class ExactResult(Result):
    """Attributes:
    edge_marginals: (E, 2, 2) P(x_i, x_j) for each edge (i, j).
    width: the elimination width that was used.
    """

    edge_marginals: Floats
    width: int

    @cached_property
    def mutual_information(self) -> Floats:
        """(E,) I(X_i; X_j) in nats."""
        return mutual_information(self.edge_marginals)


def exact(model: IsingModel, max_width: int | None = None, max_memory: float = MEMORY_BUDGET) -> ExactResult:
    """Exact marginals, edge marginals and log Z.

    Raises `TooWideError`, before any table is allocated, if the best elimination order found is wider than
    `max_width` or needs more than `max_memory` bytes for one connected component.
    """
    require_model(model)
    require_number("max_memory", max_memory)
    plan = plan_for(model, max_width)
    plan.require_fit(max_width, max_memory)
    return follow_plan(model, plan)


def follow_plan(model: IsingModel, plan: Plan) -> ExactResult:
    require_memory("this junction tree", plan.peak[1])
    marginals, pairs, log_z = run_safely(junction_tree.solve, DOUBLE, *plan.layout, model.arrays)
    return ExactResult(marginals, log_z + model.constant, True, pairs, plan.peak[0])
