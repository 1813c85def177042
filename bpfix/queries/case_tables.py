"""From a user's table of cases to the state of each node in each case."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.errors import BpfixError, first_true
from bpfix.memory import require_memory
from bpfix.model import FactorGraph, IsingModel, Model
from bpfix.model.states import find_state, is_soft

if TYPE_CHECKING:
    import pandas as pd

UNOBSERVED = -1
_BYTES_PER_STATE = 32  # of each node in each case, over all copies of the answer
_NO_TABLE = "cases must be a table of states, with NaN for what is not observed"


class CaseTable(NamedTuple):
    names: Sequence[Hashable]
    states: Array  # (case, node) numbers of states, or UNOBSERVED; without the model's own evidence


def read_case_table(model: Model, cases: Any) -> CaseTable:
    import pandas as pd

    is_labelled = isinstance(cases, (pd.DataFrame, Mapping)) or (
        isinstance(cases, (list, tuple)) and all(isinstance(case, Mapping) for case in cases)
    )
    try:
        table = pd.DataFrame(cases)
    except (TypeError, ValueError):
        raise BpfixError(_NO_TABLE) from None
    if not len(table):
        raise BpfixError("there are no cases")
    if not is_labelled and table.shape[1] != model.n_nodes:
        raise BpfixError(f"an array of cases needs a column for each of the {model.n_nodes} nodes")
    n_states = float(len(table)) * model.n_nodes * model.n_states.max()
    require_memory("this many cases", _BYTES_PER_STATE * n_states)
    nodes = (
        [model.node_of(label, "a column of the cases") for label in table]
        if is_labelled
        else list(range(model.n_nodes))
    )
    if len(set(nodes)) < len(nodes):
        raise BpfixError("the cases have two columns for one node")

    states = np.full((len(table), model.n_nodes), UNOBSERVED, np.min_scalar_type(-model.n_states.max() - 1))
    if isinstance(model, IsingModel):
        states[:, nodes] = _of_spins(model, table, nodes)
    else:
        for node, (_, column) in zip(nodes, table.items(), strict=True):
            states[:, node] = _of_one_node(model, node, column, may_be_names=is_labelled)
    return CaseTable(table.index, states)


def _of_spins(model: IsingModel, table: "pd.DataFrame", nodes: list[int]) -> Array:
    import pandas as pd

    try:
        values = table.astype(float).to_numpy()
    except (TypeError, ValueError):
        raise BpfixError(_NO_TABLE) from None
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
    return np.where(np.isnan(values), UNOBSERVED, values == 1)


def _of_one_node(model: FactorGraph, node: int, column: "pd.Series", may_be_names: bool) -> Array:
    """Numbers in a table may be names that pandas has read as numbers."""
    names, label = model.state_names[node], model.labels[node]
    if any(is_soft(cell, names) for cell in column if column.dtype == object):
        raise BpfixError(f"a case can only give a state of variable {label!r}, not likelihoods")
    codes, distinct = column.factorize()
    numbers = []
    for code, state in enumerate(distinct.tolist()):
        numeral = f"{state:g}" if may_be_names and type(state) in (int, float) else None
        if numeral and numeral in names and names.index(numeral) != state:
            raise BpfixError(
                f"the {numeral} for variable {label!r} could be a state's name or its number; "
                "give names as text"
            )
        known = names if may_be_names or isinstance(state, str) else range(len(names))  # an array has numbers
        try:
            numbers.append(find_state(state, known, label))
        except BpfixError as error:
            raise BpfixError(f"case {column.index[(codes == code).argmax()]}: {error}") from None
    return np.array([*numbers, UNOBSERVED])[codes]
