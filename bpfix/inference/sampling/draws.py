"""Samples from chains that have settled."""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort
from bpfix.inference.sampling.chains import Ensemble, advance, work_of
from bpfix.inference.sampling.estimates import pooled, sweeps_per_sample
from bpfix.inference.sampling.measuring import Plan, Sums
from bpfix.inference.sampling.runs import Run

_THINNING = 2  # times the sweeps that one independent sample takes; that leaves about 2% of correlation
_SURPLUS = 1.3  # of states, since chance decides how many chains are at β = 1
_BYTES_AT_ONCE = 2**27  # of states to pick from


class Drawn(NamedTuple):
    spins: Array  # (sample, node) in the network's order
    effective_samples: float


class _Picked(NamedTuple):
    spins: Array  # (sample, node)
    energies: Floats
    chains: Ints  # from which each came


def draw(run: Run, n_samples: int, rng: np.random.Generator, effort: Effort) -> Drawn:
    """Thinned until they are nearly independent, as far as the effort allows. If it is short, they repeat.

    The chains are looked at in fixed intervals. Waiting for one to arrive at β = 1 would bias its state.
    """
    ensemble, ladder = run.ensemble, run.ensemble.ladder
    weights = np.concatenate([chains.weights for chains in ensemble.packs]).astype(float)
    samples_per_look = (
        weights.sum() / weights.max() * np.average(ladder.betas == 1, weights=np.exp(ladder.log_visits))
    )
    work = effort.left / len(ensemble.packs)
    n_looks = min(
        math.ceil(_SURPLUS * n_samples / samples_per_look), int(work / work_of(ensemble, Plan(1, n_kept=1)))
    )
    n_looks = max(n_looks, 1)
    of_looks = n_looks * (work_of(ensemble, Plan(1, n_kept=1)) - work_of(ensemble, Plan(1)))
    affordable = (work - of_looks) / n_looks / work_of(ensemble, Plan(1))
    spacing = max(int(min(_THINNING * sweeps_per_sample(ensemble, run.sums), affordable)), 1)

    bytes_per_look = len(weights) * (len(ensemble.path.network.fields) + 32)
    n_batches = min(math.ceil(n_looks * bytes_per_look / _BYTES_AT_ONCE), n_looks)
    n_kept, batches = math.ceil(n_looks / n_batches), []
    for size in np.diff(np.arange(n_batches + 1) * n_samples // n_batches):
        ensemble, sums = advance(ensemble, Plan(n_kept * spacing, n_kept=n_kept), rng, effort)
        batches.append(_pick(ensemble, sums, weights, size, rng))
    picked = _Picked(*map(np.concatenate, zip(*batches, strict=True)))
    effective_samples = min(_effective_samples(picked, len(ensemble.packs)), run.effective_weights)
    return Drawn(rng.permutation(picked.spins), effective_samples)


def _pick(
    ensemble: Ensemble, sums: list[Sums], weights: Floats, size: int, rng: np.random.Generator
) -> _Picked:
    """Systematic resampling, one chain after the other, so that each gets its share as nearly as can be."""
    states = np.concatenate([pack.kept_states.swapaxes(0, 1) for pack in sums])  # (chain, look, node)
    energies = np.concatenate([pack.kept_energies.T for pack in sums])
    if not states[:, :, 0].any():  # in a very short run, no chain may have been at β = 1
        states[:, -1] = np.concatenate([chains.spins.T for chains in ensemble.packs])
    ends = np.cumsum(weights[:, None] * (states[:, :, 0] != 0))
    chosen = np.searchsorted(ends, (np.arange(size) + 1 - rng.random()) / max(size, 1) * ends[-1])
    chains, looks = np.unravel_index(chosen, energies.shape)
    return _Picked(states[chains, looks], energies[chains, looks], chains)


def _effective_samples(picked: _Picked, n_packs: int) -> float:
    """The effective sample size, from the chains' disagreement in the spins or in the energy."""
    from scipy.sparse import csr_array

    n_samples, shape = len(picked.chains), (n_packs, N_LANES, -1)
    of_chain = csr_array(
        (np.ones(n_samples, np.float32), (picked.chains, np.arange(n_samples))),
        (n_packs * N_LANES, n_samples),
    )
    counts = of_chain.sum(axis=1).reshape(n_packs, N_LANES)
    energies = (picked.energies - picked.energies.mean()).astype(np.float32)
    estimates = [float(n_samples)]
    for values, square in ((picked.spins, 1.0), (energies[:, None], energies.var())):
        totals = np.ascontiguousarray((of_chain @ values).reshape(shape).swapaxes(1, 2))
        means = pooled(totals, counts, np.ones_like(counts))
        variance, squared_error = (square - means.values**2).sum(), np.square(means.errors).sum()
        if variance > 0 and squared_error > 0:
            estimates.append(float(variance / squared_error))
    return min(estimates)
