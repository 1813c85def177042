"""Every inference method behind one signature, and `infer`, which picks the best."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bpfix.errors import require_choice, require_count
from bpfix.inference.bp import BPOptions, belief_propagation
from bpfix.inference.convex import convex_bp
from bpfix.inference.exact import exact
from bpfix.inference.planning import WIDEST, plan_for
from bpfix.inference.repair import (
    MOST_CLAMPED,
    RepairResult,
    by_component,
    default_budget,
    repair,
    repair_connected,
)
from bpfix.model import Ints, IsingModel, require_model
from bpfix.pruning import removed_edges
from bpfix.results import Result


@dataclass(frozen=True)
class Settings:
    """What a method may use. Each takes the part that concerns it."""

    seed: int
    bp: Mapping[str, Any]  # arguments of `belief_propagation`
    repair: Mapping[str, Any]  # arguments of `repair`
    convex: Mapping[str, Any] = field(default_factory=dict)  # arguments of `convex_bp`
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
    result = convex_bp(model, preset=preset, **settings.convex)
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
    return _described(model, repair(model, seed=settings.seed, **settings.repair))


def _described(model: IsingModel, result: RepairResult) -> Answer:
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
        evidence: observed spins, as in `IsingModel.condition`.
        max_iter, tol: for the methods that run BP or convex BP.
        damping: for those that run BP.
    """
    require_model(model)
    require_choice("method", method, ["auto", *METHODS])
    require_count("max_width", max_width or 0)
    require_count("max_clamped", max_clamped or 0, most=MOST_CLAMPED)
    require_count("seed", seed)
    BPOptions(max_iter=max_iter, tol=tol, damping=damping)
    stop, budget = {"max_iter": max_iter, "tol": tol}, {"max_width": max_width, "max_clamped": max_clamped}
    settings = Settings(seed, stop | {"damping": damping}, budget, stop, max_width)
    given = model if evidence is None else model.condition(evidence)
    result = _auto(given, settings) if method == "auto" else METHODS[method](given, settings)
    answer = result if isinstance(result, Answer) else _answer(result, "")
    observed = given.observed != 0
    return replace(
        answer,
        log_z=float(answer.log_z),
        converged=bool(answer.converged),
        method=answer.method or method,
        details=answer.details
        + (f"; {observed.sum()} of {model.n_nodes} nodes observed" if observed.any() else ""),
        removed_edges=np.flatnonzero(~observed[model.edges].any(axis=1))[answer.removed_edges],
        labels=model.labels,
    )


def _auto(model: IsingModel, settings: Settings) -> Answer:
    plan = plan_for(model, settings.max_width)
    fits = plan.fits(settings.max_width)
    if fits.all():
        return replace(_exact(model, settings), method="exact")

    def approximate(part: IsingModel) -> RepairResult:
        width = min(default_budget(part)[0], WIDEST if settings.max_width is None else settings.max_width)
        return repair_connected(part, width, settings.repair["max_clamped"], settings.seed)

    return replace(_described(model, by_component(model, plan, fits, approximate)), method="repair")
