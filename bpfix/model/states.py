"""The states of a factor graph's nodes: their names, and reading evidence about them."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError

Names = Sequence[Hashable]  # of one node's states; a range if they have only their numbers
_TRUTHS = {True: ("true", "yes"), False: ("false", "no")}
_LISTED = 8  # names in a message


class SpeltSpin(int):
    """A state that was read without its model: a spin, but to a factor graph what the file had."""

    spelling: Hashable

    def __new__(cls, spin: int, spelling: Hashable = None) -> "SpeltSpin":
        state = super().__new__(cls, spin)
        state.spelling = spelling
        return state


def checked_names(given: Any, labels: Sequence[Hashable], n_states: Sequence[int]) -> tuple[Names, ...]:
    """From a list with each node's names, or a mapping from the labels of some nodes to theirs."""
    if isinstance(given, Mapping):
        for stray in given.keys() - set(labels):
            raise BpfixError(f"state_names has the variable {stray!r}, which is not in the model")
        given = [given.get(label) for label in labels]
    if not isinstance(given, (Sequence, np.ndarray)) or len(given) != len(labels):
        raise BpfixError(f"state_names needs a list of names for each of the {len(labels)} variables")
    return tuple(_distinct(*node) for node in zip(given, labels, n_states, strict=True))


def _distinct(names: Any, label: Hashable, n_states: int) -> Names:
    if names is None:
        return range(n_states)
    if isinstance(names, str) or not hasattr(names, "__len__") or len(names) != n_states:
        raise BpfixError(f"variable {label!r} has {n_states} states, but the names {names!r:.80}")
    names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
    if len(set(map(str, names))) < n_states:
        raise BpfixError(f"variable {label!r} has two states of one name, among {listed(names)}")
    return names


def listed(names: Names) -> str:
    return ", ".join(map(str, names[:_LISTED])) + (f", … {names[-1]}" if len(names) > _LISTED else "")


def find_state(state: Any, names: Names, label: Hashable, by_number: bool = True) -> int:
    """The number of a state that is given by its name or, failing that, by its number.

    Text finds a name in any letter case, or the number that it spells unless the names are numerals too.
    """
    if isinstance(state, SpeltSpin):
        state = state.spelling
    if isinstance(state, (np.generic, np.ndarray)):
        state = state.item()
    if isinstance(state, float) and state.is_integer():
        state = int(state)
    if state in names:
        return names.index(state)
    found = _by_text(state, names, by_number) if isinstance(state, (str, bool)) else state
    if isinstance(found, Integral) and 0 <= int(found) < len(names):
        return int(found)
    raise BpfixError(f"variable {label!r} has no state {state!r:.60}; its states are {listed(names)}")


def _by_text(state: str | bool, names: Names, by_number: bool) -> int | None:
    texts = [] if isinstance(names, range) else [str(name).lower() for name in names]
    spellings = _TRUTHS[state] if isinstance(state, bool) else (state.strip().lower(),)
    matches = [number for number, text in enumerate(texts) if text in spellings]
    if matches or isinstance(state, bool):
        return matches[0] if len(matches) == 1 else None
    numeral = spellings[0].removesuffix(".0")  # as pandas writes a column of numbers that has gaps
    if numeral in texts:
        return texts.index(numeral)
    is_number = numeral.isdecimal() and len(numeral) < 19 and not any(text.isdecimal() for text in texts)
    return int(numeral) if is_number and by_number else None


def is_soft(finding: Any, names: Names) -> bool:
    """Whether it is likelihoods, and not one state."""
    if isinstance(finding, (str, int)) or (isinstance(finding, tuple) and finding in names):
        return False
    return hasattr(finding, "__len__") and getattr(finding, "ndim", 1) > 0


def log_likelihoods(finding: Any, names: Names, label: Hashable) -> Floats:
    """From a likelihood for each state, or a mapping from some states to theirs; the others have 0."""
    if hasattr(finding, "items"):
        by_number = {find_state(state, names, label): value for state, value in finding.items()}
        finding = [by_number.get(number, 0) for number in range(len(names))]
    values = np.array([value if isinstance(value, Real) else np.nan for value in finding], float)
    if len(values) != len(names) or not ((values >= 0) & (values < np.inf)).all() or not values.any():
        raise BpfixError(
            f"the evidence for variable {label!r} must be one of its states ({listed(names)}), or "
            f"{len(names)} likelihoods that are not all 0, not {finding!r:.80}"
        )
    with np.errstate(divide="ignore"):
        return np.log(values)
