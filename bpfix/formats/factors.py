"""What UAI and libDAI files share: numbered variables and plain tables, with their names in comments."""

import json
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError
from bpfix.formats.binary_pairs import pair_terms
from bpfix.model import FactorGraph, IsingModel, Model
from bpfix.model.structure import Scopes, owners_of, positions_in, starts_of, table_sizes
from bpfix.model.tables import checked_tables, require_weights
from bpfix.model.terms import Terms

_LABELS, _STATES = "# labels: ", "# states: "  # after the last table, where other programs stop reading
_LARGEST_LOG = 700  # of an entry; a stronger factor is written as several equal ones
_MOST_EXTRA_FACTORS = 10**7


class Factors(NamedTuple):
    """The table of factor f starts at weights[stored_at[f]], and its last variable changes fastest."""

    scopes: Scopes
    stored_at: Ints
    weights: Floats


def model_of(
    kind: str, factors: Factors, text: str, numbers: Sequence[int] | None = None
) -> Terms | FactorGraph:
    """Binary pairwise tables are the terms of an Ising model, unless their states have names.

    `numbers` are those of the variables, in a file that does not go by their positions.
    """
    scopes, stored_at, weights = factors
    names, state_names = _comment(_LABELS, text), _comment(_STATES, text)
    labels: Sequence[Hashable] | None = numbers if names is None else [str(name) for name in names]
    known_as = range(len(scopes.n_states)) if numbers is None else numbers
    if is_binary_pairwise(scopes) and state_names is None:
        require_weights(scopes, stored_at, weights, known_as)
        return pair_terms(kind, scopes, stored_at, weights, labels)._replace(is_positional=numbers is None)
    sizes = table_sizes(scopes).astype(np.int64)
    tables = checked_tables(scopes, starts_of(sizes)[:-1], weights[positions_in(stored_at, sizes)], known_as)
    return FactorGraph.from_tables(tables, labels, state_names, kind, is_positional=numbers is None)


def is_binary_pairwise(scopes: Scopes) -> bool:
    return bool(scopes.n_states.max() <= 2 and np.diff(scopes.start).max(initial=0) <= 2)


def _comment(mark: str, text: str) -> list[Any] | None:
    start = text.rfind("\n" + mark)
    try:
        names = json.JSONDecoder().raw_decode(text, start + 1 + len(mark))[0] if start >= 0 else None
    except ValueError:  # somebody else's comment
        return None
    return names if isinstance(names, list) else None


def name_comments(model: Model, numbers: Sequence[int]) -> Iterator[str]:
    """For the labels and the names of states, where the file's numbers do not give them."""
    if (labels := list(map(str, model.labels))) != list(map(str, numbers)):
        yield f"{_LABELS}{json.dumps(labels)}\n"
    if isinstance(model, FactorGraph) and not all(isinstance(names, range) for names in model.state_names):
        texts = [None if isinstance(names, range) else list(map(str, names)) for names in model.state_names]
        yield f"{_STATES}{json.dumps(texts)}\n"


def plain_factors(model: Model) -> Factors:
    """A model as tables alone, in which each node occurs. Evidence is zeros, and all share the constant."""
    graph = (model.to_factor_graph() if isinstance(model, IsingModel) else model).with_evidence_as_factors()
    (idle,) = np.nonzero(np.diff(graph.structure.incidence.start) == 0)
    graph = graph.with_factors(np.ones_like(idle), idle, np.zeros(graph.n_states[idle].sum()))
    tables, start = graph.tables, graph.structure.table_start
    logs = tables.logs_in_turn + graph.constant / graph.n_factors
    copies = np.maximum.reduceat(np.where(logs > -np.inf, np.abs(logs), 0), start[:-1]) // _LARGEST_LOG + 1
    if not graph.constant and copies.max() == 1:
        return Factors(graph.structure.scopes, tables.stored_at, tables.weights)
    if copies.sum() > graph.n_factors + _MOST_EXTRA_FACTORS:
        raise BpfixError("the potentials are too strong for a file that holds exp(J); write an edge table")
    factors = np.arange(graph.n_factors).repeat(copies.astype(np.int64))
    roots = np.exp(logs / copies[owners_of(start)])
    return Factors(tables.only(factors).structure.scopes, start[factors], roots)
