"""pgmpy's and pyAgrum's models. Neither library is imported."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.model.bayesian import Conditional, Network, bayesian_network
from bpfix.model.states import Names


def from_pgmpy(model: Any) -> Network:
    factors = getattr(model, "cpds", getattr(model, "factors", None))
    if factors is None or not all(hasattr(factor, "state_names") for factor in factors):
        raise BpfixError(
            f"expected a discrete network or factor graph of pgmpy, not a {type(model).__name__}"
        )
    names = {label: factor.state_names[label] for factor in factors for label in factor.variables}
    labels = [node for node in model.nodes() if not hasattr(node, "state_names")]  # factors can be nodes
    for label in labels:
        if label not in names:
            raise BpfixError(f"variable {label!r} has no table")
    states: dict[Hashable, Names] = {label: names[label] for label in labels}
    tables = [_in_order(factor, states) for factor in factors]
    if hasattr(model, "cpds"):  # whose first axis is the child's
        conditionals = {
            cpd.variable: Conditional(cpd.variables[1:], np.moveaxis(table, 0, -1))
            for cpd, table in zip(factors, tables, strict=True)
        }
        return bayesian_network(states, conditionals)
    node_of = {label: node for node, label in enumerate(labels)}
    scopes = [[node_of[label] for label in factor.variables] for factor in factors]
    return Network(states, list(zip(scopes, tables, strict=True)))


def _in_order(factor: Any, states: dict[Hashable, Names]) -> Floats:
    """Each of pgmpy's factors has its own order of a variable's states."""
    orders = []
    for label in factor.variables:
        own = list(factor.state_names[label])
        if set(own) != set(states[label]):
            raise BpfixError(f"variable {label!r} has the states {own} and also {states[label]}")
        orders.append([own.index(name) for name in states[label]])
    return np.asarray(factor.values, float)[np.ix_(*orders)]


def from_pyagrum(model: Any) -> Network:
    has_tables = hasattr(model, "variable") and (hasattr(model, "cpt") or hasattr(model, "factor"))
    if not has_tables or hasattr(model, "isDecisionNode"):
        raise BpfixError(
            f"expected a Bayesian network or Markov random field of pyAgrum, not a {type(model).__name__}"
        )
    variables = [model.variable(node) for node in sorted(model.nodes())]
    states: dict[Hashable, Names] = {variable.name(): variable.labels() for variable in variables}
    # In a tensor's array, the axes are in the reverse order of its names.
    if hasattr(model, "cpt"):
        tensors = {label: model.cpt(label) for label in states}
        conditionals = {label: Conditional(cpt.names[:0:-1], cpt.toarray()) for label, cpt in tensors.items()}
        return bayesian_network(states, conditionals)
    node_of = {label: node for node, label in enumerate(states)}
    factors = [model.factor(scope) for scope in model.factors()]
    return Network(states, [([node_of[name] for name in one.names[::-1]], one.toarray()) for one in factors])
