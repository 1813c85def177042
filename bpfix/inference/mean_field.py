"""Independent spins: naive mean field, and Thouless, Anderson and Palmer's second-order correction of it.

    m_i = tanh(θ_i + Σ_j J_ij m_j - m_i Σ_j J_ij² (1 - m_j²))

Only TAP has the last term, Onsager's reaction.
"""

import math
from functools import partial

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping
from bpfix.errors import BpfixError
from bpfix.inference.options import Count, NonNegative, PositiveCount
from bpfix.inference.result import Result
from bpfix.model import IsingModel, Potentials
from bpfix.model.pairs import independent_pairs
from bpfix.model.topology import adjacency

_STRONGEST = 1e100  # TAP squares the couplings


def mean_field(
    model: IsingModel, *, seed: Count = 0, max_iter: PositiveCount = 1000, tol: NonNegative = 1e-9
) -> Result:
    """Naive mean field, by coordinate ascent from m = 0. Its log Z is a lower bound.

    Args:
        max_iter: the most sweeps over the nodes.
        tol: converged when a sweep changes no mean by this much.
    """
    return _solve(model, False, int(max_iter), float(tol))


def tap(
    model: IsingModel, *, seed: Count = 0, max_iter: PositiveCount = 1000, tol: NonNegative = 1e-9
) -> Result:
    """The TAP equations: mean field with Onsager's reaction, which is right to second order in J.

    Args:
        max_iter: as for mean_field.
        tol: as for mean_field.
    """
    if np.abs(model.couplings).max(initial=0) > _STRONGEST:
        raise BpfixError(f"the couplings are too strong for tap, whose limit is {_STRONGEST:g}")
    return _solve(model, True, int(max_iter), float(tol))


def mean_field_bound(model: IsingModel, marginals: Floats) -> float:
    """The expected log-weight of independent spins, plus their entropy. No log Z is lower."""
    from scipy.special import entr

    means = 2 * marginals - 1
    log_weight = model.fields @ means + model.couplings @ means[model.edges].prod(axis=1)
    return float(log_weight + (entr(marginals) + entr(1 - marginals)).sum() + model.constant)


def _solve(model: IsingModel, with_reaction: bool, max_iter: int, tol: float) -> Result:
    means, n_sweeps, residual = _iterate(model.potentials, with_reaction, max_iter, tol)
    marginals = (1 + means) / 2
    log_z = mean_field_bound(model, marginals)
    if with_reaction:
        log_z += model.couplings**2 @ (1 - means[model.edges] ** 2).prod(axis=1) / 2
    pairs = None if with_reaction else partial(independent_pairs, marginals[model.edges])
    return Result(
        marginals, log_z, residual < tol, edge_marginals=pairs, iterations=n_sweeps, residual=residual
    )


@long_kernel
def _iterate(
    stop: Stop, model: Potentials, with_reaction: bool, max_iter: int, tol: float
) -> tuple[Floats, int, float]:
    graph = adjacency(model.edges, len(model.fields))
    means = np.zeros(len(model.fields))
    n_sweeps, residual = 0, np.inf
    while n_sweeps < max_iter and not residual < tol and not stopping(stop):
        n_sweeps += 1
        residual = 0.0
        for node, field in enumerate(model.fields):
            reaction = 0.0
            for slot in range(graph.start[node], graph.start[node + 1]):
                coupling, mean = model.couplings[graph.via[slot]], means[graph.neighbours[slot]]
                field += coupling * mean
                reaction += coupling * coupling * (1 - mean * mean) if with_reaction else 0.0
            change = math.tanh(field - reaction * means[node]) - means[node]
            means[node] += change / (1 + reaction)  # a full step would overshoot by that factor
            residual = max(residual, abs(change))
    return means, n_sweeps, residual
