"""The joint distribution of any few nodes."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError
from bpfix.inference.default.pieces import Limits, contraction_plan
from bpfix.inference.effort import EffortOption
from bpfix.inference.exact.plans import tables_of
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.options import Count
from bpfix.inference.result import Answer
from bpfix.model import Model
from bpfix.model.checks import first_repeat
from bpfix.model.evidence import Evidence
from bpfix.queries.states import sample

if TYPE_CHECKING:
    import pandas as pd

MOST_JOINT_ENTRIES, MOST_JOINT_NODES = 2**24, 32
_SAMPLED_STATES = 2e7  # of all nodes in all samples
_FEWEST_SAMPLES, _MOST_SAMPLES = 100, 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Joint(Answer):
    """`table` has an axis for each of the `variables`, which are labels. Of spins, index 0 is x = -1."""

    variables: tuple[Hashable, ...]
    table: Floats
    standard_errors: Floats

    def to_frame(self) -> "pd.DataFrame":
        """A row per entry: each variable's state as the index, then `probability` and `standard_error`."""
        import pandas as pd

        state_names, nodes = self.model.state_names, map(self.model.node_of, self.variables)
        names = [state_names[node][:count] for node, count in zip(nodes, self.table.shape, strict=True)]
        columns = {"probability": self.table.ravel(), "standard_error": self.standard_errors.ravel()}
        return pd.DataFrame(columns, pd.MultiIndex.from_product(names, names=self.variables), copy=True)


@checked
def joint(
    model: Model,
    variables: Iterable[Any],
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> Joint:
    """P(variables), for a list of labels: exact or, where that is not affordable, from samples.

    Args:
        effort: the most work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_width: nothing wider than this is solved exactly.
    """
    model = with_evidence(model, evidence)
    nodes = _find_nodes(model, variables)
    labels, shape = tuple(model.labels[node] for node in nodes), tuple(model.n_states[nodes].tolist())
    if plan := contraction_plan(model, Limits(effort, max_width), nodes):
        table = tables_of(plan)[-1][tuple(map(slice, shape))]
        return Joint(model, "exact", True, True, labels, table / table.sum(), np.zeros(shape))

    n_samples = int(np.clip(_SAMPLED_STATES / model.n_nodes, _FEWEST_SAMPLES, _MOST_SAMPLES))
    drawn = sample(model, n_samples, seed, effort=effort, max_width=max_width)
    entries = np.ravel_multi_index(tuple(drawn.states[:, nodes].T), shape)
    table = np.bincount(entries, minlength=math.prod(shape)).reshape(shape) / n_samples
    # An entry that no sample has met may still be about as likely as one sample.
    errors = np.sqrt((table * (1 - table) + 1 / drawn.effective_samples) / drawn.effective_samples)
    method = drawn.method.replace("exact", "exact samples")
    return Joint(model, method, False, drawn.converged, labels, table, errors)


def _find_nodes(model: Model, variables: Any) -> Ints:
    is_list = isinstance(variables, Iterable) and not isinstance(variables, str)
    is_label = isinstance(variables, tuple) and variables in model.labels
    labels = list(variables) if is_list and not is_label else [variables]
    if not labels or not all(isinstance(label, Hashable) for label in labels):
        raise BpfixError(f"variables must be a list of labels, such as ['a', 'b'], not {variables!r:.60}")
    nodes = np.array([model.node_of(label) for label in labels])
    if (repeat := first_repeat(nodes)) is not None:
        raise BpfixError(f"the question names variable {model.labels[repeat]!r} twice")
    if len(nodes) > MOST_JOINT_NODES or math.prod(model.n_states[nodes].tolist()) > MOST_JOINT_ENTRIES:
        raise BpfixError(
            f"the joint table of these {len(nodes)} variables passes the limit of {MOST_JOINT_ENTRIES:,} "
            f"entries or {MOST_JOINT_NODES} variables"
        )
    return nodes
