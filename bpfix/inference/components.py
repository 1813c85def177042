"""Solving a model one connected component at a time, and joining the answers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Mask
from bpfix.inference.exact import follow_plan
from bpfix.inference.exact.planning import Plan
from bpfix.inference.result import Result
from bpfix.model import IsingModel, Part

_NARROW = -1  # the group of all components that are solved exactly


class _Solved(NamedTuple):
    part: Part
    result: Result


def solve_by_component(
    model: IsingModel, plan: Plan, fits: Mask, approximate: Callable[[IsingModel, float], Result]
) -> Result:
    """Solve the components that fit by the plan, and `approximate` each of the others on its own.

    `approximate` also gets the component's share of the nodes that are still to be approximated.
    """
    if fits.all():
        return follow_plan(model, plan).updated(method="exact")
    solved = []
    for part, own_plan, share in split_by_fit(model, plan, fits):
        solved.append(
            _Solved(part, follow_plan(part.model, own_plan) if own_plan else approximate(part.model, share))
        )
    return _join(model, solved)


def split_by_fit(model: IsingModel, plan: Plan, fits: Mask) -> Iterator[tuple[Part, Plan | None, float]]:
    """All components that fit, as one part with its plan; then each other one, with its share as above."""
    narrow = fits[plan.component]
    n_left = np.count_nonzero(~narrow)
    for part in model.split(np.where(narrow, _NARROW, plan.component)):
        if narrow[part.nodes[0]]:
            yield part, plan.restrict(part.model, narrow) if n_left else plan, 0.0
        else:
            yield part, None, float(len(part.nodes) / n_left)
            n_left -= len(part.nodes)


def _join(model: IsingModel, solved: Sequence[_Solved]) -> Result:
    results = [result for _, result in solved]
    marginals, standard_errors = np.empty(model.n_nodes), np.empty(model.n_nodes)
    for part, result in solved:
        marginals[part.nodes] = result.marginals
        standard_errors[part.nodes] = result.standard_errors

    def known(field: str) -> list[float]:
        return [value for result in results if (value := getattr(result, field)) is not None]

    methods = {name for result in results for name in result.method.split(" + ") if name}
    return Result(
        marginals,
        model.constant + sum(known("log_z")),
        all(result.converged for result in results),
        exact=all(result.exact for result in results),
        edge_marginals=partial(_edge_marginals, model, solved),
        error=sum(result.error * len(part.nodes) for part, result in solved if result.error) / model.n_nodes,
        standard_errors=standard_errors,
        log_z_error=sum(known("log_z_error")),  # not in squares: like components are off alike
        method=" + ".join(sorted(methods)),
        width=max(known("width"), default=None),
        clamped=tuple(label for result in results for label in result.clamped),
        removed_edges=np.concatenate([part.edges[result.removed_edges] for part, result in solved]),
        bond=max(known("bond"), default=None),
        rungs=max(known("rungs"), default=None),
        r_hat=max(known("r_hat"), default=None),
        effective_samples=min(known("effective_samples"), default=None),
    )


def _edge_marginals(model: IsingModel, solved: Sequence[_Solved]) -> Floats | None:
    tables = np.empty((model.n_edges, 2, 2))
    for part, result in solved:
        if result.edge_marginals is None:
            return None
        tables[part.edges] = result.edge_marginals
    return tables
