"""Elimination with the frontier kept as a matrix product state. It suits graphs that can be drawn flat."""

from functools import partial
from typing import Annotated

from bpfix.errors import BpfixError, require_count
from bpfix.inference.compressed.refinement import LARGEST_BOND, Refinement
from bpfix.inference.default.joining import solve_in_pieces
from bpfix.inference.default.pieces import Limits, Piece
from bpfix.inference.effort import EffortOption
from bpfix.inference.interface import method
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Result
from bpfix.model import IsingModel

Bond = Annotated[int, partial(require_count, least=1, most=LARGEST_BOND)]
_TREE = 1  # the width of components that need no compression


@method("compressed")
def compressed(
    model: IsingModel,
    *,
    seed: Count = 0,
    accuracy: NonNegative = 1e-5,
    effort: EffortOption = 1.0,
    max_bond: Bond = LARGEST_BOND,
) -> Result:
    """Elimination with a compressed frontier, along two routes, with bonds that grow until the routes agree.

    Args:
        accuracy: stop at this estimated mean ℓ₁ error.
        effort: or before passing this much work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_bond: or at this bond.
    """
    return solve_in_pieces(model, Limits(effort, _TREE), seed, partial(_compress, accuracy, int(max_bond)))


def _compress(accuracy: float, max_bond: int, piece: Piece[IsingModel]) -> Result:
    refinement = Refinement(piece.model, max_bond)
    refinement.refine_to(accuracy, piece.effort)
    if refinement.result is None:
        raise BpfixError(
            "compressed needs more effort for this graph, or the couplings are too strong for it; "
            "use tempering"
        )
    return refinement.result
