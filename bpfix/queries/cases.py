"""Marginals and probabilities for many rows of evidence."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.errors import BpfixError, first_true
from bpfix.inference.default.joining import joint_claims
from bpfix.inference.default.pieces import Limits, exact_plan
from bpfix.inference.effort import DEFAULT_ACCURACY, EffortOption
from bpfix.inference.exact.planning import Plan
from bpfix.inference.exact.variations import solve_variations
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.methods import infer
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Answer
from bpfix.memory import require_memory
from bpfix.model import IsingModel
from bpfix.model.constraints import impossible_node
from bpfix.model.evidence import Evidence, NodeFinder
from bpfix.model.potentials import fix_spins

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_CELL = 64  # of the table, over all its copies
_SUSPECT = -25  # a case that breaks a hard constraint has a log-probability below this


@dataclass(frozen=True, eq=False, repr=False)
class Cases(Answer):
    """`marginals` are (case, node) P(x = +1 | the case), and `log_probabilities` are ln P(the case)."""

    names: Sequence[Hashable]
    marginals: Floats
    log_probabilities: Floats
    standard_errors: Floats
    log_probability_errors: Floats

    def to_frame(self) -> "pd.DataFrame":
        """A row per case: its `log_probability`, and then a column per node."""
        import pandas as pd

        columns = pd.Index(["log_probability", *self.labels], tupleize_cols=False)
        return pd.DataFrame(np.column_stack([self.log_probabilities, self.marginals]), self.names, columns)


class _Rows(NamedTuple):
    marginals: Floats
    log_z: Floats
    standard_errors: Floats
    log_z_errors: Floats


@checked
def infer_cases(
    model: IsingModel,
    cases: Any,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> Cases:
    """The default answer for each row of a table of evidence, with one plan for all rows where it is exact.

    The table is a DataFrame with a column per observed node, a list of dicts, or an array (case, node).
    NaN or None marks what is not observed.

    Args:
        accuracy: as for auto.
        effort: as for auto, for each case.
        max_width: nothing wider than this is solved exactly.
    """
    model = with_evidence(model, evidence)
    names, spins = _spins_of(model, cases)
    options: Any = {"seed": seed, "accuracy": accuracy, "effort": effort, "max_width": max_width}
    results = [infer(model, **options)]
    always = np.asarray(spins.all(axis=0))  # these nodes' edges become fields, and leave the graph
    loose = model.keep_edges(model.is_binding & ~always[model.edges].any(axis=1))
    if plan := exact_plan(loose, Limits(effort, max_width)):
        rows = _solve_at_once(model, loose, plan, spins)
        _require_possible(model, names, spins, rows.log_z - results[0].log_z < _SUSPECT)
    else:
        _require_possible(model, names, spins, np.ones(len(spins), bool))
        distinct, copy_of = np.unique(spins, axis=0, return_inverse=True)
        for row in distinct:
            findings = {model.labels[node]: row[node] for node in np.flatnonzero(row).tolist()}
            results.append(infer(model, evidence=findings, **options).updated(edge_marginals=None))
        fields = ("marginals", "log_z", "standard_errors", "log_z_error")
        rows = _Rows(
            *(np.array([getattr(result, name) for result in results[1:]])[copy_of.ravel()] for name in fields)
        )
    return Cases(
        model,
        **joint_claims(results),
        names=names,
        marginals=rows.marginals,
        log_probabilities=np.minimum(rows.log_z - results[0].log_z, 0),
        standard_errors=rows.standard_errors,
        log_probability_errors=np.hypot(rows.log_z_errors, results[0].log_z_error),
    )


def _solve_at_once(model: IsingModel, loose: IsingModel, plan: Plan, spins: Array) -> _Rows:
    always = spins.all(axis=0)
    fields, constants = fix_spins(model.potentials, np.flatnonzero(always), spins[:, always].astype(float))
    constants += (fields * spins) @ ~always  # an infinite field adds nothing, so the true one is added here
    marginals, log_z = solve_variations(
        plan, loose.couplings, np.where(spins, np.copysign(np.inf, spins), fields)
    )
    marginals = np.where(spins, spins > 0, marginals)
    return _Rows(marginals, log_z + constants, np.zeros(marginals.shape), np.zeros(len(spins)))


def _require_possible(model: IsingModel, names: Sequence[Hashable], spins: Array, is_suspect: Array) -> None:
    for row in np.flatnonzero(is_suspect).tolist() if len(model.constraints.edges) else []:
        if (node := impossible_node(model.edges, model.constraints, spins[row])) is not None:
            raise BpfixError(
                f"case {names[row]} has probability zero: with the model's zeros, it rules out both "
                f"states of node {model.labels[node]!r}"
            )


def _spins_of(model: IsingModel, cases: Any) -> tuple[Sequence[Hashable], Array]:
    """The cases' names, and (case, node) spins with the model's own evidence; 0 where there is none."""
    import pandas as pd

    is_labelled = isinstance(cases, (pd.DataFrame, Mapping)) or (
        isinstance(cases, (list, tuple)) and all(isinstance(case, Mapping) for case in cases)
    )
    try:
        table = pd.DataFrame(cases)
        values = table.astype(float).to_numpy()
    except (TypeError, ValueError):
        raise BpfixError("cases must be a table of states, with NaN for what is not observed") from None
    if not len(table):
        raise BpfixError("there are no cases")
    if not is_labelled and table.shape[1] != model.n_nodes:
        raise BpfixError(f"an array of cases needs a column for each of the {model.n_nodes} nodes")
    require_memory("this many cases", float(_BYTES_PER_CELL) * len(table) * model.n_nodes)
    find = NodeFinder(model.labels)
    nodes = (
        [find(label, "a column of the cases") for label in table]
        if is_labelled
        else list(range(model.n_nodes))
    )
    if len(set(nodes)) < len(nodes):
        raise BpfixError("the cases have two columns for one node")

    has_zeros = model.origin.states == "binary"
    is_truth = [pd.api.types.infer_dtype(column) == "boolean" for _, column in table.items()]
    is_sound = np.isnan(values) | (np.abs(values) == 1) | ((values == 0) & np.logical_or(is_truth, has_zeros))
    if (cell := first_true(~is_sound)) is not None:
        row, column = divmod(cell, len(nodes))
        raise BpfixError(
            f"case {table.index[row]} has the state {values[row, column]:g} for node "
            f"{model.labels[nodes[column]]!r}, but the states are {'0 and 1' if has_zeros else '-1 and +1'}, "
            "and NaN if there is none"
        )
    spins = np.zeros((len(table), model.n_nodes), np.int8)
    spins[:, nodes] = np.where(np.isnan(values), 0, np.where(values == 1, 1, -1))
    if (cell := first_true(spins * model.observed < 0)) is not None:
        row, node = divmod(cell, model.n_nodes)
        raise BpfixError(f"case {table.index[row]} contradicts the evidence on node {model.labels[node]!r}")
    return table.index, np.where(spins, spins, model.observed.astype(np.int8))
