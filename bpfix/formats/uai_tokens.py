"""From the text of a UAI model to checked arrays. Nothing is allocated for a size that is only declared."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError, first_true
from bpfix.formats.factors import Factors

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
    cardinalities = tokens[1 : 1 + n_nodes]
    if (node := first_true((cardinalities != 1) & (cardinalities != 2))) is not None:
        raise BpfixError(
            f"variable {node} has {cardinalities[node]:g} states, but only binary variables are supported"
        )
    scopes, position = _scopes(tokens, n_nodes + 2, _count(tokens, n_nodes + 1, "factors"), n_nodes)
    binary = np.append(cardinalities == 2, False)[scopes]
    factors = Factors(
        cardinalities.astype(np.int64), np.where(binary, scopes, -1), _tables(tokens[position:], binary)
    )
    return factors, preamble[1].upper() == "BAYES"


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


def _scopes(tokens: Floats, position: int, n_factors: int, n_nodes: int) -> tuple[Ints, int]:
    """The scopes as (2, factor), padded with -1, and the position of the first table."""
    starts, values, lengths = np.empty(n_factors, np.int64), tokens.data, {0.0: 1, 1.0: 2, 2.0: 3}
    start_of, factor = starts.data, 0
    try:
        for factor in range(n_factors):
            start_of[factor] = position
            position += lengths[values[position]]
        values[position - 1]
    except IndexError:
        raise BpfixError(f"the file ends within the scope of factor {factor}") from None
    except KeyError:
        raise BpfixError(
            f"factor {factor} has {values[position]:g} variables, but only pairwise models are supported"
        ) from None
    present = tokens[starts] > [[0], [1]]
    scopes = np.where(present, tokens.take(starts + np.array([[1], [2]]), mode="clip"), -1)
    known = (scopes >= 0) & (scopes < n_nodes) & (scopes == np.floor(scopes))
    if (stray := first_true((present & ~known).T)) is not None:
        factor, side = divmod(stray, 2)
        raise BpfixError(
            f"factor {factor} names variable {scopes[side, factor]:g}, but they run from 0 to {n_nodes - 1}"
        )
    if (repeated := first_true(present[1] & (scopes[0] == scopes[1]))) is not None:
        raise BpfixError(f"factor {repeated} names variable {scopes[0, repeated]:g} twice")
    return scopes.astype(np.int64), position


def _tables(tokens: Floats, binary: np.ndarray) -> Floats:
    sizes = (1 + binary[0]) * (1 + binary[1])
    ends = np.cumsum(sizes + 1)
    starts = ends - sizes
    declared = tokens[starts[starts <= len(tokens)] - 1]
    if (factor := first_true(declared != sizes[: len(declared)])) is not None:
        raise BpfixError(
            f"the table of factor {factor} should start with its size, {sizes[factor]}, "
            f"not {declared[factor]:g}"
            + (f" (or factor {factor - 1} has too few or too many entries)" if factor else "")
        )
    if (factor := first_true(ends > len(tokens))) is not None:
        raise BpfixError(f"the file ends before the table of factor {factor} is complete")
    if len(tokens) > (ends[-1] if len(ends) else 0):
        raise BpfixError(f"more numbers follow the {len(ends)} factors that the file declares")
    if (position := first_true(~((tokens >= 0) & (tokens < np.inf)))) is not None:
        factor = int(np.searchsorted(ends, position, side="right"))
        raise BpfixError(
            f"factor {factor} has the entry {tokens[position]:g}; it must be finite and not negative"
        )
    row, column = binary[0] * (1 + binary[1]), binary[1]  # the last variable changes fastest
    return np.array([[tokens[starts + i * row + j * column] for j in range(2)] for i in range(2)])
