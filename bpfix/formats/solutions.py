"""UAI's result files, read as the known answer of a model: marginals (.MAR) and log₁₀ Z (.PR)."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError
from bpfix.files import Content, reading
from bpfix.formats.labels import uai_order
from bpfix.formats.uai_tokens import parse_numbers
from bpfix.model import IsingModel, Model
from bpfix.model.structure import positions_in


class KnownAnswer(NamedTuple):
    marginals: Floats | None = None
    log_z: float | None = None


def read_known_answer(model: Model, mar: Path | None, pr: Path | None) -> KnownAnswer:
    marginals = log_z = None
    if mar:
        with reading(mar) as content:
            marginals = _marginals(_numbers_after("MAR", content), model)
    if pr:
        with reading(pr) as content:
            log_z = float(_numbers_after("PR", content)[-1]) * math.log(10)
    return KnownAnswer(marginals, log_z)


def _numbers_after(word: str, content: Content) -> Floats:
    _, found, rest = content.text.partition(word)
    numbers = parse_numbers(rest, 0)
    if not (found and len(numbers) and np.isfinite(numbers).all()):
        raise BpfixError(f"it must have the word {word}, and finite numbers after it")
    return numbers


def _marginals(numbers: Floats, model: Model) -> Floats:
    """The number of variables, and for each its number of states and their probabilities."""
    order = uai_order(model)
    sizes = model.n_states[order]
    ends = np.cumsum(sizes + 1)
    numbers = numbers[1:] if len(numbers) == ends[-1] + 2 and numbers[0] == 1 else numbers  # the form of 2010
    if len(numbers) != ends[-1] + 1 or numbers[0] != model.n_nodes or (numbers[ends - sizes] != sizes).any():
        raise BpfixError(f"it does not fit the model's {model.n_nodes} variables and their states")
    rows = np.zeros((model.n_nodes, max(sizes.max(), 2)))
    states = positions_in(np.zeros_like(sizes), sizes)
    rows[order.repeat(sizes), states] = numbers[positions_in(ends - sizes + 1, sizes)]
    return rows[:, 1] if isinstance(model, IsingModel) else rows[:, : sizes.max()]
