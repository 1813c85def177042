"""The default method: exact where that is affordable, and elsewhere whatever cheap trials show to work."""

from functools import partial

from bpfix.inference.default.approximation import approximate
from bpfix.inference.default.joining import solve_in_pieces
from bpfix.inference.default.pieces import Limits, Piece
from bpfix.inference.effort import DEFAULT_ACCURACY, EffortOption
from bpfix.inference.options import Clamps, Count, NonNegative
from bpfix.inference.result import Result
from bpfix.inference.sampling import tempering
from bpfix.model import IsingModel, Model

DEFAULT_CLAMPS = 4


def auto(
    model: Model,
    *,
    seed: Count = 0,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
    max_clamped: Clamps = DEFAULT_CLAMPS,
) -> Result:
    """In each connected component, the best of exact inference, repair, compressed, BP and tempering.

    Args:
        accuracy: stop at this estimated mean ℓ₁ error.
        effort: or after this much work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_width: nothing wider than this is solved exactly.
        max_clamped: the most nodes to condition on, where that brings a component within max_width.
    """
    sample = partial(tempering, seed=seed, accuracy=accuracy, effort=effort)
    return solve_in_pieces(
        model, Limits(effort, max_width), seed, partial(_marginals, accuracy, max_clamped), sample
    )


def _marginals(accuracy: float, max_clamped: int, piece: Piece[IsingModel]) -> Result:
    return approximate(piece, accuracy, max_clamped).result
