"""The sum-product message on one edge, shared by BP, convex BP and repair.

A message is the ratio r = μ(+1)/μ(-1). An edge weighs the spin pairs that it favours with 1 and the others
with its penalty t = exp(-2|J|), so no coupling, however strong, swamps the digits of a field.
"""

from bpfix.kernels.jit import helper, leaf
from bpfix.kernels.lanes import allocate, encode
from bpfix.kernels.packs import Array, Pack


@helper
def penalties_of(like: Pack, couplings: Array) -> Array:
    """What a lane stores for each edge's penalty."""
    penalties = allocate(like, len(couplings))
    for edge, coupling in enumerate(couplings):
        penalties[edge] = encode(like, -2 * abs(coupling))
    return penalties


@leaf
def transmit(favours_plus: Pack, favours_minus: Pack, penalty: Pack) -> tuple[Pack, Pack]:
    """Eq. 3: μ(+1) and μ(-1), from the cavity weights of the sender's states that favour each."""
    return favours_plus + penalty * favours_minus, favours_minus + penalty * favours_plus


@leaf
def damp(plus: Pack, minus: Pack, old: Pack, one: Pack, inertia: Pack) -> tuple[Pack, Pack]:
    """Mix the normalised new message with the old ratio; `inertia` is damping / (1 - damping)."""
    old_minus = inertia * (plus + minus) / (one + old)
    return plus + old_minus * old, minus + old_minus


@leaf
def edge_mass(
    plus_i: Pack, minus_i: Pack, plus_j: Pack, minus_j: Pack, penalty: Pack, attractive: bool
) -> Pack:
    """The sum of an edge's belief before it is normalised, from the cavity weights of its ends."""
    aligned, opposed = plus_i * plus_j + minus_i * minus_j, plus_i * minus_j + minus_i * plus_j
    return aligned + penalty * opposed if attractive else opposed + penalty * aligned
