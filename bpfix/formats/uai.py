"""The UAI model format. In an Ising model, state 0 is x = -1, and state 1 is x = +1."""

import itertools
import re
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.errors import BpfixError, warn
from bpfix.formats.factors import Factors, is_binary_pairwise, model_of, name_comments, plain_factors
from bpfix.formats.uai_tokens import parse_factors
from bpfix.model import FactorGraph, Model
from bpfix.model.bayesian import LEAST_SLACK, require_no_cycle
from bpfix.model.structure import Structure, owners_of, positions_in, starts_of, table_sizes
from bpfix.model.terms import Terms

_EXPONENT = re.compile(r"[\d.]+e[+-]\d+")
_PYAGRUM_BAYES = re.compile(r"BAYES\n\d+\n[\d ]+ \n\d+\n[\d ]+ {3}# ")
_PYAGRUM_MARKOV = re.compile(r"MARKOV\n\d+ # nbr Nodes\n")


def read(text: str) -> Terms | FactorGraph:
    factors, is_bayesian = parse_factors(text)
    if is_bayesian:
        _require_no_cycle(Structure(factors.scopes))
        factors = _in_standard_order(factors, text)
    elif _PYAGRUM_MARKOV.match(text) and not is_binary_pairwise(factors.scopes):
        raise BpfixError(
            "pyAgrum wrote its tables in an order that it does not state; use FactorGraph.from_pyagrum"
        )
    return model_of("UAI file", factors, text)


def _require_no_cycle(structure: Structure) -> None:
    scopes = [structure.scope(factor).tolist() for factor in range(structure.n_factors)]
    parents = {scope[-1]: scope[:-1] for scope in scopes if scope}
    if len(parents) == structure.n_factors == structure.n_nodes:  # or else it is a network only in name
        require_no_cycle(parents)


def _in_standard_order(factors: Factors, text: str) -> Factors:
    """A conditional table sums to 1 over its child, the last variable. Two libraries write other orders."""
    arities = np.diff(factors.scopes.start)
    if _PYAGRUM_BAYES.match(text) and arities.max() > 2:
        warn("pyAgrum wrote these BAYES tables, in which the first parent changes fastest; read so")
        return _reordered(factors, lambda arity: [*range(arity - 2, -1, -1), arity - 1])
    as_read, transposed = _worst_row_sums(factors, np.flatnonzero(arities > 1))
    if transposed < min(as_read - 1e-9, LEAST_SLACK):
        warn("these BAYES tables sum to 1 only if the child changes slowest, as pgmpy writes them; read so")
        return _reordered(factors, lambda arity: [*range(arity - 1, -1, -1)])
    return factors


def _worst_row_sums(factors: Factors, chosen: Ints) -> Iterator[float]:
    """How far from 1 they are: if the child changes fastest, and if it changes slowest."""
    n_states, start, nodes = factors.scopes
    sizes = table_sizes(factors.scopes)[chosen].astype(np.int64)
    row_length = n_states[nodes[start[chosen + 1] - 1]]
    n_rows, factor = sizes // row_length, owners_of(starts_of(sizes))
    entry = positions_in(np.zeros_like(sizes), sizes)
    weights = factors.weights[factors.stored_at[chosen][factor] + entry]
    for row in (entry // row_length[factor], entry % n_rows[factor]):
        yield np.abs(np.bincount(starts_of(n_rows)[factor] + row, weights) - 1).max(initial=0)


def _reordered(factors: Factors, slowest_first: Callable[[int], list[int]]) -> Factors:
    """`slowest_first` gives the positions in a scope of the axes as they were written."""
    weights: Floats = factors.weights.copy()
    for table in Structure(factors.scopes).tables_in(weights, factors.stored_at):
        if table.ndim > 1:
            axes = slowest_first(table.ndim)
            written = table.reshape([table.shape[axis] for axis in axes]).copy()
            table[...] = written.transpose(np.argsort(axes))
    return factors._replace(weights=weights)


def lines_of(model: Model) -> Iterator[str]:
    scopes, stored_at, weights = plain_factors(model)
    yield f"MARKOV\n{model.n_nodes}\n{' '.join(map(str, scopes.n_states.tolist()))}\n{len(stored_at)}\n"
    yield from _counted(scopes.nodes, scopes.start[:-1], np.diff(scopes.start))
    yield "\n"
    yield from _counted(weights, stored_at, table_sizes(scopes).astype(np.int64))
    yield from name_comments(model, range(model.n_nodes))


def _counted(values: Array, first: Ints, sizes: Ints) -> Iterator[str]:
    """Each stretch of the values after its length, and without exponents, which pgmpy cannot read."""
    for start, end in itertools.pairwise(np.flatnonzero(np.diff(sizes, prepend=-1, append=-1))):
        rows = values[first[start:end, None] + np.arange(sizes[start])]
        layout = f"{sizes[start]}" + " {}" * sizes[start] + "\n"
        for line in itertools.starmap(layout.format, rows.tolist()):
            yield _EXPONENT.sub(lambda number: f"{Decimal(number[0]):f}", line) if "e" in line else line
