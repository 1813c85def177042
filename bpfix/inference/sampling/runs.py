"""What both ways of sampling are given, and what they return."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.inference.effort import HUGE_NODES
from bpfix.inference.network import Network, Numbering
from bpfix.inference.sampling.chains import Ensemble
from bpfix.inference.sampling.ladder import Estimate
from bpfix.inference.sampling.measuring import Sums
from bpfix.inference.sampling.moves import Moves
from bpfix.model import IsingModel

MOST_PACKS = 64
_FEWEST_PACKS, _PACKS_IF_HUGE = 4, 2  # a pack takes 400 bytes per node


class Problem(NamedTuple):
    model: IsingModel
    network: Network
    numbering: Numbering
    moves: Moves  # those that need no trial
    is_plain: bool  # whether the answer must come from one rung and single spins

    @property
    def fewest_packs(self) -> int:
        return _PACKS_IF_HUGE if self.model.n_nodes > HUGE_NODES else _FEWEST_PACKS


class Weighing(NamedTuple):
    references: Array  # (mode, node) the fields that stand for each mode
    least_shares: Floats  # (mode,) each one's Z over the run's, less its error


class Run(NamedTuple):
    """Chains that have settled, and what they have measured since."""

    ensemble: Ensemble
    sums: list[Sums]
    log_z: Estimate  # without the model's constant
    unseen: float  # the probability that modes may have which no chain has seen
    weighing: Weighing | None = None  # where the chains keep to their modes, and have weights

    @property
    def effective_weights(self) -> float:
        """How many independent samples the chains' weights are worth, however long the chains then run."""
        return max(1 / self.log_z.error**2, 1.0) if self.weighing and self.log_z.error else np.inf
