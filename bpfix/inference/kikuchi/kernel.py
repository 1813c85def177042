"""Generalised BP between outer regions α and inner regions β: Heskes, Albers and Kappen's double loop (2003).

    m_αβ = Σ b_α / m_βα,      b_β ∝ (t_β^d Π_α m_αβ)^(1 / (n_β + c_β + d)),      m_βα = b_β / m_αβ

With d = max(-c_β, 0), these updates minimise a convex bound on the free energy, whose tangent point is t_β.
Once they have nearly done so, t_β moves to b_β. Moving it after every sweep diverges on dense graphs.
All of it is in logarithms.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping

_SETTLED = 0.5  # the inner loop ends when the regions disagree by less than this share of the step from t_β
# Where a belief tends to 0, its logarithm grows geometrically, and would drown all others in rounding.
_LOWEST_TANGENT = np.log(1e-16)


class Links(NamedTuple):
    """Inner region β is linked to the outer regions outer[start[β]:start[β + 1]]."""

    counts: Floats  # (β,) c_β
    sizes: Ints  # (β,) its number of states
    start: Ints
    outer: Ints  # (link,)
    state: Array  # (link, state of α) the state of β that each implies


class Messages(NamedTuple):
    to_outer: Floats  # (link, state of β) m_βα
    to_inner: Floats  # m_αβ
    peaks: Floats  # (state of β,) room for `_marginalise`


@leaf
def _normalise(logs: Floats) -> None:
    peak = -np.inf
    for value in logs:
        peak = max(peak, value)
    total = 0.0
    for value in logs:
        total += np.exp(value - peak)
    for index in range(len(logs)):
        logs[index] -= peak + np.log(total)


@leaf
def _marginalise(logs: Floats, state: Array, peaks: Floats, result: Floats) -> None:
    for index in range(len(result)):
        peaks[index], result[index] = -np.inf, 0.0
    for index, value in enumerate(logs):
        peaks[state[index]] = max(peaks[state[index]], value)
    for index, value in enumerate(logs):
        result[state[index]] += np.exp(value - peaks[state[index]])
    for index in range(len(result)):
        result[index] = peaks[index] + np.log(result[index])


@leaf
def _update(
    links: Links, region: int, outer: Floats, belief: Floats, tangent: Floats, messages: Messages
) -> float:
    """Make an inner region's outer regions agree on it. Returns by how much they disagreed."""
    to_outer, to_inner, peaks = messages
    size, count = len(belief), links.counts[region]
    own = range(links.start[region], links.start[region + 1])
    drag = max(-count, 0)
    for index in range(size):
        belief[index] = drag * tangent[index]
    for link in own:
        _marginalise(outer[links.outer[link]], links.state[link], peaks, to_inner[link, :size])
        for index in range(size):
            to_inner[link, index] -= to_outer[link, index]
            belief[index] += to_inner[link, index]
    for index in range(size):
        belief[index] /= len(own) + count + drag
    _normalise(belief)

    disagreement = 0.0
    for link in own:
        for index, implied in enumerate(links.state[link]):
            message = belief[implied] - to_inner[link, implied]
            outer[links.outer[link], index] += message - to_outer[link, implied]
        for index in range(size):
            old = np.exp(to_outer[link, index] + to_inner[link, index])
            disagreement = max(disagreement, abs(np.exp(belief[index]) - old))
            to_outer[link, index] = belief[index] - to_inner[link, index]
    return disagreement


@long_kernel
def propagate(
    stop: Stop, links: Links, outer: Floats, inner: Floats, max_iter: int, tol: float
) -> tuple[int, float]:
    """`outer` (α, state) arrives with the log-weights and `inner` with zeros; both leave as log-beliefs."""
    shape = len(links.outer), inner.shape[1]
    messages = Messages(np.zeros(shape), np.zeros(shape), np.empty(inner.shape[1]))
    tangents = np.zeros(inner.shape)
    for region, size in enumerate(links.sizes):
        _normalise(tangents[region, :size])
    n_sweeps, residual = 0, np.inf
    while n_sweeps < max_iter and not residual < tol and not stopping(stop):
        n_sweeps += 1
        disagreement = step = 0.0
        for region, size in enumerate(links.sizes):
            belief, tangent = inner[region, :size], tangents[region, :size]
            disagreement = max(disagreement, _update(links, region, outer, belief, tangent, messages))
            for index in range(size):
                step = max(step, abs(np.exp(belief[index]) - np.exp(tangent[index])))
        residual = max(disagreement, step)
        if disagreement <= _SETTLED * step:
            for region, size in enumerate(links.sizes):
                for index in range(size):
                    tangents[region, index] = max(inner[region, index], _LOWEST_TANGENT)
    for logs in outer:
        _normalise(logs)
    return n_sweeps, residual
