"""The two kinds of model, their evidence, and what follows from their graphs alone.

A `FactorGraph` is any discrete model. An `IsingModel` is the binary pairwise case, which has tuned kernels.
Both have `labels`, `n_nodes`, `n_states`, `state_names`, `edges`, `origin`, `n_observed`, `condition`,
`tempered` and `log_weight`.
"""

from typing import TypeAlias, TypeVar

from bpfix.errors import BpfixError
from bpfix.model.common import Part
from bpfix.model.factor_graph import FactorGraph
from bpfix.model.ising import IsingModel
from bpfix.model.potentials import Potentials

Model: TypeAlias = IsingModel | FactorGraph
SomeModel = TypeVar("SomeModel", bound=Model)

__all__ = [
    "FactorGraph",
    "IsingModel",
    "Model",
    "Part",
    "Potentials",
    "SomeModel",
    "require_ising",
    "require_model",
]


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise BpfixError(
            f"expected an IsingModel or a FactorGraph, not a {type(model).__name__}; see read_model, "
            "IsingModel.from_networkx and FactorGraph.from_pgmpy"
        )
    return model


def require_ising(model: object, user: str = "this") -> IsingModel:
    """The door to the kernels that take spins. `user` names what needs them."""
    checked = require_model(model)
    if isinstance(checked, FactorGraph):
        raise BpfixError(f"{user} needs an Ising model, of spins and pairs, and not a factor graph")
    return checked
