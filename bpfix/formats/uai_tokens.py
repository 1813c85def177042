"""From the text of a UAI model to checked arrays. Nothing is allocated for a size that is only declared."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true
from bpfix.formats.factors import Factors
from bpfix.model.structure import (
    MOST_AXES,
    MOST_ENTRIES,
    Scopes,
    checked_scopes,
    positions_in,
    require_storable,
    table_sizes,
)
from bpfix.model.tables import whose

_COMMENT = re.compile(r"^[ \t]*c(?!\S).*|#.*", re.MULTILINE)
_PREAMBLE = re.compile(r"\s*(MARKOV|BAYES)(?!\S)", re.IGNORECASE)
_SPACE = re.compile(r"\s")
_CHUNK = 1 << 22  # characters converted at a time


def strip_comments(text: str) -> str:
    return _COMMENT.sub("", text) if "#" in text or "c" in text else text


def parse_factors(text: str) -> tuple[Factors, bool]:
    """The factors, and whether the file calls them conditional probabilities."""
    text = strip_comments(text)
    if not (preamble := _PREAMBLE.match(text)):
        raise BpfixError("a UAI model starts with MARKOV or BAYES" if text.strip() else "the file is empty")
    tokens = parse_numbers(text, preamble.end())
    n_nodes = _count(tokens, 0, "variables")
    if not n_nodes:
        raise BpfixError("the model has no variables")
    arities, nodes, position = _scopes(tokens, n_nodes + 2, _count(tokens, n_nodes + 1, "factors"))
    scopes = checked_scopes(tokens[1 : 1 + n_nodes], arities, nodes, range(n_nodes))
    weights = tokens[position:]  # with each table's size before it
    return Factors(scopes, _table_starts(weights, scopes), weights), preamble[1].upper() == "BAYES"


def parse_numbers(text: str, start: int) -> Floats:
    chunks: list[np.ndarray] = [np.empty(0)]
    while start < len(text):
        stop = space.start() if (space := _SPACE.search(text, start + _CHUNK)) else len(text)
        if chunk := text[start:stop].strip():
            words = pc.utf8_split_whitespace(pa.array([chunk])).values
            try:
                chunks.append(words.cast(pa.float64()).to_numpy())
            except pa.ArrowInvalid as error:
                word = next(word for word in words.to_pylist() if f"'{word}'" in str(error))
                position = re.compile(rf"(?<!\S){re.escape(word)}(?!\S)").search(text, start)
                line = text.count("\n", 0, position.start() if position else start) + 1
                raise BpfixError(f"line {line}: {word[:40]!r} is not a number") from None
        start = stop
    return np.concatenate(chunks)


def _count(tokens: Floats, position: int, what: str) -> int:
    if position >= len(tokens):
        raise BpfixError(f"the file ends before the number of {what}")
    count = tokens[position]
    if not (count >= 0 and count.is_integer()):
        raise BpfixError(f"the number of {what} must be a whole number, not {count:g}")
    if count >= len(tokens) - position:
        raise BpfixError(f"the file declares {count:.15g} {what}, but ends before it lists them")
    return int(count)


def _scopes(tokens: Floats, position: int, n_factors: int) -> tuple[Ints, Floats, int]:
    """Each factor's number of variables, all these variables, and the position of the first table."""
    starts, values = np.empty(n_factors, np.int64), tokens.data
    start_of, factor, lengths = starts.data, 0, {float(arity): 1 + arity for arity in range(MOST_AXES + 1)}
    try:
        for factor in range(n_factors):
            start_of[factor] = position
            position += lengths[values[position]]
        values[position - 1]
    except IndexError:
        raise BpfixError(f"the file ends within the scope of factor {factor}") from None
    except KeyError:
        raise BpfixError(
            f"factor {factor} has {values[position]:g} variables, but a factor has from 0 to {MOST_AXES}"
        ) from None
    arities = tokens[starts].astype(np.int64)
    return arities, tokens[positions_in(starts + 1, arities)], position


def _table_starts(tokens: Floats, scopes: Scopes) -> Ints:
    sizes, numbers = table_sizes(scopes), range(len(scopes.n_states))
    if (factor := first_true(np.cumsum(sizes) > MOST_ENTRIES)) is not None:
        require_storable(
            f"with factor {factor}{whose(scopes, factor, numbers)}, the tables", sizes[: factor + 1].sum()
        )
    ends = np.cumsum(sizes + 1).astype(np.int64)
    starts = ends - sizes.astype(np.int64)
    declared = tokens[starts[starts <= len(tokens)] - 1]
    if (factor := first_true(declared != sizes[: len(declared)])) is not None:
        before = f"; or factor {factor - 1} has too few or too many entries"
        raise BpfixError(
            f"the table of factor {factor} should start with its size, {sizes[factor]:.0f}, "
            f"not {declared[factor]:g}{whose(scopes, factor, numbers)}"
            + (before + whose(scopes, factor - 1, numbers) if factor else "")
        )
    if (factor := first_true(ends > len(tokens))) is not None:
        raise BpfixError(
            f"the file ends before the table of factor {factor} is complete{whose(scopes, factor, numbers)}"
        )
    if len(tokens) > (ends[-1] if len(ends) else 0):
        raise BpfixError(f"more numbers follow the {len(ends)} factors that the file declares")
    return starts
