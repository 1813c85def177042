"""Which variable to blame when every state has the weight 0."""

import bisect
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bpfix.arrays import Ints
from bpfix.errors import BpfixError, TooWideError
from bpfix.inference.exact.contraction.leaves import Impossible
from bpfix.inference.exact.contraction.planning import plan_contraction
from bpfix.inference.exact.contraction.questions import probabilities
from bpfix.inference.exact.limits import Budget
from bpfix.model import FactorGraph
from bpfix.model.structure import owners_of

_FOR_EACH_TRIAL = Budget(most_work=1e9)


@contextmanager
def naming_the_cause(model: FactorGraph) -> Iterator[None]:
    try:
        yield
    except Impossible as impossible:
        raise BpfixError(_cause(model, impossible.node)) from None


def _cause(model: FactorGraph, without_states: int | None) -> str:
    """The first finding that is impossible together with those before it."""
    nodes = np.unique(owners_of(model.structure.state_start)[model.log_likelihoods == -np.inf])
    count = bisect.bisect_left(
        range(len(nodes)), True, key=lambda count: _is_impossible(model, nodes[:count])
    )
    if not count:
        victim = "" if without_states is None else f" of variable {model.labels[without_states]!r}"
        return f"no state is possible: the zeros in the tables rule out every state{victim}"
    node = nodes[count - 1]
    state = repr(model.state_names[node][model.observed[node]]) if model.observed[node] >= 0 else "as given"
    others = ", given the other evidence" * (not _is_impossible(model, nodes[count - 1 : count]))
    return f"the evidence has probability zero: variable {model.labels[node]!r} cannot be {state}{others}"


def _is_impossible(model: FactorGraph, nodes: Ints) -> bool:
    """With the evidence on these nodes alone, as far as that can be shown quickly."""
    is_kept = np.isin(owners_of(model.structure.state_start), nodes)
    fewer = model.with_likelihoods(np.where(is_kept, model.log_likelihoods, 0))
    try:
        probabilities(plan_contraction(fewer, _FOR_EACH_TRIAL))
    except (Impossible, TooWideError) as error:
        return isinstance(error, Impossible)
    return False
