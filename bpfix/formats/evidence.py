"""UAI evidence files, in the current form and in that of 2010, which puts a number of samples first."""

from collections.abc import Hashable

from bpfix.errors import BpfixError
from bpfix.files import StrPath, reading
from bpfix.formats.uai_tokens import strip_comments
from bpfix.model import IsingModel

_SPINS = {"0": -1, "1": 1}


def read_evidence(path: StrPath, model: IsingModel | None = None) -> dict[Hashable, int]:
    """The observed spins (-1 or +1) by variable number or, given the model, by its labels.

    A variable is a label of the model. If no label is a number, a number is a position in the model's order.
    """
    with reading(path) as file:
        text = file.read_text(encoding="utf-8-sig")
        c_is_a_label = model is not None and "c" in model.labels
        pairs = _pairs((text if c_is_a_label else strip_comments(text)).split())
        names = None if model is None or not pairs else _names(model)
        evidence: dict[Hashable, int] = {}
        for variable, state in pairs:
            if not (variable.isdecimal() and len(variable) < 19 if names is None else variable in names):
                raise BpfixError(f"the evidence names variable {variable[:40]}, which is not in the model")
            if state not in _SPINS:
                raise BpfixError(
                    f"variable {variable} is observed in state {state[:40]}, but the states are 0 and 1"
                )
            if (
                evidence.setdefault(int(variable) if names is None else names[variable], _SPINS[state])
                != _SPINS[state]
            ):
                raise BpfixError(
                    f"the evidence has probability zero: variable {variable} is observed in both states"
                )
    return evidence


def _pairs(words: list[str]) -> list[tuple[str, str]]:
    if not words:
        raise BpfixError("the file is empty; a single 0 stands for no evidence")
    if words[0] == "0":  # some published files have stray tokens after this
        return []
    if len(words) % 2 == 0 and words[0] == "1":
        words = words[1:]
    if len(words) % 2 == 0 or words[0] != str(len(words) // 2):
        raise BpfixError(
            f"evidence is one count and that many pairs of a variable and its state, but {len(words) - 1} "
            f"tokens follow the count {words[0][:40]}"
        )
    return list(zip(words[1::2], words[2::2], strict=True))


def _names(model: IsingModel) -> dict[str, Hashable]:
    names = {str(label): label for label in model.labels}
    if any(name.isdecimal() for name in names):
        return names
    return names | {str(node): label for node, label in enumerate(model.labels)}
