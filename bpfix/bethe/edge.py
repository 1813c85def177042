"""What one edge adds to the Bethe free energy.

Everything is computed from the logarithm of the edge's table, in sums of positive terms only, so it keeps its
digits at J = 0, at large |J| and up to the boundary of the box.
"""

import math
from functools import cache, reduce

import numpy as np
from numpy.typing import ArrayLike

from bpfix.bethe.tables import mutual_information
from bpfix.errors import BpfixError
from bpfix.model import Floats

_ROUNDING = 1e-12  # how far outside the polytope a computed ξ may lie
_TINY = 1e-300  # stands in for a belief of 0, so that the boundary gives the limits


def xi_star(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike) -> Floats:
    """Eq. 16: the ξ at which F_B is stationary, given q_i and q_j."""
    return _table(q_i, q_j, coupling, None)[..., 1, 1][()]


def edge_mutual_information(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike) -> Floats:
    """I_B = S_i + S_j - S_ij at ξ*."""
    return mutual_information(_table(q_i, q_j, coupling, None))


def edge_difference(
    q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike, xi: ArrayLike | None = None
) -> Floats:
    """Eq. 18: ΔF_B = -J E[x_i x_j] + I_B, on the local polytope, or on the Bethe box (at ξ*) without `xi`."""
    table = _table(q_i, q_j, coupling, xi)
    correlation = table[..., 0, 0] + table[..., 1, 1] - table[..., 0, 1] - table[..., 1, 0]
    return mutual_information(table) - np.asarray(coupling) * correlation


def edge_difference_gradient(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike) -> Floats:
    """Eq. 26: (..., 2), the derivatives of ΔF_B on the box by q_i and by q_j."""
    logs, twice = _log_table(q_i, q_j, coupling), 2 * np.asarray(coupling)
    by_i = twice + logs[..., 1, 0] - logs[..., 0, 0] - np.subtract(*log_beliefs(q_i))
    by_j = twice + logs[..., 0, 1] - logs[..., 0, 0] - np.subtract(*log_beliefs(q_j))
    return np.stack([by_i, by_j], axis=-1)


def edge_difference_hessian(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike) -> Floats:
    """Eq. 27-29: (..., 2, 2), the second derivatives of ΔF_B on the box.

    With the covariance C = ξ* - q_i q_j, the diagonal is C² / (T q(1 - q)), and T = Π p · Σ 1/p.
    """
    logs, coupling = _log_table(q_i, q_j, coupling), np.asarray(coupling, float)
    log_t = logs.sum(axis=(-2, -1)) + np.logaddexp.reduce(-logs.reshape(*logs.shape[:-2], 4), axis=-1)
    favoured = np.maximum(logs[..., 0, 0] + logs[..., 1, 1], logs[..., 0, 1] + logs[..., 1, 0])
    log_c = favoured + _log(-np.expm1(-4 * np.abs(coupling)))
    with np.errstate(over="ignore"):  # curvature grows as exp(2|J|)
        mixed = -np.sign(coupling) * np.exp(log_c - log_t)
        by_i, by_j = (np.exp(2 * log_c - log_t - np.add(*log_beliefs(q))) for q in (q_i, q_j))
    return np.stack([np.stack([by_i, mixed], axis=-1), np.stack([mixed, by_j], axis=-1)], axis=-2)


def edge_difference_norm(coupling: ArrayLike, p: float = math.inf) -> Floats:
    """The L∞ norm of ΔF_B on the box (Theorem 1), or its L² norm on the local polytope (Theorem 2).

    The polytope is symmetric under flipping a spin, so ∫ ΔF_B² = J² ∫ E[x_i x_j]² + ∫ I_B² = J²/30 + ∫ I_B².
    """
    if p not in (2, math.inf):
        raise BpfixError(f"p must be 2 or inf, not {p!r}")
    strength = np.abs(np.asarray(coupling, float))
    return strength if p == math.inf else np.hypot(strength / math.sqrt(30), _information_norm())


def log_beliefs(q: ArrayLike) -> tuple[Floats, Floats]:
    """log q and log(1 - q)."""
    q = np.asarray(q, float)
    if not ((q >= 0) & (q <= 1)).all():
        raise BpfixError("a belief q must lie between 0 and 1")
    return np.log(np.maximum(q, _TINY)), np.maximum(_log1p(-q), math.log(_TINY))


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _log1p(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log1p(values)


def _table(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike, xi: ArrayLike | None) -> Floats:
    """Table 1, at ξ* if `xi` is None."""
    if xi is None:
        return np.exp(_log_table(q_i, q_j, coupling))
    q_i, q_j, xi = np.broadcast_arrays(q_i, q_j, xi)
    entries = np.stack([1 + xi - q_i - q_j, q_j - xi, q_i - xi, xi], axis=-1)
    if not (entries >= -_ROUNDING).all():
        raise BpfixError("xi lies outside the local polytope: max(0, q_i + q_j - 1) ≤ xi ≤ min(q_i, q_j)")
    return np.maximum(entries, 0.0).reshape(*xi.shape, 2, 2)


def _log_table(q_i: ArrayLike, q_j: ArrayLike, coupling: ArrayLike) -> Floats:
    """The table with marginals q_i, q_j and odds ratio exp(4J). Each entry solves its own form of Eq. 14."""
    q_i, q_j, coupling = np.broadcast_arrays(*(np.asarray(value, float) for value in (q_i, q_j, coupling)))
    if not np.isfinite(coupling).all():
        raise BpfixError("a coupling must be finite")
    repels = coupling < 0  # then flip x_j, solve the attractive edge, and flip back
    up_i, down_i = log_beliefs(q_i)
    up_j, down_j = np.where(repels, log_beliefs(q_j)[::-1], log_beliefs(q_j))
    lead = np.where(repels, np.minimum(q_i, q_j) - (1 - np.maximum(q_i, q_j)), q_i - q_j)
    t = -4 * np.abs(coupling)
    rest = _log(-np.expm1(-4 * np.abs(coupling)))
    gap = _log(np.abs(lead))
    two = math.log(2)

    def total(*terms: Floats) -> Floats:
        return reduce(np.logaddexp, terms)

    root = total(2 * t, two + t + rest + total(up_i + down_j, down_i + up_j), 2 * (rest + gap)) / 2
    both_up = two + up_i + up_j - total(t, rest + total(up_i, up_j), root)
    both_down = two + down_i + down_j - total(t, rest + total(down_i, down_j), root)
    up, down = np.minimum(up_i, up_j), np.minimum(down_i, down_j)
    rarer = two + t + up + down - total(gap, t + total(up, down), root)
    only_i, only_j = np.where(lead > 0, [total(rarer, gap), rarer], [rarer, total(rarer, gap)])
    logs = np.stack([both_down, only_j, only_i, both_up], axis=-1).reshape(*coupling.shape, 2, 2)
    return np.where(repels[..., None, None], logs[..., ::-1], logs)


@cache
def _information_norm() -> float:
    """The L² norm of I_B on the local polytope, by quadrature over q_i and both conditionals of x_j."""
    points, weights = np.polynomial.legendre.leggauss(60)
    q, given_up, given_down = np.meshgrid(*[(points + 1) / 2] * 3, indexing="ij")
    information = edge_difference(q, q * given_up + (1 - q) * given_down, 0.0, q * given_up)
    return math.sqrt(np.einsum("abc,a,b,c", information**2 * q * (1 - q), *[weights / 2] * 3))
