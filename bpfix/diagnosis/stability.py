"""How BP's parallel update stretches a small change in the messages (Mooij and Kappen 2007).

As a field, the message from i to j is u = atanh(tanh J · tanh h), with the cavity h = θ_i + Σ_{k≠j} u_ki.
So a change travels along the walks that never step back, and each edge scales it by its slope du/dh.
"""

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.bp import cavity_fields
from bpfix.inference.interface import checked, with_evidence
from bpfix.model import IsingModel
from bpfix.model.evidence import Evidence

_NARROWINGS = 30  # of the ranges in which the cavity fields must lie
_ROUND, _MOST_ROUNDS = 50, 40  # steps of a power iteration between two estimates
_SETTLED = 1e-4  # the change in an estimate at which to stop
_TINY = 1e-200


def _slopes(couplings: Floats, cavities: Floats) -> Floats:
    return (np.tanh(couplings[:, None] + cavities) + np.tanh(couplings[:, None] - cavities)) / 2


def _from_other_edges(model: IsingModel, messages: Floats) -> Floats:
    """For each message, the sum of those that reach its sender along other edges."""
    incoming = messages[:, ::-1]
    return model.sum_at_nodes(incoming)[model.edges] - incoming


def growth_rate(model: IsingModel, messages: Floats) -> float:
    """The spectral radius of the update at these messages, to about three digits, by power iteration."""
    slopes = _slopes(model.couplings, cavity_fields(model, messages))
    change, logs, rate = np.random.default_rng(0).normal(size=slopes.shape), [], np.inf
    for _ in range(_MOST_ROUNDS):
        for _ in range(_ROUND):
            change = slopes * _from_other_edges(model, change)
            size = np.linalg.norm(change)
            if size < _TINY:  # as on a tree
                return 0.0
            change /= size
            logs.append(np.log(size))
        previous, rate = rate, float(np.exp(np.mean(logs[len(logs) // 2 :])))
        if abs(rate - previous) < _SETTLED:
            break
    return rate


@checked
def contraction_bound(model: IsingModel, *, evidence: Evidence = None) -> float:
    """Below 1, this proves that BP has one fixed point, and that parallel updates reach it from any start.

    It is an upper bound on the spectral radius of Mooij and Kappen's matrix, with their allowance for fields.
    """
    model = with_evidence(model, evidence).free_part().model
    if not model.n_edges:
        return 0.0
    slopes = _slopes(np.abs(model.couplings), _least_cavities(model))
    weights, bound = np.ones(slopes.shape), np.inf
    for _ in range(_MOST_ROUNDS):
        for _ in range(_ROUND):
            stretched = slopes * np.maximum(_from_other_edges(model, weights), 0)
            latest = float((stretched / weights).max())  # a bound for any positive weights (Collatz 1942)
            weights = stretched + latest * weights / 2  # the old ones' share stops them from going in circles
            weights = np.maximum(weights / max(weights.max(), _TINY), _SETTLED**2)
        previous, bound = bound, min(bound, latest)
        if previous - bound < _SETTLED:
            break
    return bound


def _least_cavities(model: IsingModel) -> Floats:
    """(E, 2) how near 0 each cavity field can be after some sweeps, whatever the start."""
    couplings, fields = model.couplings[:, None], model.fields[model.edges]
    highest = np.abs(couplings).repeat(2, axis=1)
    lowest = -highest
    for _ in range(_NARROWINGS):
        low, high = (fields + _from_other_edges(model, messages) for messages in (lowest, highest))
        ends = [
            (np.logaddexp(couplings + h, -couplings - h) - np.logaddexp(couplings - h, h - couplings)) / 2
            for h in (low, high)
        ]
        lowest, highest = np.minimum(*ends), np.maximum(*ends)
    return np.maximum(np.maximum(low, -high), 0)
