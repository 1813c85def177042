"""States of a model: random ones, and the most probable."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bpfix.arrays import Array, Mask
from bpfix.compiled.arithmetic import MAXIMISING, Arithmetic, choose_arithmetic, run_in_range
from bpfix.errors import BpfixError
from bpfix.inference.default.joining import joined_names
from bpfix.inference.default.pieces import Limits, Piece, pieces_of
from bpfix.inference.effort import EffortOption
from bpfix.inference.exact.planning import Plan
from bpfix.inference.exact.sampling import draw_samples
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.optimisation import search
from bpfix.inference.options import Count, PositiveCount
from bpfix.inference.result import Answer
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.draws import draw
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.memory import require_memory
from bpfix.model import IsingModel
from bpfix.model.evidence import Evidence

if TYPE_CHECKING:
    import pandas as pd

_SETTLING, _SETTLED_ERROR = 0.5, 0.003  # the most effort for the chains' start, and the error that ends it
_BYTES_PER_SPIN = 8  # while the samples are put together


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Answer):
    """`spins` is (sample, node) of ±1. They are worth `effective_samples` independent ones."""

    spins: Array
    effective_samples: float

    def to_frame(self) -> "pd.DataFrame":
        """A row per sample, and a column per node."""
        import pandas as pd

        return pd.DataFrame(self.spins, columns=pd.Index(self.labels, tupleize_cols=False), copy=True)


@dataclass(frozen=True, eq=False, repr=False)
class BestState(Answer):
    """`spins` is (N,) of ±1. No state's log-weight, which is not normalised, passes the `upper_bound`."""

    spins: Array
    log_weight: float
    upper_bound: float

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"node": list(self.labels), "spin": self.spins})


@checked
def sample(
    model: IsingModel,
    n_samples: PositiveCount = 1000,
    seed: Count = 0,
    *,
    evidence: Evidence = None,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> Samples:
    """Independent exact draws or, where that is not affordable, thinned draws from tempering.

    Args:
        n_samples: how many.
        effort: the most work for settling and thinning; 1 is about ten seconds on two cores.
        max_width: nothing wider than this is solved exactly.
    """
    model, n_samples = with_evidence(model, evidence), int(n_samples)
    require_memory("this n_samples", float(_BYTES_PER_SPIN) * n_samples * (model.n_nodes + 8))
    spins = np.tile(model.observed.astype(np.int8), (n_samples, 1))
    methods, converged, effective = [], True, float(n_samples)
    for piece in pieces_of(model, Limits(effort, max_width), seed):
        methods.append("exact" if piece.plan else "tempering")
        if piece.plan:
            spins[:, piece.nodes] = _from_tree(piece, piece.plan, choose_arithmetic(), n_samples)
            continue
        sampling = continued(
            start_sampling(piece.model, piece.seed), piece.effort.share(_SETTLING), _SETTLED_ERROR
        )
        run, settled = best_attempt(sampling)
        drawn = draw(run, n_samples, np.random.default_rng(piece.seed), piece.effort)
        spins[:, piece.nodes] = drawn.spins[:, sampling.problem.numbering.position]
        converged &= settled.converged
        effective = min(effective, drawn.effective_samples)
    if (is_forbidden := _breaks_a_constraint(model, spins)).any():
        if is_forbidden.all():
            raise BpfixError("no chain reached a state that the model's zeros allow; raise the effort")
        spins = np.resize(spins[~is_forbidden], spins.shape)
        converged, effective = False, effective * float(1 - is_forbidden.mean())
    spins = spins.astype(np.int32)  # in bytes, `spins.T @ spins` would overflow
    return Samples(model, joined_names(methods), "tempering" not in methods, converged, spins, effective)


@checked
def most_probable(
    model: IsingModel,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> BestState:
    """A most probable state or, where that is not affordable, the best that annealing finds.

    That one is exact too if it meets its upper bound.

    Args:
        effort: the most work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_width: nothing wider than this is solved exactly.
    """
    model = with_evidence(model, evidence)
    spins, methods, gap = model.observed.copy(), [], 0.0
    for piece in pieces_of(model, Limits(effort, max_width), seed):
        methods.append("exact" if piece.plan else "annealing")
        if piece.plan:
            spins[piece.nodes] = _from_tree(piece, piece.plan, MAXIMISING, 1)[0]
            continue
        best = search(piece.model, piece.effort, piece.seed)
        spins[piece.nodes] = best.spins
        gap += 0 if best.is_proven else best.upper_bound - piece.model.log_weight(best.spins)
    log_weight = float(model.log_weight(spins))
    return BestState(model, joined_names(methods), not gap, True, spins, log_weight, float(log_weight + gap))


def _breaks_a_constraint(model: IsingModel, spins: Array) -> Mask:
    """Which rows of spins are forbidden. To a chain a zero is only a penalty, which it may be paying."""
    ends, is_forbidden = model.edges[model.constraints.edges], np.zeros(len(spins), bool)
    for (i, j), (first, second) in zip(ends, model.constraints.spins, strict=True):
        is_forbidden |= (spins[:, i] == first) & (spins[:, j] == second)
    return is_forbidden


def _from_tree(piece: Piece[IsingModel], plan: Plan, arithmetic: Arithmetic, n_states: int) -> Array:
    require_memory("this junction tree", plan.peak.memory)
    couplings, fields, bounds = (
        piece.model.couplings,
        piece.model.fields[None].copy(),
        np.array([0, n_states]),
    )
    up = run_in_range(draw_samples, arithmetic, plan.layout, couplings, fields, bounds, piece.seed).up
    return 2 * up.T.view(np.int8) - 1
