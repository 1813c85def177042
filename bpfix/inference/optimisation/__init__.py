"""The best state of a model that is too wide for elimination: a search for it, and a bound above it."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.effort import Effort
from bpfix.inference.optimisation.annealing import cool, first_cooling
from bpfix.inference.optimisation.bounds import pairwise_bound, spectral_bound
from bpfix.inference.optimisation.fusion import fused
from bpfix.model import IsingModel

_PAIRWISE, _SPECTRAL = 0.05, 0.2  # the most that each bound may take of the effort
_GROWTH = 6  # of the work, from one cooling to the next
_AGREEING = 0.25  # if this share of the chains reach the best state on their own, a longer search is futile
_ROUNDING = 1e-12  # of the sum of all potentials


class Best(NamedTuple):
    spins: Floats
    upper_bound: float  # on the log-weight of any state
    is_proven: bool


def search(model: IsingModel, effort: Effort, seed: int) -> Best:
    """Slower and slower coolings, whose states are all fused into one."""
    slack = _ROUNDING * (np.abs(model.couplings).sum() + np.abs(model.fields).sum())
    bound, best = pairwise_bound(model, effort.share(_PAIRWISE), slack)
    cooling, rng = first_cooling(model), np.random.default_rng(seed)
    works = [(1 - _SPECTRAL - 1 / (_GROWTH - 1)) * effort.left]  # the earlier ones add up to the rest
    while works[-1] / _GROWTH > cooling.least_work:
        works.append(works[-1] / _GROWTH)
    for n_earlier, work in enumerate(reversed(works)):
        if model.log_weight(best) >= bound - slack:
            break
        states, cooling = cool(cooling, work, rng, effort)
        for state in states:
            best = fused(model, best, state)
        record = model.log_weight(best)
        n_agreeing = sum(model.log_weight(state) >= record - slack for state in states)
        if n_agreeing >= _AGREEING * len(states) and n_earlier:
            break
    log_weight = float(model.log_weight(best))
    if log_weight < bound - slack:
        bound = min(bound, spectral_bound(model, Effort(_SPECTRAL * effort.total, effort), seed))
    return Best(best, max(bound, log_weight), log_weight >= bound - slack)
