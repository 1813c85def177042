"""Markov chain Monte Carlo, with the chains side by side in the vector lanes.

sampler, attempts             longer and longer stages, and which of their answers to believe
across_modes, ladder          one way: simulated tempering, with `integration` for log Z
stuck                         where its chains are stuck apart, jumps for the next stage
within_modes, basins          the other: chains in the known modes, weighed by annealing
annealing, chains, measuring  running the chains; moves/ is one sweep of them
estimates, answer             from their sums to means and errors
draws, pairs                  what else settled chains give: samples and correlations
"""

from bpfix.inference.effort import DEFAULT_ACCURACY, Effort, EffortOption
from bpfix.inference.interface import method
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Result
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.model import IsingModel


@method("tempering")
def tempering(
    model: IsingModel,
    *,
    seed: Count = 0,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
) -> Result:
    """Markov chains that pass between modes on a ladder of temperatures, or keep to modes that are weighed.

    Args:
        accuracy: stop at this estimated mean ℓ₁ error.
        effort: or after this much work; 1 is about ten seconds on two cores, up to 25,000 nodes.
    """
    sampling = continued(start_sampling(model, seed), Effort.for_nodes(model.n_nodes, effort), accuracy)
    return best_attempt(sampling).result


@method("gibbs")
def gibbs(
    model: IsingModel,
    *,
    seed: Count = 0,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
) -> Result:
    """Plain Gibbs sampling from annealed starts: one temperature, and one spin at a time.

    Args:
        accuracy: as for tempering.
        effort: as for tempering.
    """
    sampling = continued(
        start_sampling(model, seed, is_plain=True), Effort.for_nodes(model.n_nodes, effort), accuracy
    )
    return best_attempt(sampling).result
