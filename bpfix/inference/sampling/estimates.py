"""From the chains' sums to means, and to errors that hold.

The chains are independent, so their disagreement is the standard error: but only once each has forgotten
where it started. R-hat (Gelman and Rubin 1992) shows whether they have.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES, Arithmetic
from bpfix.compiled.kernels import kernel
from bpfix.compiled.packs import one_of, splat
from bpfix.compiled.signed import N_LANES, lane_sum, lane_zeros, rows_as_packs, tanh
from bpfix.inference.network import Network, field_on, pull_on
from bpfix.inference.sampling.chains import Chains, Ensemble
from bpfix.inference.sampling.measuring import Sums

_RESPONSE_SWEEPS = 3  # of the linear response; on weakly coupled models it has settled by then
_NEARLY_FROZEN = 1e-3  # added to a spin's variance, so that one rare flip does not count as a stuck chain
_STEADY_WEIGHT = 0.01  # the same for the log-weight
_TINY = 1e-30


class Means(NamedTuple):
    values: Floats
    errors: Floats  # their standard errors
    n_independent: float  # the errors vary from chain to chain like those of this many independent values


def pooled(totals: Iterable[Array], counts: Sequence[Array], weights: Sequence[Array]) -> Means:
    """Σ weight · total / Σ weight · count over the chains, for each pack's (row, lane) totals.

    A pack may keep to one mode, so the error is from the disagreement within each pack.
    """
    totals = list(totals)
    whole = max(sum(np.dot(*pair) for pair in zip(np.array(counts, float), weights, strict=True)), _TINY)
    shares = np.array(weights, float) / whole
    values = np.sum([np.einsum("rl,l->r", *pair) for pair in zip(totals, shares, strict=True)], axis=0)
    by_row, by_chain = np.zeros(len(values)), np.zeros(shares.shape)
    for total, count, share, squares in zip(totals, counts, shares, by_chain, strict=True):
        _add_squared_deviations(total, count, share, values, by_row, squares)
    spread = by_chain.var()
    n_independent = 2 * by_chain.mean() ** 2 / spread if spread > 0 else 1.0  # as for a χ² distribution
    return Means(values, np.sqrt(by_row * N_LANES / (N_LANES - 1)), max(float(n_independent), 1.0))


def pooled_over(ensemble: Ensemble, sums: Sequence[Sums], totals: Iterable[Array]) -> Means:
    return pooled(totals, [pack.counts for pack in sums], [chains.weights for chains in ensemble.packs])


def mean_spins(ensemble: Ensemble, sums: Sequence[Sums]) -> Means:
    """E[x_i], with whichever control variate leaves the smaller errors."""
    plain = pooled_over(ensemble, sums, (pack.spins + pack.surprises for pack in sums))
    responses = (
        _with_response(ensemble.path.network, *pair) for pair in zip(ensemble.packs, sums, strict=True)
    )
    with np.errstate(all="ignore"):  # at strong coupling the response diverges, and loses
        responded = pooled_over(ensemble, sums, responses)
        return responded if responded.errors.sum() < plain.errors.sum() else plain


def edge_products(sums: Sequence[Sums], slots: Array) -> Floats:
    """E[x_i x_j] of the edges in these slots."""
    weight = sum(pack.edge_weight[0] for pack in sums)
    return np.sum([pack.edges[slots] for pack in sums], axis=0) / max(weight, _TINY)


def effective_chains(sums: Sequence[Sums]) -> float:
    """The number of chains if all spent the same time at β = 1, and fewer otherwise."""
    counts = np.concatenate([pack.counts for pack in sums]).astype(float)
    return float(counts.sum() ** 2 / max(np.square(counts).sum(), _TINY))


def stuck_shares(means: Means, n_chains: float) -> Floats:
    """The share of each ±1 variable's variance that lies between the chains: 1 - 1 / R-hat²."""
    variances = np.maximum(1 - means.values**2, 0) + _NEARLY_FROZEN
    return np.minimum(n_chains * means.errors**2 / variances, 1 - _NEARLY_FROZEN)


def stuck_share(spins: Means, log_weight: Means, n_chains: float) -> float:
    """The spins' stuck share, each counted by its squared error; or the log-weight's, if larger.

    `log_weight` holds the means of that and of its square.
    """
    of_spins = np.average(stuck_shares(spins, n_chains), weights=spins.errors**2 + _TINY)
    variance = max(log_weight.values[1] - log_weight.values[0] ** 2, 0) + _STEADY_WEIGHT
    return float(max(of_spins, min(n_chains * log_weight.errors[0] ** 2 / variance, 1 - _NEARLY_FROZEN)))


def sweeps_per_sample(ensemble: Ensemble, sums: Sequence[Sums]) -> float:
    """How long a chain takes to forget its state."""
    shares = []
    for pack in sums:  # each by itself, since it may keep to one mode
        alone = [pack.counts], [np.ones(N_LANES, np.float32)]
        shares.append(stuck_share(pooled([pack.spins], *alone), pooled([pack.log_weights], *alone), N_LANES))
    weights = [chains.weights.sum() for chains in ensemble.packs]
    return float(sums[0].n_sweeps * np.average(shares, weights=weights))


def _with_response(network: Network, chains: Chains, sums: Sums) -> Array:
    totals = lane_zeros(len(network.fields))
    _add_response(SIXTEEN_SINGLES, network, chains.spins, sums.surprises, totals)
    totals += sums.spins
    return totals


@kernel
def _add_squared_deviations(
    totals: Array, counts: Array, shares: Floats, means: Floats, by_row: Floats, by_chain: Floats
) -> None:
    for row, mean in enumerate(means):
        centre = 0.0
        for lane in range(N_LANES):
            centre += shares[lane] * (totals[row, lane] - mean * counts[lane]) / N_LANES
        for lane in range(N_LANES):
            square = (shares[lane] * (totals[row, lane] - mean * counts[lane]) - centre) ** 2
            by_row[row] += square
            by_chain[lane] += square


@kernel
def _add_response(
    arithmetic: Arithmetic, network: Network, state: Array, noise: Array, result: Array
) -> None:
    """δ_i = surprise_i + (1 - tanh²) Σ_j J_ij δ_j.

    A surprise has a mean of 0, so any sum of them can be added. This one also undoes, to first order, what
    the noise in a node's neighbours did to it.
    """
    one = one_of(arithmetic)
    spins, surprises, shifts = (
        rows_as_packs(state, one),
        rows_as_packs(noise, one),
        rows_as_packs(result, one),
    )
    gains = np.empty(len(spins), np.float32)
    for node in range(np.uint64(len(spins))):
        mean = tanh(field_on(one, network, spins, node))
        gains[node] = 1 - lane_sum(mean * mean) / N_LANES
    for _ in range(_RESPONSE_SWEEPS):
        for node in range(np.uint64(len(spins))):
            shifts[node] = surprises[node] + splat(one, gains[node]) * pull_on(one, network, shifts, node)
