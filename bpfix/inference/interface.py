"""What every method gets for free: checked options, evidence, a check for NaN, and its name on its result.

A method is `f(model, *, seed, **options) -> Result`. It never sees evidence: it is given the free nodes.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.options import options_of, unbound
from bpfix.inference.result import Result
from bpfix.inference.soundness import sound
from bpfix.model import IsingModel, Model, Part, SomeModel, require_model
from bpfix.model.evidence import Evidence
from bpfix.model.pairs import independent_pairs

Options = ParamSpec("Options")
Answer = TypeVar("Answer")
OfModel = Callable[Concatenate[IsingModel, Options], Answer]
Method = Callable[Concatenate[IsingModel, Options], Result]


def method(name: str) -> Callable[[Method[Options]], Method[Options]]:
    """Make a method safe to call directly, as `bpfix.exact(model)` is, and not only through `infer`."""

    def decorate(solve: Method[Options]) -> Method[Options]:
        @wraps(solve)
        def public(model: IsingModel, *values: Options.args, **options: Options.kwargs) -> Result:
            result = solve_free_part(model.softened(), lambda free: solve(free, *values, **options))
            return result.updated(method=name, model=model)

        return checked(public)

    return decorate


def checked(function: OfModel[Options, Answer]) -> OfModel[Options, Answer]:
    """For a function that handles evidence itself: check the model, and each option by its annotation."""
    declared = options_of(function)

    @wraps(function)
    def guarded(model: IsingModel, *values: Options.args, **options: Options.kwargs) -> Answer:
        require_model(model)
        given = dict(zip(declared, values, strict=False), **options) if values else options
        for name, value in given.items():
            if name in declared:
                declared[name].check(name, value)
        return function(model, *values, **options)

    vars(guarded)["takes_evidence"] = True
    return guarded


def with_evidence(model: SomeModel, evidence: Evidence) -> SomeModel:
    return model if evidence is None else model.condition(evidence)


def takes_evidence(function: Callable[..., Any]) -> bool:
    """Whether it can be given the whole model, so that an option may have a value for each edge of that."""
    return getattr(unbound(function), "takes_evidence", False)


def solve_free_part(model: IsingModel, solve: Callable[[IsingModel], Result]) -> Result:
    """Solve for the nodes that are not observed, and put the observed ones back into the answer.

    Every method's answer passes through here, however it is called.
    """
    if not model.n_observed:
        return answer_for(model, sound(solve(model)))
    free = model.free_part()
    solved = free.model
    if not solved.n_nodes:  # a model needs a node: lend it a fair coin, and take its ln 2 off again
        solved = IsingModel([], [], [0.0], constant=solved.constant - np.log(2))
    result = answer_for(solved, sound(solve(solved)))
    return _with_observed_nodes(model, free, result)


def answer_for(model: Model, result: Result) -> Result:
    """A result as an answer for `model`. One for another model, say a pruned one, loses its claims."""
    if result.model is None or result.model is model:
        return result
    claims = ("error", "standard_errors", "log_z_error", "edge_marginals", "messages", "edge_counts")
    return result.updated(exact=False, model=model, **dict.fromkeys(claims))


def _with_observed_nodes(model: IsingModel, free: Part[IsingModel], result: Result) -> Result:
    def on_all_nodes(values: Any, observed: Any) -> Any:
        if values is None:
            return None
        spread = np.zeros((*np.shape(values)[:-1], model.n_nodes)) + observed
        spread[..., free.nodes] = values
        return spread

    marginals = on_all_nodes(result.marginals, model.observed > 0)
    changes = {
        "marginals": marginals,
        "standard_errors": on_all_nodes(result.standard_errors, 0),
        "node_counts": on_all_nodes(result.node_counts, 0),
        "edge_marginals": partial(_all_edge_marginals, model, free, result, marginals),
        "messages": partial(_all_messages, model, free, result),
        "removed_edges": free.edges[result.removed_edges],
        "model": model,
    }
    if result.error is not None:
        changes["error"] = result.error * len(free.nodes) / model.n_nodes
    if result.edge_counts is not None:
        changes["edge_counts"] = np.bincount(free.edges, result.edge_counts, model.n_edges)
    return result.updated(**changes)


def _all_edge_marginals(
    model: IsingModel, free: Part[IsingModel], result: Result, marginals: Floats
) -> Floats | None:
    """An observed node is independent of all others."""
    if result.edge_marginals is None:
        return None
    tables = independent_pairs(marginals[..., model.edges])
    tables[..., free.edges, :, :] = result.edge_marginals
    return tables


def _all_messages(model: IsingModel, free: Part[IsingModel], result: Result) -> Floats | None:
    """An observed node sends 2 J x, and is sent nothing."""
    if result.messages is None:
        return None
    runs = result.marginals.shape[:-1]
    messages = np.tile(2 * model.couplings[:, None] * model.observed[model.edges], (*runs, 1, 1))
    messages[..., free.edges, :] = result.messages
    return messages
