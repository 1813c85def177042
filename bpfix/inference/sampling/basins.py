"""Which mode a state belongs to, and which modes are worth telling apart."""

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort
from bpfix.inference.modes import Modes
from bpfix.inference.network import Network, pass_work
from bpfix.inference.sampling.annealing import drawn_from
from bpfix.inference.sampling.chains import Ensemble, advance, chains_at
from bpfix.inference.sampling.ladder import ONE_RUNG
from bpfix.inference.sampling.measuring import Plan
from bpfix.inference.sampling.moves import Moves
from bpfix.inference.sampling.moves.path import Path, reference_log_z
from bpfix.inference.verdict import SIGMAS

_STRONGEST_FIELD = 4.0  # of a reference, whose spins must be free to do what mean field did not foresee
_FIELD_STEP = 1 / 64  # sums of its multiples are exact in float32, in any order
_SEVERAL = 10  # visits, whose absence is no accident
_WORK_PER_MEAN = 100  # of comparing the modes
_WANDERING = Plan(n_sweeps=32, n_kept=4)


def reference_fields(means: Array) -> Array:
    """The fields of independent spins with about these means."""
    limit = np.tanh(_STRONGEST_FIELD)
    fields = np.arctanh(np.clip(means, -limit, limit), dtype=float)
    return (np.rint(fields / _FIELD_STEP) * _FIELD_STEP).astype(np.float32)


def log_densities(references: Array, states: Array) -> Floats:
    """(state, mode) the log-probability of each (state, node) under each (mode, node) reference."""
    return states @ references.T - reference_log_z(references)


def sorting_work(network: Network, n_modes: int) -> float:
    """About the work of `distinct_modes`."""
    return n_modes * (
        _WORK_PER_MEAN * len(network.fields) + _WANDERING.n_sweeps * pass_work(network) / N_LANES
    )


def distinct_modes(
    path: Path, moves: Moves, modes: Modes, most: int, rng: np.random.Generator, effort: Effort
) -> Modes:
    """The `most` best of the modes that hold a chain for a while.

    Mean field also splits what chains cross with ease. So a mode is left to a better one if its chain soon
    looks more like that one than like itself.
    """
    references = reference_fields(modes.means)
    n_modes, n_nodes = references.shape
    in_packs = np.resize(modes.means, (-(-n_modes // N_LANES), N_LANES, n_nodes))
    packs = [chains_at(drawn_from(means.T, rng)) for means in in_packs]
    _, sums = advance(Ensemble(path, moves, ONE_RUNG, packs), _WANDERING, rng, effort)
    states = np.hstack([pack.kept_states for pack in sums])[:, :n_modes].astype(
        np.float32
    )  # (time, mode, node)
    at_home = np.einsum("tmn,mn->tm", states, references) - reference_log_z(references)

    effort.spend(_WORK_PER_MEAN * modes.means.size)
    kept: list[int] = []
    found_by, is_left = modes.found_by.copy(), np.ones(n_modes, bool)
    while is_left.any() and len(kept) < most:
        best = int(is_left.argmax())
        joins = is_left & (log_densities(references[best], states) >= at_home).any(axis=0)
        joins[best] = True
        found_by[best] = found_by[joins].any(axis=0)
        is_left &= ~joins
        kept.append(best)
    return modes._replace(found_by=found_by).select(np.array(kept))


def unvisited_share(references: Array, shares: Floats, states: Array) -> float:
    """The probability of the modes in which none of the `states` lies, if that is more than chance allows."""
    from scipy.special import softmax

    is_unvisited = softmax(log_densities(references, states), axis=1).sum(axis=0) < 1
    expected = shares * len(states)
    by_chance = (expected * np.exp(-expected)).sum()
    is_telling = expected[is_unvisited].sum() > _SEVERAL + SIGMAS * by_chance
    return float(shares[is_unvisited].sum()) if is_telling else 0.0
