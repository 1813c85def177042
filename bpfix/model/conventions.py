"""How others write the same model: with the other sign, states 0 and 1, or an inverse temperature."""

import math
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from bpfix.errors import BpfixError, require_choice
from bpfix.model.potentials import Potentials

Sign = Literal["probability", "energy"]
States = Literal["spin", "binary"]
Form = Literal["pairs", "quadratic"]
FORMULAS = {"probability": "p ∝ exp(+β·sum)", "energy": "p ∝ exp(−β·sum)"}
_STATES = {"spin": "±1", "binary": "0/1"}
_FORMS = {"pairs": "each pair once", "quadratic": "sum = xᵀQx"}


class Origin(NamedTuple):
    """How a model was written before it became ours. State 0 became x = -1, and state 1 became x = +1."""

    kind: str = ""  # of file or object
    sign: str = "probability"
    states: str = "spin"  # or "binary"; "numbered" for a factor graph
    beta: float = 1.0
    is_positional: bool = False  # whether evidence and results refer to nodes by position, as UAI's do
    one_state: tuple[int, ...] = ()  # the nodes that had a single state
    form: str | None = None  # of a matrix, if the user gave it

    def __str__(self) -> str:
        formula = "p ∝ (product of the tables)^β" if self.sign == "tables" else FORMULAS[self.sign]
        named = formula if self.sign == "tables" else f"sign {self.sign}, {formula}"
        form = f", {_FORMS[self.form]}" if self.form else ""
        states = f", states {_STATES[self.states]}" if self.states in _STATES else ""
        return f"{named}, β = {self.beta:g}{states}{form}"


OUR_OWN = Origin()


def require_convention(sign: str | None, states: str | None, beta: float, form: str | None = None) -> None:
    require_choice("sign", sign or "energy", FORMULAS)
    require_choice("states", states or "spin", _STATES)
    require_choice("form", form or "pairs", _FORMS)
    require_beta(beta)


def require_beta(beta: float) -> None:
    """A negative one favours the states of high energy."""
    if isinstance(beta, bool) or not isinstance(beta, Real) or not math.isfinite(beta):
        raise BpfixError(f"beta must be a finite number, not {beta!r}")


def missing_sign(subject: str) -> BpfixError:
    return BpfixError(
        f"{subject} does not state its sign. With sum = Σ w_ij x_i x_j + Σ h_i x_i, give "
        f"--sign probability for {FORMULAS['probability']}, or --sign energy for {FORMULAS['energy']} "
        "(in Python, sign=…)"
    )


def to_spins(terms: Potentials, sign: str, states: str, beta: float) -> Potentials:
    """The potentials of p ∝ exp(±β (Σ w_ij s_i s_j + Σ h_i s_i + constant)), with the same log Z.

    A binary state is s = (1 + x) / 2, so w s_i s_j = w (1 + x_i + x_j + x_i x_j) / 4 and h s = h (1 + x) / 2.
    """
    edges, couplings, fields, constant = terms
    with np.errstate(over="ignore", invalid="ignore"):  # the model refuses what is not finite
        if states == "binary":
            couplings = couplings / 4
            constant += couplings.sum() + fields.sum() / 2
            fields = fields / 2 + np.bincount(edges.ravel(), couplings.repeat(2), len(fields))
        factor = -beta if sign == "energy" else beta
        return Potentials(edges, factor * couplings, factor * fields, factor * constant)
