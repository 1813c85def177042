"""BP's fixed points: those that random starts reach, those near modes, and one that may repel all runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.arithmetic import choose_arithmetic
from bpfix.diagnosis.stability import contraction_bound, growth_rate
from bpfix.inference.bp import belief_propagation
from bpfix.inference.bp.distinct import group_runs
from bpfix.inference.convex.kernel import Problem, linearise
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.modes import find_modes
from bpfix.inference.options import Count, Fraction, PositiveCount
from bpfix.inference.result import Result
from bpfix.model import IsingModel
from bpfix.model.evidence import Evidence

if TYPE_CHECKING:
    import pandas as pd

_MODES_PER_START = 0.05  # a run from a mode has no others in its lanes, and so costs as much as many starts
_TOL, _NEWTON_TOL = 1e-8, 1e-10
_NEWTON_STEPS, _NEWTON_EDGES = 60, 20_000  # each step solves a sparse system


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """A fixed point of BP, and the `share` of the starts that end there. BP takes `messages` as `init`."""

    model: IsingModel
    marginals: Floats
    messages: Floats
    log_z: float
    share: float

    @cached_property
    def spectral_radius(self) -> float:
        """The factor by which a sweep of undamped parallel updates stretches a small change."""
        free = self.model.free_part()
        return growth_rate(free.model, self.messages[free.edges])

    @property
    def stable(self) -> bool:
        """Under those updates. Damping or another schedule may reach a point that is not."""
        return self.spectral_radius < 1

    def __repr__(self) -> str:
        return f"FixedPoint(log_z={self.log_z:.6g}, share={self.share:.2g})"


@dataclass(frozen=True, eq=False)
class FixedPoints(Sequence[FixedPoint]):
    """The fixed points that were found, by falling Bethe log Z; and the `runs` from random starts."""

    points: tuple[FixedPoint, ...]
    runs: Result
    model: IsingModel

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        return self.points[index]

    @property
    def unconverged_share(self) -> float:
        return float(1 - self.runs.converged.mean())

    @cached_property
    def contraction_bound(self) -> float:
        return contraction_bound(self.model)

    @property
    def is_proven_unique(self) -> bool:
        return self.contraction_bound < 1

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        names = ["log_z", "share", "spectral_radius", "stable"]
        return pd.DataFrame([[getattr(point, name) for name in names] for point in self], columns=names)

    def __repr__(self) -> str:
        return f"FixedPoints({len(self)} found, {self.unconverged_share:.0%} of the starts did not converge)"


@checked
def fixed_points(
    model: IsingModel,
    n_starts: PositiveCount = 100,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    max_iter: PositiveCount = 1000,
    damping: Fraction = 0.0,
) -> FixedPoints:
    """Where BP ends from random messages, with the paper's schedule. There may be more fixed points.

    Runs from the best modes of mean field, and Newton's method from uniform messages, can add some that no
    random start reaches. Those have a share of 0.
    """
    model = with_evidence(model, evidence)
    runs = belief_propagation(model, n_starts, max_iter, _TOL, damping, "random_nodes", seed)
    settled = np.flatnonzero(runs.converged)
    found = [FixedPoint(model, runs.marginals[k], runs.messages[k], float(runs.log_z[k]), 0) for k in settled]
    for extra in [*_from_modes(model, n_starts, seed, max_iter, damping), _by_newton(model)]:
        if extra and extra.converged:
            found.append(FixedPoint(model, extra.marginals, extra.messages, extra.log_z, 0))
    points = []
    for group in group_runs(np.array([point.marginals for point in found])):
        share = float(np.count_nonzero(group < len(settled)) / n_starts)
        points.append(replace(found[group[0]], share=share))
    return FixedPoints(tuple(sorted(points, key=lambda point: -point.log_z)), runs, model)


def _from_modes(
    model: IsingModel, n_starts: int, seed: int, max_iter: int, damping: float
) -> Iterator[Result]:
    """Each node starts by sending what its mean alone would: 2 J m."""
    free = model.free_part()
    if not free.model.n_edges:
        return
    means = model.observed.astype(float)
    for mode in find_modes(free.model, n_starts, seed).means[: math.ceil(_MODES_PER_START * n_starts)]:
        means[free.nodes] = mode
        start = 2 * model.couplings[:, None] * means[model.edges]
        yield belief_propagation(model, None, max_iter, _TOL, damping, "random_nodes", seed, init=start)


def _by_newton(model: IsingModel) -> Result | None:
    from bpfix.inference.convex.newton import NewtonSolver  # SciPy's solvers are slow to import

    _, edges, free = model.free_part()
    if not 0 < free.n_edges <= _NEWTON_EDGES:
        return None
    problem = Problem(
        free.edges, free.couplings.copy(), free.fields, np.ones(free.n_edges), np.ones(free.n_nodes)
    )
    arithmetic = choose_arithmetic(reach=2 * np.abs(free.couplings).max())
    solver, messages = NewtonSolver(free, problem), np.zeros((free.n_edges, 2))
    for _ in range(_NEWTON_STEPS):
        linearised = linearise(arithmetic, problem, messages)
        if np.abs(linearised.change).max() < _NEWTON_TOL:
            start = np.zeros((model.n_edges, 2))
            start[edges] = messages
            return belief_propagation(model, max_iter=1, tol=_TOL, schedule="parallel", init=start)
        messages += solver.step(linearised)
    return None
