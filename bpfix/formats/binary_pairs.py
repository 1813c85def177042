"""From binary pairwise tables, as UAI and libDAI files hold them, to couplings, fields and constraints."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints, Mask
from bpfix.errors import BpfixError, first_true
from bpfix.model import IsingModel
from bpfix.model.constraints import Constraints
from bpfix.model.structure import Scopes
from bpfix.model.terms import Terms, merge_pairs


class _Squares(NamedTuple):
    """Every factor as a 2 × 2 table, which repeats along a variable that is missing or has one state."""

    cardinalities: Ints
    scopes: Ints  # (2, factor); -1 for such a variable
    tables: Floats  # (2, 2, factor)


def _as_squares(scopes: Scopes, stored_at: Ints, weights: Floats) -> _Squares:
    slots = scopes.start[:-1] + np.array([[0], [1]])
    nodes = np.where(slots < scopes.start[1:], np.append(scopes.nodes, -1).take(slots, mode="clip"), -1)
    binary = np.append(scopes.n_states == 2, False)[nodes]
    row, column = binary[0] * (1 + binary[1]), binary[1]  # the last variable changes fastest
    tables = np.array([[weights[stored_at + i * row + j * column] for j in range(2)] for i in range(2)])
    return _Squares(scopes.n_states, np.where(binary, nodes, -1), tables)


def pair_terms(
    kind: str, scopes: Scopes, stored_at: Ints, weights: Floats, labels: Sequence[Hashable] | None
) -> Terms:
    """Take the logarithm of each table apart into a coupling, two fields and a constant."""
    factors = _as_squares(scopes, stored_at, weights)
    n_nodes, (first, second), tables = len(factors.cardinalities), factors.scopes, factors.tables
    ruled_out = np.zeros((n_nodes + 1, 2), bool)  # the last row serves the -1 of a short scope
    ruled_out[:-1, 1] = factors.cardinalities == 1
    if not tables.all():
        _rule_out_states(factors, ruled_out)
    if (node := first_true(ruled_out.all(axis=1))) is not None:
        raise BpfixError(
            f"the zeros in its factors rule out every state of variable {labels[node] if labels else node}"
        )
    *zero_states, zero_factors = np.nonzero(tables == 0)
    tables[*zero_states, zero_factors] = tables[:, :, zero_factors].max(axis=(0, 1), initial=0)  # any will do

    (a, b), (c, d) = np.log(tables, out=tables)
    fields = np.bincount(first % (n_nodes + 1), ((c + d) - (a + b)) / 4, n_nodes + 1)
    fields += np.bincount(second % (n_nodes + 1), ((b + d) - (a + c)) / 4, n_nodes + 1)
    pairwise = np.flatnonzero((first >= 0) & (second >= 0))
    edges, couplings, edge_of = merge_pairs(
        factors.scopes.T[pairwise], ((a + d) - (b + c))[pairwise] / 4, n_nodes
    )
    observed = ruled_out[:-1] @ [1, -1]  # the state that is left
    written = IsingModel(edges, couplings, fields[:-1], labels, float(tables.sum() / 4), observed)

    zero_edges = edge_of[np.searchsorted(pairwise, zero_factors)]
    spins = 2 * np.column_stack(zero_states) - 1
    as_listed = edges[zero_edges, :1] == first[zero_factors, None]
    constraints = Constraints(zero_edges, np.where(as_listed, spins, spins[:, ::-1]), np.zeros(len(spins)))
    one_state = tuple(np.flatnonzero(factors.cardinalities == 1).tolist())
    return Terms(kind, written, "tables", constraints=constraints, one_state=one_state)


def _rule_out_states(factors: _Squares, ruled_out: Mask) -> None:
    """A row or column of zeros rules out a state; any positive stand-in for it then does no harm."""
    for side, tables in enumerate((factors.tables, factors.tables.swapaxes(0, 1))):
        for state in range(2):
            is_zero = ~tables[state].any(axis=0)
            if (factor := first_true(is_zero & ~tables[1 - state].any(axis=0))) is not None:
                raise BpfixError(f"factor {factor} is zero everywhere, so no state is possible")
            ruled_out[factors.scopes[side, is_zero], state] = True
            tables[state][:, is_zero] = tables[1 - state][:, is_zero]
