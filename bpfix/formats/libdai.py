"""libDAI's factor graphs (.fg). A table lists its entries by index; its first variable changes fastest."""

from collections.abc import Iterator

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.formats.factors import Factors, factor_terms
from bpfix.formats.uai_tokens import parse_numbers, strip_comments
from bpfix.model.terms import Terms


def libdai_terms(text: str) -> Terms:
    tokens = iter(parse_numbers(strip_comments(text), 0).tolist())
    n_states: dict[int, int] = {}
    scopes, tables = [], []
    for factor in range(_whole(tokens, "the number of factors")):
        scope, table = _read_factor(tokens, f"factor {factor}", n_states)
        scopes.append(scope)
        tables.append(table)
    if next(tokens, None) is not None:
        raise BpfixError(f"more numbers follow the {len(scopes)} factors that the file declares")
    if not n_states:
        raise BpfixError("the model has no variables")
    labels = sorted(n_states)
    node_of = {label: node for node, label in enumerate(labels) if n_states[label] == 2}
    nodes = np.array([[node_of.get(label, -1) for label in scope] for scope in scopes]).T
    cardinalities = np.array([n_states[label] for label in labels])
    return factor_terms("libDAI file", Factors(cardinalities, nodes, np.stack(tables, axis=-1)), labels)


def _read_factor(tokens: Iterator[float], name: str, n_states: dict[int, int]) -> tuple[list[int], Floats]:
    """A factor's two variables, with -1 for a missing one, and its 2 × 2 table."""
    arity = _whole(tokens, f"the size of {name}")
    if arity > 2:
        raise BpfixError(f"{name} has {arity} variables, but only pairwise models are supported")
    scope = [_whole(tokens, f"a variable of {name}") for _ in range(arity)]
    if len(set(scope)) < arity:
        raise BpfixError(f"{name} names variable {scope[0]} twice")
    shape = [_whole(tokens, f"a cardinality of {name}") for _ in range(arity)]
    for label, size in zip(scope, shape, strict=True):
        if size not in (1, 2):
            raise BpfixError(f"variable {label} has {size} states, but only binary variables are supported")
        if n_states.setdefault(label, size) != size:
            raise BpfixError(f"variable {label} has another number of states in {name} than before")

    shape += [1] * (2 - arity)
    entries = np.full(shape[0] * shape[1], np.nan)
    for _ in range(_whole(tokens, f"the number of entries of {name}")):
        index, value = _whole(tokens, f"an index of {name}"), next(tokens, np.nan)
        if index >= len(entries) or not np.isnan(entries[index]):
            raise BpfixError(f"{name} has the index {index} twice, or beyond its {len(entries)} entries")
        if not 0 <= value < np.inf:
            raise BpfixError(f"{name} has the entry {value:g}; it must be there, finite and not negative")
        entries[index] = value
    table = np.nan_to_num(entries).reshape(shape, order="F")
    return scope + [-1] * (2 - arity), np.broadcast_to(table, (2, 2))


def _whole(tokens: Iterator[float], what: str) -> int:
    number = next(tokens, None)
    if number is None:
        raise BpfixError(f"the file ends before {what}")
    if not (number >= 0 and number.is_integer()):
        raise BpfixError(f"{what} must be a whole number, not {number:g}")
    return int(number)
