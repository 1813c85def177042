"""libDAI's factor graphs (.fg). A table lists its entries by index; its first variable changes fastest."""

import math
from collections.abc import Iterator

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.formats.factors import Factors, model_of, name_comments, plain_factors
from bpfix.formats.uai_tokens import parse_numbers, strip_comments
from bpfix.model import FactorGraph, Model
from bpfix.model.structure import MOST_AXES, Structure, checked_scopes, require_storable, starts_of
from bpfix.model.terms import Terms

_LARGEST = 2**53  # of the whole numbers that a float holds


def read(text: str) -> Terms | FactorGraph:
    tokens = iter(parse_numbers(strip_comments(text), 0).tolist())
    n_states: dict[int, int] = {}
    scopes, entries, n_entries = [], [], 0
    for factor in range(_whole(tokens, "the number of factors")):
        scopes.append(_read_scope(tokens, f"factor {factor}", n_states))
        size = math.prod(n_states[number] for number in scopes[-1])
        n_entries += size
        require_storable(
            f"with factor {factor}, over the variables {scopes[-1]!s:.60}, the tables", n_entries
        )
        entries.append(_read_entries(tokens, f"factor {factor}", size))
    if next(tokens, None) is not None:
        raise BpfixError(f"more numbers follow the {len(scopes)} factors that the file declares")
    if not n_states:
        raise BpfixError("the model has no variables")

    numbers = sorted(n_states)
    node_of = {number: node for node, number in enumerate(numbers)}
    nodes = np.array([node_of[number] for scope in scopes for number in scope])
    counts, arities = np.array([n_states[number] for number in numbers]), np.array(list(map(len, scopes)))
    checked = checked_scopes(counts, arities, nodes, numbers)
    tables = [
        _table([n_states[number] for number in scope], own)
        for scope, own in zip(scopes, entries, strict=True)
    ]
    stored_at = starts_of(np.array(list(map(len, tables))))[:-1]
    return model_of("libDAI file", Factors(checked, stored_at, np.concatenate(tables)), text, numbers)


def _read_scope(tokens: Iterator[float], name: str, n_states: dict[int, int]) -> list[int]:
    if (arity := _whole(tokens, f"the size of {name}")) > MOST_AXES:
        raise BpfixError(f"{name} has {arity} variables, but the limit is {MOST_AXES}")
    scope = [_whole(tokens, f"a variable of {name}") for _ in range(arity)]
    for number in scope:
        size = _whole(tokens, f"a cardinality of {name}")
        if not size:
            raise BpfixError(f"variable {number} has no states")
        if n_states.setdefault(number, size) != size:
            raise BpfixError(f"variable {number} has another number of states in {name} than before")
    return scope


def _read_entries(tokens: Iterator[float], name: str, size: int) -> dict[int, float]:
    entries: dict[int, float] = {}
    for _ in range(_whole(tokens, f"the number of entries of {name}")):
        index, value = _whole(tokens, f"an index of {name}"), next(tokens, np.nan)
        if index >= size or index in entries:
            raise BpfixError(f"{name} has the index {index} twice, or beyond its {size} entries")
        if not 0 <= value < np.inf:
            raise BpfixError(f"{name} has the entry {value:g}; it must be there, finite and not negative")
        entries[index] = value
    return entries


def _table(shape: list[int], entries: dict[int, float]) -> Floats:
    """With the last variable changing fastest."""
    table = np.zeros(math.prod(shape))
    table[list(entries)] = list(entries.values())
    return table.reshape(shape, order="F").ravel()


def _whole(tokens: Iterator[float], what: str) -> int:
    number = next(tokens, None)
    if number is None:
        raise BpfixError(f"the file ends before {what}")
    if not (0 <= number < _LARGEST and number.is_integer()):
        raise BpfixError(f"{what} must be a whole number, not {number:g}")
    return int(number)


def lines_of(model: Model) -> Iterator[str]:
    scopes, stored_at, weights = plain_factors(model)
    structure, numbers = Structure(scopes), _numbers_for(model)
    yield f"{structure.n_factors}\n"
    for factor, table in enumerate(structure.tables_in(weights, stored_at)):
        variables = " ".join(str(numbers[node]) for node in structure.scope(factor))
        entries = [(index, weight) for index, weight in enumerate(table.ravel("F").tolist()) if weight]
        yield f"\n{table.ndim}\n{variables}\n{' '.join(map(str, table.shape))}\n{len(entries)}\n"
        yield from (f"{index} {weight}\n" for index, weight in entries)
    yield from name_comments(model, numbers)


def _numbers_for(model: Model) -> list[int]:
    """The labels, if libDAI can keep them in their order."""
    numbers = [label for label in model.labels if isinstance(label, int) and 0 <= label < _LARGEST]
    are_kept = len(numbers) == model.n_nodes and numbers == sorted(numbers)
    return numbers if are_kept else list(range(model.n_nodes))
