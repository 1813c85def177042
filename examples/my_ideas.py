"""A criterion, a method, an ensemble and a metric of your own. In the folder of this file:

bpfix run experiment=smoke 'sweep.criterion=[bethe_opt,my_ideas.belief_covariance]'
bpfix run experiment=methods n_models=2 'sweep.method=[bp,my_ideas.scaled_bp]' scaled_bp.scale=0.3
bpfix infer weather.csv --method my_ideas.scaled_bp --scale 0.3
"""

from collections.abc import Callable

import numpy as np

import bpfix


@bpfix.adaptive  # without this line, the edges are scored once
def belief_covariance(model: bpfix.IsingModel, seed: int = 0) -> np.ndarray:
    """Remove first the edge whose ends BP believes to be the least correlated."""
    beliefs = bpfix.belief_propagation(model, damping=0.5, seed=seed).edge_marginals
    return np.abs(np.linalg.det(beliefs))


def scaled_bp(
    model: bpfix.IsingModel, bp: Callable = bpfix.belief_propagation, scale: float = 0.5
) -> bpfix.Result:
    """BP on weaker couplings.

    bpfix supplies `bp`: the method of that name, with the seed and the `bp.*` keys of the sweep.

    Args:
        scale: the factor on every coupling.
    """
    weaker = bpfix.IsingModel(model.edges, scale * model.couplings, model.fields)
    result = bp(weaker)
    return bpfix.Result(result.marginals, converged=result.converged)


def heavy_tailed(rng: np.random.Generator, size: int) -> np.ndarray:
    """Couplings or fields on a scale of 1."""
    return rng.standard_t(3, size)


def wrong_side(result: bpfix.Result, reference: bpfix.Result) -> float:
    """The share of nodes whose likelier state is mistaken."""
    return float(np.mean((result.marginals > 0.5) != (reference.marginals > 0.5)))
