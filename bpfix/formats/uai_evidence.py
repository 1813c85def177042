"""UAI evidence files: a count, and that many pairs of a variable and the number of its state.

The form of 2010 puts the number of samples first. People also leave the count out, and then the numbers can
look like that form.
"""

from collections.abc import Hashable
from typing import Any

from bpfix.errors import BpfixError
from bpfix.formats.uai_tokens import strip_comments
from bpfix.model import FactorGraph, Model
from bpfix.model.states import SpeltSpin

_SPINS = (-1, 1)
_LARGEST = 10**18
Pairs = list[tuple[str, str]]


def read_uai_evidence(text: str, model: Model | None) -> list[tuple[Hashable, Any]]:
    c_is_a_label = model is not None and "c" in model.labels
    most_states = model.structure.most_states if isinstance(model, FactorGraph) else len(_SPINS)
    pairs = _pairs(text if c_is_a_label else strip_comments(text), most_states)
    names = None if model is None or not pairs else _names(model)
    findings: list[tuple[Hashable, Any]] = []
    for variable, state in pairs:
        if not (_is_below(variable, _LARGEST) if names is None else variable in names):
            raise BpfixError(f"the evidence names variable {variable[:40]}, which is not in the model")
        label = int(variable) if names is None else names[variable]
        findings.append((label, _state_of(state, label, model)))
    return findings


def _state_of(word: str, label: Hashable, model: Model | None) -> Any:
    if model is None and _is_below(word, _LARGEST):
        return SpeltSpin(_SPINS[int(word)], int(word)) if _is_below(word, len(_SPINS)) else int(word)
    states = model.state_names[model.node_of(label)] if isinstance(model, FactorGraph) else _SPINS
    if not _is_below(word, len(states)):
        known = "0 and 1" if len(states) == 2 else f"0 to {len(states) - 1}"
        raise BpfixError(f"variable {label} is observed in state {word[:40]}, but the states are {known}")
    return states[int(word)]


def _is_below(word: str, limit: int) -> bool:
    return word.isdecimal() and len(word) < 19 and int(word) < limit


def _pairs(text: str, most_states: int) -> Pairs:
    words = text.split()
    if not words:
        raise BpfixError("the file is empty; a single 0 stands for no evidence")
    if len(words) % 2:
        if words[0] == "0":  # some published files have stray tokens after this
            return []
        return _counted(words)

    uncounted = _in_pairs(words)
    first_stands_alone = len(text.strip().partition("\n")[0].split()) == 1
    could_be_uncounted = not first_stands_alone and all(
        _is_below(state, most_states) for _, state in uncounted
    )
    could_be_of_2010 = words[:2] == ["1", str(len(words) // 2 - 1)]
    if could_be_uncounted and could_be_of_2010:
        raise BpfixError(
            f"this could be the evidence {_listed(uncounted)} without its count, or "
            f"{_listed(_in_pairs(words[2:]))} in the form of 2010; start with the number of pairs alone"
        )
    if could_be_uncounted:
        raise BpfixError(
            f"the count is missing: for the evidence {_listed(uncounted)}, put {len(uncounted)} first"
        )
    return _counted(words[1:] if words[0] == "1" else words)


def _counted(words: list[str]) -> Pairs:
    if len(words) % 2 == 0 or words[0] != str(len(words) // 2):
        raise BpfixError(
            f"evidence is one count and that many pairs of a variable and its state, but {len(words) - 1} "
            f"tokens follow the count {words[0][:40]}"
        )
    return _in_pairs(words[1:])


def _in_pairs(words: list[str]) -> Pairs:
    return list(zip(words[::2], words[1::2], strict=True))


def _listed(pairs: Pairs) -> str:
    return ", ".join(f"{variable}={state}" for variable, state in pairs)[:80] or "no evidence"


def _names(model: Model) -> dict[str, Hashable]:
    """A number is a position in a UAI model, whatever its labels. Elsewhere a label comes first."""
    by_label = {str(label): label for label in model.labels}
    by_position = {str(node): label for node, label in enumerate(model.labels)}
    if model.origin.is_positional:
        return {name: label for name, label in by_label.items() if not name.isdecimal()} | by_position
    return by_label if any(name.isdecimal() for name in by_label) else by_label | by_position
