"""Marginals and probabilities for many rows of evidence."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.errors import BpfixError, first_true
from bpfix.inference.default.joining import joint_claims
from bpfix.inference.default.pieces import Limits, exact_plan
from bpfix.inference.effort import DEFAULT_ACCURACY, EffortOption
from bpfix.inference.exact.junction_tree.planning import Plan
from bpfix.inference.exact.junction_tree.variations import solve_variations
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.methods import infer
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Answer, Result, distribution_of
from bpfix.model import IsingModel, Model
from bpfix.model.constraints import impossible_node
from bpfix.model.evidence import Evidence
from bpfix.model.potentials import fix_spins
from bpfix.queries.case_tables import UNOBSERVED, CaseTable, read_case_table

if TYPE_CHECKING:
    import pandas as pd

_SUSPECT = -25  # a case that breaks a hard constraint has a log-probability below this


@dataclass(frozen=True, eq=False, repr=False)
class Cases(Answer):
    """`marginals` are those of a `Result`, with cases as axis 0. `log_probabilities` are ln P(case)."""

    names: Sequence[Hashable]
    marginals: Floats
    log_probabilities: Floats
    standard_errors: Floats
    log_probability_errors: Floats

    def distribution(self, label: Hashable) -> Floats:
        """(case, states) the marginal of one node."""
        return distribution_of(self.model, self.marginals, label)

    @property
    def columns(self) -> tuple[Sequence[Hashable], Floats]:
        """The marginals as a table: P(+1) under each label, or each probability under `label=state`."""
        if isinstance(self.model, IsingModel):
            return self.labels, self.marginals
        values = self.marginals.reshape(len(self.names), -1)[:, self.model.structure.state_cells]
        return [f"{label}={name}" for label, name in self.model.all_states], values

    def to_frame(self) -> "pd.DataFrame":
        """A row per case: its `log_probability`, and then the `columns`."""
        import pandas as pd

        headings, values = self.columns
        columns = pd.Index(["log_probability", *headings], tupleize_cols=False)
        return pd.DataFrame(np.column_stack([self.log_probabilities, values]), self.names, columns)


class _Rows(NamedTuple):
    marginals: Floats
    log_z: Floats
    standard_errors: Floats
    log_z_errors: Floats


@checked
def infer_cases(
    model: Model,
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
    table = read_case_table(model, cases)
    solve = partial(infer, seed=seed, accuracy=accuracy, effort=effort, max_width=max_width)
    results, rows = [solve(model)], None
    if isinstance(model, IsingModel):
        rows = _solve_spins(model, table, Limits(effort, max_width), results[0].log_z)
    if rows is None:
        rows, answers = _one_by_one(model, table, solve)
        results += answers
    return Cases(
        model,
        **joint_claims(results),
        names=table.names,
        marginals=rows.marginals,
        log_probabilities=np.minimum(rows.log_z - results[0].log_z, 0),
        standard_errors=rows.standard_errors,
        log_probability_errors=np.hypot(rows.log_z_errors, results[0].log_z_error),
    )


def _one_by_one(model: Model, table: CaseTable, solve: Callable[..., Result]) -> tuple[_Rows, list[Result]]:
    distinct, first_use, copy_of = np.unique(table.states, axis=0, return_index=True, return_inverse=True)
    results = []
    for states, case in zip(distinct, first_use, strict=True):
        try:
            result = solve(_given(model, states))
            results.append(result.updated(model=None, edge_marginals=None, factor_marginals=None))
        except BpfixError as error:
            raise type(error)(f"case {table.names[case]}: {error}") from None
    fields = ("marginals", "log_z", "standard_errors", "log_z_error")
    columns = (np.array([getattr(result, name) for result in results])[copy_of.ravel()] for name in fields)
    return _Rows(*columns), results


def _given(model: Model, states: Array) -> Model:
    nodes = np.flatnonzero(states != UNOBSERVED)
    if isinstance(model, IsingModel):
        return model.condition({model.labels[node]: 2 * states[node] - 1 for node in nodes.tolist()})
    return model.observing(nodes, states[nodes])


def _solve_spins(model: IsingModel, table: CaseTable, limits: Limits, log_z: float) -> _Rows | None:
    """All cases side by side, if a junction tree is affordable. Impossible ones are refused either way."""
    spins = np.where(table.states == UNOBSERVED, 0, 2 * table.states - 1)
    if (cell := first_true(spins * model.observed < 0)) is not None:
        row, node = divmod(cell, model.n_nodes)
        raise BpfixError(f"case {table.names[row]} contradicts the evidence on node {model.labels[node]!r}")
    spins = np.where(spins, spins, model.observed.astype(np.int8))
    always = np.asarray(spins.all(axis=0))  # these nodes' edges become fields, and leave the graph
    loose = model.keep_edges(model.is_binding & ~always[model.edges].any(axis=1))
    plan = exact_plan(loose, limits)
    rows = _solve_at_once(model, loose, plan, spins) if isinstance(plan, Plan) else None
    is_suspect = np.ones(len(spins), bool) if rows is None else rows.log_z - log_z < _SUSPECT
    _require_possible(model, table.names, spins, is_suspect)
    return rows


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
