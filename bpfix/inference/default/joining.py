"""The marginals of a whole model, from those of its pieces."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.inference.default.pieces import Limits, Piece, exact_plan, pieces_of
from bpfix.inference.exact.plans import follow_plan
from bpfix.inference.result import Result
from bpfix.inference.zero_edges import Solver, without_zero_edges
from bpfix.model import IsingModel, Model

Approximator = Callable[[Piece[IsingModel]], Result]
_WORST_OF = {"width": max, "bond": max, "rungs": max, "effective_samples": min, "r_hat": max}


class _Solved(NamedTuple):
    nodes: Ints
    edges: Ints
    result: Result


def solve_in_pieces(
    model: Model, limits: Limits, seed: int, approximate: Approximator, sample: Solver | None = None
) -> Result:
    """Exactly within the limits, and `approximate` each other piece. For `sample`, see `zero_edges`."""
    return without_zero_edges(model, partial(_solve_coupled, limits, seed, approximate), sample)


def joint_claims(results: Sequence[Result]) -> dict[str, Any]:
    """What can be said of an answer that is made of these."""
    return {
        "method": joined_names(result.method for result in results),
        "exact": all(result.exact for result in results),
        "converged": all(result.converged for result in results),
    }


def joined_names(methods: Iterable[str]) -> str:
    return " + ".join(sorted({name for method in methods for name in method.split(" + ") if name})) or "exact"


def _solve_coupled(limits: Limits, seed: int, approximate: Approximator, model: IsingModel) -> Result:
    if plan := exact_plan(model, limits):
        return follow_plan(model, plan)
    solved = [
        _Solved(
            piece.nodes,
            piece.edges,
            follow_plan(piece.model, piece.plan) if piece.plan else approximate(piece),
        )
        for piece in pieces_of(model, limits, seed)
    ]
    results = [result for _, _, result in solved]
    marginals, standard_errors = np.empty(model.n_nodes), np.empty(model.n_nodes)
    for nodes, _, result in solved:
        marginals[nodes], standard_errors[nodes] = result.marginals, result.standard_errors

    def known(name: str) -> list[float]:
        return [value for result in results if (value := getattr(result, name)) is not None]

    return Result(
        marginals,
        model.constant + sum(known("log_z")),
        **joint_claims(results),
        edge_marginals=partial(_edge_marginals, model.n_edges, solved),
        error=sum(result.error * len(nodes) for nodes, _, result in solved if result.error) / model.n_nodes,
        standard_errors=standard_errors,
        log_z_error=sum(known("log_z_error")),  # not in squares: like components are off alike
        diagnostics={name: worst(known(name)) for name, worst in _WORST_OF.items() if known(name)},
        clamped=tuple(label for result in results for label in result.clamped),
        removed_edges=np.concatenate([edges[result.removed_edges] for _, edges, result in solved]),
    )


def _edge_marginals(n_edges: int, solved: Sequence[_Solved]) -> Floats | None:
    tables = np.empty((n_edges, 2, 2))
    for _, edges, result in solved:
        if result.edge_marginals is None:
            return None
        tables[edges] = result.edge_marginals
    return tables
