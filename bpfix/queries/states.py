"""States of a model: random ones, and the most probable."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bpfix.arrays import Array
from bpfix.errors import BpfixError
from bpfix.inference.default.joining import joined_names
from bpfix.inference.default.pieces import Limits, pieces_of
from bpfix.inference.effort import EffortOption
from bpfix.inference.exact.plans import best_state, draw_states
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.optimisation import search
from bpfix.inference.options import Count, PositiveCount
from bpfix.inference.result import Answer
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.draws import draw
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.memory import require_memory
from bpfix.model import FactorGraph, IsingModel, Model, require_ising
from bpfix.model.evidence import Evidence

if TYPE_CHECKING:
    import pandas as pd

_SETTLING, _SETTLED_ERROR = 0.5, 0.003  # the most effort for the chains' start, and the error that ends it
_BYTES_PER_STATE = 12  # while the samples are put together


@dataclass(frozen=True, eq=False, repr=False)
class States(Answer):
    """`states` has the number of each node's state in its last axis. Of spins, 0 is -1 and 1 is +1."""

    states: Array

    @cached_property
    def spins(self) -> Array:
        """Of an Ising model, the same as -1 and +1."""
        require_ising(self.model, "spins")
        spins = 2 * self.states - 1
        spins.setflags(write=False)
        return spins


class StateRows(States):
    def to_frame(self) -> "pd.DataFrame":
        """A row per state, and a column per node: of spins, or of the states' names."""
        import pandas as pd

        columns = pd.Index(self.labels, tupleize_cols=False)
        if isinstance(self.model, IsingModel):
            return pd.DataFrame(self.spins, columns=columns, copy=True)
        return pd.DataFrame(dict(enumerate(self.model.names_of(self.states)))).set_axis(columns, axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Samples(StateRows):
    """`states` is (sample, node). They are worth `effective_samples` independent ones."""

    effective_samples: float


@dataclass(frozen=True, eq=False, repr=False)
class BestState(States):
    """`states` is (N,). No state's log-weight, which is not normalised, passes the `upper_bound`."""

    log_weight: float
    upper_bound: float

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        if isinstance(self.model, IsingModel):
            return pd.DataFrame({"node": list(self.labels), "spin": self.spins})
        names = [own[state] for own, state in zip(self.model.state_names, self.states, strict=True)]
        return pd.DataFrame({"node": list(self.labels), "state": names})


@checked
def sample(
    model: Model,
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
    require_memory("this n_samples", float(_BYTES_PER_STATE) * n_samples * (model.n_nodes + 8))
    states = np.tile((model.observed > 0).astype(np.int32), (n_samples, 1))  # right for what is in no piece
    methods, converged, effective = [], True, float(n_samples)
    for piece in pieces_of(model, Limits(effort, max_width), seed):
        methods.append("exact" if piece.plan else "tempering")
        if piece.plan:
            states[:, piece.nodes] = draw_states(piece.model, piece.plan, n_samples, piece.seed)
            continue
        sampling = continued(
            start_sampling(piece.model, piece.seed), piece.effort.share(_SETTLING), _SETTLED_ERROR
        )
        run, settled = best_attempt(sampling)
        drawn = draw(run, n_samples, np.random.default_rng(piece.seed), piece.effort)
        states[:, piece.nodes] = drawn.spins[:, sampling.problem.numbering.position] > 0
        converged &= settled.converged
        effective = min(effective, drawn.effective_samples)
    # To a chain a zero is only a penalty, which it may be paying.
    if "tempering" in methods and (is_forbidden := require_ising(model).forbids(2 * states - 1)).any():
        if is_forbidden.all():
            raise BpfixError("no chain reached a state that the model's zeros allow; raise the effort")
        states = np.resize(states[~is_forbidden], states.shape)
        converged, effective = False, effective * float(1 - is_forbidden.mean())
    return Samples(model, joined_names(methods), "tempering" not in methods, converged, states, effective)


@checked
def most_probable(
    model: Model,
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
    states, methods, gap = (model.observed > 0).astype(np.int64), [], 0.0
    for piece in pieces_of(model, Limits(effort, max_width), seed):
        methods.append("exact" if piece.plan else "annealing")
        if piece.plan:
            states[piece.nodes] = best_state(piece.model, piece.plan)
            continue
        best = search(piece.model, piece.effort, piece.seed)
        states[piece.nodes] = best.spins > 0
        gap += 0 if best.is_proven else best.upper_bound - piece.model.log_weight(best.spins)
    log_weight = float(model.log_weight(states if isinstance(model, FactorGraph) else 2 * states - 1))
    return BestState(model, joined_names(methods), not gap, True, states, log_weight, float(log_weight + gap))
