"""Every inference method behind one signature, and `infer`, which picks the best."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bpfix.errors import BpfixError, require_choice, require_count
from bpfix.inference.bp import BPOptions, belief_propagation
from bpfix.inference.convex import convex_bp
from bpfix.inference.exact import exact, follow_plan
from bpfix.inference.planning import plan_for
from bpfix.inference.repair import MOST_CLAMPED, default_budget, repair
from bpfix.model import Ints, IsingModel
from bpfix.pruning import removed_edges
from bpfix.results import Result


@dataclass(frozen=True)
class Settings:
    """What a method may use. Each takes the part that concerns it."""

    seed: int
    bp: Mapping[str, Any]  # arguments of `belief_propagation`
    repair: Mapping[str, Any]  # arguments of `repair`
    max_width: int | None = None  # for the methods that solve the whole model exactly


@dataclass(frozen=True, eq=False)
class Answer(Result):
    """A result that says how it was obtained.

    Attributes:
        method: the method that gave it; never "auto".
        exact: whether it is exact, up to rounding.
        details: what the method did, in words.
        removed_edges: indices of the edges that the method removed or approximated.
        labels: the nodes' names, in the order of `marginals`.
    """

    method: str = ""
    exact: bool = False
    details: str = ""
    removed_edges: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    labels: Sequence[Hashable] = field(default=(), repr=False)


def _answer(result: Result, details: str, **facts: Any) -> Answer:
    return Answer(result.marginals, result.log_z, result.converged, details=details, **facts)


def _exact(model: IsingModel, settings: Settings) -> Answer:
    result = exact(model, settings.max_width)
    return _answer(result, f"junction tree of width {result.width}", exact=True)


def _bp(model: IsingModel, settings: Settings) -> Answer:
    result = belief_propagation(model, seed=settings.seed, **settings.bp)
    return _answer(
        result, f"{np.max(result.iterations)} sweeps of BP, residual {np.max(result.residual):.1e}"
    )


def _convex(model: IsingModel, settings: Settings, preset: str) -> Answer:
    result = convex_bp(model, preset=preset)
    return _answer(
        result, f"{preset} counting numbers, {result.iterations} sweeps, residual {result.residual:.1e}"
    )


def _prune(model: IsingModel, settings: Settings, criterion: str, n_removed: Any) -> Answer:
    if criterion == "chow_liu":  # it solves the model exactly to rank the edges
        plan_for(model, settings.max_width).require_fit(settings.max_width)
    removed = removed_edges(model, criterion, n_removed)
    answer = _bp(model.drop_edges(removed), settings)
    details = f"{len(removed)} of {model.n_edges} edges removed, then {answer.details}"
    return replace(answer, details=details, removed_edges=removed)


def _repair(model: IsingModel, settings: Settings) -> Answer:
    result = repair(model, seed=settings.seed, **settings.repair)
    details = (
        f"width {result.width}, {len(result.clamped)} nodes clamped, {len(result.removed_edges)} of "
        f"{model.n_edges} edges compensated, {result.effective_samples:.0f} effective samples"
    )
    return _answer(result, details, exact=result.exact, removed_edges=result.removed_edges)


# A function listed here is a `--method` of `bpfix infer` and a `sweep.method` of the experiments.
METHODS: dict[str, Callable[[IsingModel, Settings], Result]] = {
    "exact": _exact,
    "bp": _bp,
    "convex": partial(_convex, preset="positive"),
    "trw": partial(_convex, preset="trw"),
    "bethe_opt_tree": partial(_prune, criterion="bethe_opt", n_removed=None),
    "chow_liu_tree": partial(_prune, criterion="chow_liu", n_removed=None),
    "prune": partial(_prune, criterion="bethe_opt", n_removed="auto"),
    "repair": _repair,
}


def infer(
    model: IsingModel,
    method: str = "auto",
    max_width: int | None = None,
    max_clamped: int | None = None,
    seed: int = 0,
    evidence: Mapping[Any, int] | None = None,
    max_iter: int = 1000,
    tol: float = 1e-9,
    damping: float = 0.0,
) -> Answer:
    """The best marginals and log Z that bpfix can give, and how it got them.

    Args:
        method: "auto" is exact in each connected component that fits the memory budget, and `repair` in the
            others. Any name in `METHODS` forces that method.
        max_width: no method solves anything wider than this exactly.
        max_clamped: the most nodes that `repair` conditions on.
        evidence: observed spins, as in `IsingModel.condition`. `removed_edges` then indexes that model.
        max_iter, tol, damping: as in `belief_propagation`, for the methods that call it.
    """
    if not isinstance(model, IsingModel):
        raise BpfixError(
            f"infer takes an IsingModel, not a {type(model).__name__}; read files with read_model"
        )
    require_choice("method", method, ["auto", *METHODS])
    require_count("max_width", max_width or 0)
    require_count("max_clamped", max_clamped or 0, most=MOST_CLAMPED)
    require_count("seed", seed)
    bp: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "damping": damping}
    BPOptions(**bp)
    model = model.condition(evidence) if evidence else model
    settings = Settings(seed, bp, {"max_width": max_width, "max_clamped": max_clamped}, max_width)
    result = _auto(model, settings) if method == "auto" else METHODS[method](model, settings)
    answer = result if isinstance(result, Answer) else _answer(result, "")
    return replace(answer, method=answer.method or method, labels=model.labels)


def _auto(model: IsingModel, settings: Settings) -> Answer:
    plan = plan_for(model, settings.max_width)
    narrow = plan.fits(settings.max_width)[plan.component]
    if narrow.all():
        return replace(_exact(model, settings), method="exact")
    marginals, log_z, repaired, removed = np.empty(model.n_nodes), model.constant, [], []
    for nodes, edges, part in model.split(np.where(narrow, -1, plan.component)):
        result: Result
        if narrow[nodes[0]]:
            result = follow_plan(part, plan.restrict(part, narrow))
        else:
            width = default_budget(part)[0]
            width = width if settings.max_width is None else min(width, settings.max_width)
            result = _repair(part, replace(settings, repair={**settings.repair, "max_width": width}))
            repaired.append(result)
            removed.append(edges[result.removed_edges])
        marginals[nodes], log_z = result.marginals, log_z + result.log_z
    details = repaired[0].details if len(repaired) == 1 else f"{len(repaired)} components repaired"
    if narrow.any():
        details += f"; the other {narrow.sum()} nodes are exact"
    converged, is_exact = all(part.converged for part in repaired), all(part.exact for part in repaired)
    return Answer(marginals, log_z, converged, "repair", is_exact, details, np.concatenate(removed))
