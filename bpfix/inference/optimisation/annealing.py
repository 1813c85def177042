"""Simulated annealing on the sampler's chains."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.inference.effort import Effort
from bpfix.inference.network import build_network, pass_work
from bpfix.inference.sampling.annealing import Annealed, Schedule, anneal, drawn_from, joined
from bpfix.inference.sampling.moves import SINGLE_SPINS
from bpfix.inference.sampling.moves.path import Path, path_from
from bpfix.inference.sampling.moves.spins import BOLD
from bpfix.model import IsingModel

_N_PACKS = 2  # long chains find better states than many short ones
_N_STEPS = 64  # between the temperatures of a cooling
_HOTTEST, _COLDEST = 0.3, 20  # β times the strongest pull on a node, and times a weak coupling
_WEAK = 0.1  # the quantile of |J| that counts as weak
_WIDEST_RANGE = 1e6  # of β
_GREEDY_SWEEPS, _FROZEN = 8, 1e9  # at the end, and at this many times the last β
_PATIENCE = 4  # the power of a step's progress in its weight: at high temperatures there is little to decide
_EVEN_SHARE = 0.1  # of the time, which is spread evenly over log β
_MOVES = SINGLE_SPINS._replace(flip_rule=BOLD)


class Cooling(NamedTuple):
    path: Path
    position: Ints  # of each node in the path's network
    betas: Floats

    @property
    def least_work(self) -> float:
        return 2 * _N_STEPS * _N_PACKS * pass_work(self.path.network)


def first_cooling(model: IsingModel) -> Cooling:
    """The potentials are scaled to at most 1, which keeps them in the range of float32."""
    potentials = np.append(model.couplings, model.fields)
    scale = np.abs(potentials).max()
    scaled = IsingModel(model.edges, model.couplings / scale, model.fields / scale)
    network, numbering = build_network(scaled)
    hottest = _HOTTEST / np.sqrt((scaled.sum_at_nodes(scaled.couplings**2) + scaled.fields**2).max())
    weak = np.quantile(np.abs(potentials[potentials != 0]), _WEAK) / scale
    coldest = _COLDEST / max(weak, _COLDEST / (_WIDEST_RANGE * hottest))
    return Cooling(path_from(network), numbering.position, np.geomspace(hottest, coldest, _N_STEPS + 1))


def cool(cooling: Cooling, work: float, rng: np.random.Generator, effort: Effort) -> tuple[Array, Cooling]:
    """(chain, node) where the chains end; and the next cooling, with its temperatures placed by this one."""
    path, position, betas = cooling
    schedule = Schedule(betas, max(int(work / (_N_STEPS * _N_PACKS * pass_work(path.network))), 1))
    quench = Schedule(np.full(2, _FROZEN * betas[-1]), _GREEDY_SWEEPS)

    def job(own: np.random.Generator, meter: Floats) -> Annealed:
        slow, quick = own.integers(2**62, size=2).tolist()
        cold = anneal(path, _MOVES, schedule, drawn_from(np.zeros(len(position)), own), slow, meter)
        return cold._replace(spins=anneal(path, _MOVES, quench, cold.spins, quick, meter).spins)

    done = effort.run([partial(job, own) for own in rng.spawn(_N_PACKS)])
    states = np.hstack([pack.spins[position].astype(np.int8) for pack in done]).T
    energies = joined([pack.profile for pack in done]).means.mean(axis=1)
    return states, cooling._replace(betas=_placed(betas, energies))


def _placed(betas: Floats, energies: Floats) -> Floats:
    """New temperatures at equal thermodynamic lengths, √(dβ dU), but denser where the spins freeze."""
    energies = np.maximum.accumulate(np.maximum(energies, 0))
    lengths = np.sqrt(np.diff(betas) * np.gradient(energies))
    if not lengths.any():
        return betas
    lengths *= (energies / energies[-1]) ** _PATIENCE
    logs = np.log(betas)
    distances = np.append(0, np.cumsum(lengths / lengths.sum() + _EVEN_SHARE * np.diff(logs) / np.ptp(logs)))
    return np.exp(np.interp(np.linspace(0, distances[-1], len(betas)), distances, logs))
