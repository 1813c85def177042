"""All about BP on one model, and whether removing edges would help."""

from dataclasses import dataclass

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.diagnosis.landscape import FixedPoints, fixed_points
from bpfix.errors import BpfixError
from bpfix.inference.bp import belief_propagation
from bpfix.inference.bp.propagation import Request, propagate
from bpfix.inference.effort import EffortOption
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.methods import infer
from bpfix.inference.options import Count, PositiveCount
from bpfix.inference.pruning import removal_order
from bpfix.inference.pruning.path import removal_path
from bpfix.inference.result import Result
from bpfix.model import IsingModel
from bpfix.model.evidence import Evidence

_CRITERIA = ("bethe_opt", "chow_liu")
_STEP_WORK, _FEWEST_STEPS = 1e4, 9  # edges times steps along the paths
_PATH_RUNS, _TRACED_RUNS = 32, 8
_SWEEPS, _TOL = 1000, 1e-5  # as in the paper
_GOOD = 0.01  # an ℓ₁ error that is not worth lowering
_HELPS = 0.8  # pruning must leave less than this share of the error
_SURE = 3  # standard errors; the best of several steps is lower by chance


@dataclass(frozen=True, eq=False)
class Explanation:
    """Printed, it is a verdict of two lines.

    Attributes:
        reference: the default answer, against which errors are measured.
        residuals: (start, sweep) of a few random starts.
        counts: (step,) numbers of removed edges, from none to a spanning tree.
        errors: for each criterion, (step,) BP's mean ℓ₁ error from random starts.
        criterion: the one that reaches the lowest error.
        removed_edges: what it has removed by then.
        doubt: how much of the fall in the error may be noise, of the starts or of the reference.
        tol: the residual below which a run has converged.
    """

    model: IsingModel
    reference: Result
    fixed_points: FixedPoints
    residuals: Floats
    counts: Ints
    errors: dict[str, Floats]
    criterion: str
    removed_edges: Ints
    doubt: float
    tol: float = _TOL

    @property
    def pruning_helps(self) -> bool:
        errors = self.errors[self.criterion]
        return bool(errors[0] > _GOOD and errors.min() < min(_HELPS * errors[0], errors[0] - self.doubt))

    def __str__(self) -> str:
        return f"{self._on_bp()}\n{self._on_pruning()}"

    def __repr__(self) -> str:
        return f"Explanation({self.model}, pruning_helps={self.pruning_helps})"

    def _on_bp(self) -> str:
        points = self.fixed_points
        n_reached, restless = sum(point.share > 0 for point in points), points.unconverged_share
        if not n_reached:
            behaviour = "converges from no start"
        elif points.is_proven_unique and not restless:
            behaviour = "has a single fixed point (proven)"
        else:
            behaviour = f"reaches {n_reached} fixed point{'s' * (n_reached > 1)}"
            behaviour += f", but {restless:.0%} of the starts do not converge" * (restless > 0)
        own = (
            "" if self.reference.exact else f", against a reference that is off by {self.reference.error:.1g}"
        )
        doubt = "" if self.reference.converged else " or more"
        return f"BP {behaviour}; its mean ℓ₁ error is {self.errors[self.criterion][0]:.2g}{own}{doubt}."

    def _on_pruning(self) -> str:
        errors = self.errors[self.criterion]
        if self.pruning_helps:
            removed = f"{len(self.removed_edges)} of {self.model.n_edges} edges ({self.criterion})"
            return f"Pruning would help: removing {removed} lowers the error to {errors.min():.2g}."
        if errors[0] <= _GOOD:
            return "Pruning would not help: BP is already close."
        if errors.min() < _HELPS * errors[0]:
            return f"Pruning would not clearly help: the fall to {errors.min():.2g} may be noise."
        return f"Pruning would not help: at best, the error is still {errors.min():.2g}."


@checked
def explain(
    model: IsingModel,
    n_starts: PositiveCount = 100,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    effort: EffortOption = 1.0,
) -> Explanation:
    """BP's fixed points, and its error as edges are removed. `effort` is that of the reference."""
    model = with_evidence(model, evidence)
    _, edges, free = model.free_part()
    if not free.n_edges:
        raise BpfixError("there is nothing to explain: no edge joins two nodes that are not observed")
    reference = infer(model, seed=seed, effort=effort)
    truth = Result(reference.marginals[model.observed == 0], edge_marginals=reference.edge_marginals[edges])
    orders = [
        removal_order(free, "bethe_opt", seed=seed),
        removal_order(free, "chow_liu", seed=seed, reference=truth),
    ]
    path = removal_path(
        orders, free.n_edges, max(int(_STEP_WORK / free.n_edges / len(orders)), _FEWEST_STEPS)
    )
    request = Request(seed, _PATH_RUNS, _SWEEPS, _TOL, 0.0, "random_nodes", "random", "auto")
    marginals = propagate(free, request, path.subgraphs).marginals
    by_run = 2 * np.abs(marginals - truth.marginals).mean(axis=2)[path.rows]  # (criterion, step, run)
    errors = by_run.mean(axis=2)
    best, step = np.unravel_index(errors.argmin(), errors.shape)
    return Explanation(
        model,
        reference,
        fixed_points(model, n_starts, seed=seed),
        belief_propagation(free, _TRACED_RUNS, _SWEEPS, _TOL, schedule="random_nodes", seed=seed).residuals,
        path.counts,
        dict(zip(_CRITERIA, errors, strict=True)),
        _CRITERIA[best],
        edges[orders[best][: path.counts[step]]],
        reference.error + _SURE * float(np.hypot(*by_run[best, [0, step]].std(axis=1)) / np.sqrt(_PATH_RUNS)),
    )
