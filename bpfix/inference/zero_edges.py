"""Edges with J = 0 change no probability, so they are left out, and do not count towards any width."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.inference.interface import solve_free_part
from bpfix.inference.result import Result
from bpfix.model import IsingModel, Model
from bpfix.model.pairs import independent_pairs
from bpfix.model.topology import components

Solver = Callable[[IsingModel], Result]


def without_zero_edges(model: Model, solve: Callable[[Any], Result], sample: Solver | None = None) -> Result:
    """Solve the model without them. Their own edge marginals take more work, which is done on first use.

    That work is `solve` with one end observed or, for an approximate answer, `sample` on the whole model.
    """
    if not isinstance(model, IsingModel) or np.count_nonzero(model.couplings) == model.n_edges:
        return solve(model)
    kept = np.flatnonzero(model.couplings)
    coupled = model.keep_edges(kept)
    result = solve(coupled)
    return result.updated(
        model=model,
        removed_edges=kept[result.removed_edges],
        edge_marginals=partial(_all_edge_marginals, model, coupled, result, solve, sample),
    )


def _all_edge_marginals(
    model: IsingModel, coupled: IsingModel, result: Result, solve: Solver, sample: Solver | None
) -> Floats | None:
    if result.edge_marginals is None:
        return None
    tables = independent_pairs(result.marginals[model.edges])  # right for ends in different components
    tables[model.is_binding] = result.edge_marginals
    component = components(coupled.edges, model.n_nodes)[model.edges]
    dependent = np.flatnonzero(~model.is_binding & (component[:, 0] == component[:, 1]))
    if len(dependent) and sample and not result.exact:
        tables[dependent] = sample(model).edge_marginals[dependent]
    else:
        tables[dependent] = pair_marginals(coupled, model.edges[dependent], result.marginals, solve)
    return tables


def pair_marginals(model: IsingModel, pairs: Ints, marginals: Floats, solve: Solver) -> Floats:
    """(pair, 2, 2) P(x_i, x_j) = P(x_i) P(x_j | x_i), for any pairs of nodes."""
    model = model.softened()  # hard zeros may rule out one of a node's states
    tables = np.empty((len(pairs), 2, 2))
    for node in np.unique(pairs[:, 0]).tolist():
        rows = pairs[:, 0] == node
        for state, chance in enumerate((1 - marginals[node], marginals[node])):
            given = solve_free_part(model.condition({model.labels[node]: 2 * state - 1}), solve)
            others = given.marginals[pairs[rows, 1]]
            tables[rows, state] = chance * np.column_stack([1 - others, others])
    return tables
