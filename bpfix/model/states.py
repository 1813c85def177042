"""The states of a factor graph's nodes: their names, and reading evidence about them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError, warn
from bpfix.model.evidence import as_likelihoods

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

    Text finds a name in any letter case. A number is a name where the names are numbers, and so is a numeral
    where they are numerals.
    """
    if isinstance(state, SpeltSpin):
        state = state.spelling
    if isinstance(state, (np.generic, np.ndarray)):
        state = state.item()
    if isinstance(state, float) and state.is_integer():
        state = int(state)
    if _is_named(state, names):
        return names.index(state)
    found = _by_text(state, names) if isinstance(state, (str, bool)) else None
    if found is None and by_number:
        found = _by_number(state, names, label)
    if found is None:
        advice = f'; for that name, give "{state}"' if _is_named(str(state), names) else ""
        raise BpfixError(
            f"variable {label!r} has no state {state!r:.60}; its states are {listed(names)}{advice}"
        )
    return found


def _is_named(state: Any, names: Names) -> bool:
    """A range would compare text with each of its numbers."""
    return not (isinstance(state, str) and isinstance(names, range)) and state in names


def _by_text(state: str | bool, names: Names) -> int | None:
    texts = [] if isinstance(names, range) else [str(name).lower() for name in names]
    spellings = _TRUTHS[state] if isinstance(state, bool) else (state.strip().lower(), _numeral(state))
    for spelling in spellings:
        if texts.count(spelling) == 1:
            return texts.index(spelling)
    return None


def _numeral(text: str) -> str:
    return text.strip().removesuffix(".0")  # as pandas writes a column of numbers that has gaps


def _by_number(state: Any, names: Names, label: Hashable) -> int | None:
    others = () if isinstance(names, range) else names
    if isinstance(state, str) and not any(str(name).isdecimal() for name in others):
        numeral = _numeral(state)
        state = int(numeral) if numeral.isdecimal() and len(numeral) < 19 else None
    if type(state) is not int or not 0 <= state < len(names) or any(type(name) is int for name in others):
        return None
    if str(state) in others and others[state] != str(state):
        advice = f'for that name, give "{state}"'
        warn(f"{state} is the number of the state {names[state]!r} of variable {label!r}; {advice}")
    return state


def is_soft(finding: Any, names: Names) -> bool:
    """Whether it is likelihoods, and not one state."""
    if isinstance(finding, (str, int)) or (isinstance(finding, tuple) and finding in names):
        return False
    return hasattr(finding, "__len__") and getattr(finding, "ndim", 1) > 0


def log_likelihoods(finding: Any, names: Names, label: Hashable) -> Floats:
    """From a likelihood for each state, or a mapping from some states to theirs; the others have 0."""
    if hasattr(finding, "items"):
        by_name = {str(key) if _is_named(str(key), names) else key: value for key, value in finding.items()}
        by_number = {find_state(state, names, label): value for state, value in by_name.items()}
        finding = [by_number.get(number, 0) for number in range(len(names))]
    values = as_likelihoods(finding)
    if values is None or len(values) != len(names):
        raise BpfixError(
            f"the evidence for variable {label!r} must be one of its states ({listed(names)}), or "
            f"{len(names)} likelihoods that are not all 0, not {finding!r:.80}"
        )
    with np.errstate(divide="ignore"):
        return np.log(values)
