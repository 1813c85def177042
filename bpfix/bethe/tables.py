"""Joint tables of two spins, (..., 2, 2), with index 0 for x = -1 and index 1 for x = +1."""

import numpy as np

from bpfix.model import Floats


def edge_tables(couplings: Floats, cavities: Floats) -> tuple[Floats, Floats]:
    """b(x, y) ∝ exp(J x y + h_i x + h_j y) for cavity fields (..., E, 2), and the log of its normaliser."""
    spins = np.array([-1.0, 1.0])
    logs = couplings[:, None, None] * np.outer(spins, spins) - np.abs(couplings)[:, None, None]
    logs = logs + (cavities[..., 0, None, None] * spins[:, None] + cavities[..., 1, None, None] * spins)
    peak = logs.max(axis=(-2, -1))
    tables = np.exp(logs - peak[..., None, None])
    mass = tables.sum(axis=(-2, -1))
    return tables / mass[..., None, None], np.abs(couplings) + peak + np.log(mass)


def mutual_information(tables: Floats) -> Floats:
    """I(X_i; X_j) in nats, to full relative precision however small it is.

    With the product of the marginals as q and p = q (1 + t), I = Σ q ((1 + t) log(1 + t) - t). No term is
    negative, so nothing cancels between them.
    """
    rows, columns = tables.sum(axis=-1)[..., :, None], tables.sum(axis=-2)[..., None, :]
    covariance = tables[..., 0, 0] * tables[..., 1, 1] - tables[..., 0, 1] * tables[..., 1, 0]
    excess = covariance[..., None, None] * np.array([[1, -1], [-1, 1]])  # p - q
    with np.errstate(all="ignore"):  # each form is used only where it is sound
        t = excess / rows / columns
        series = excess * t * (1 / 2 - t * (1 / 6 - t * (1 / 12 - t * (1 / 20 - t / 30))))
        logs = np.where(np.abs(t) < 0.5, np.log1p(t), np.log(tables / rows) - np.log(columns))
        terms = np.where(np.abs(t) < 1e-3, series, np.where(tables > 0, tables * logs, 0) - excess)
    return terms.sum(axis=(-2, -1))
