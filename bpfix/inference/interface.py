"""What every method gets for free: checked options, evidence, a check for NaN, and its name on its result.

A method is `f(model, *, seed, **options) -> Result`. Of an Ising model it is given the free nodes, and so it
never sees evidence. One of ours takes factor graphs too if its first parameter is annotated as a `Model`.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.options import options_of, unbound
from bpfix.inference.result import Result
from bpfix.inference.soundness import sound
from bpfix.model import FactorGraph, IsingModel, Model, Part, SomeModel, require_ising, require_model
from bpfix.model.evidence import Evidence
from bpfix.model.pairs import independent_pairs

Options = ParamSpec("Options")
Answer = TypeVar("Answer")
OfModel = Callable[Concatenate[SomeModel, Options], Answer]
Method = Callable[Concatenate[SomeModel, Options], Result]


def method(name: str) -> Callable[[Method[SomeModel, Options]], Method[SomeModel, Options]]:
    """Make a method safe to call directly, as `bpfix.exact(model)` is, and not only through `infer`."""

    def decorate(solve: Method[SomeModel, Options]) -> Method[SomeModel, Options]:
        @wraps(solve)
        def public(model: SomeModel, *values: Options.args, **options: Options.kwargs) -> Result:
            soft: Any = model.softened() if isinstance(model, IsingModel) else model
            result = solve_free_part(soft, lambda free: solve(free, *values, **options))
            return result.updated(method=name, model=model)

        return checked(public)

    return decorate


def checked(function: OfModel[SomeModel, Options, Answer]) -> OfModel[SomeModel, Options, Answer]:
    """For a function that handles evidence itself: check the model, and each option by its annotation."""
    declared, takes_both = options_of(function), takes_factor_graphs(function)

    @wraps(function)
    def guarded(model: SomeModel, *values: Options.args, **options: Options.kwargs) -> Answer:
        if takes_both:
            require_model(model)
        else:
            require_ising(model, function.__name__)
        given = dict(zip(declared, values, strict=False), **options) if values else options
        for name, value in given.items():
            if name in declared:
                declared[name].check(name, value)
        return function(model, *values, **options)

    vars(guarded)["takes_evidence"] = True
    return guarded


@cache
def takes_factor_graphs(function: Callable[..., Any]) -> bool:
    first, *_ = inspect.signature(function).parameters.values()
    return first.annotation in (Model, FactorGraph)


def with_evidence(model: SomeModel, evidence: Evidence) -> SomeModel:
    return model if evidence is None else cast(SomeModel, model.condition(evidence))


def takes_evidence(function: Callable[..., Any]) -> bool:
    """Whether it can be given the whole model, so that an option may have a value for each edge of that."""
    return getattr(unbound(function), "takes_evidence", False)


def solve_free_part(model: SomeModel, solve: Callable[[Any], Result]) -> Result:
    """Solve for the nodes that are not observed, and put the observed ones back into the answer.

    Every method's answer passes through here, however it is called. A factor graph keeps its evidence.
    """
    if not isinstance(model, IsingModel) or not model.n_observed:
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
    claims = ("error", "standard_errors", "log_z_error", "messages", "edge_counts")
    tables = ("edge_marginals", "factor_marginals")
    return result.updated(exact=False, model=model, **dict.fromkeys(claims + tables))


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
