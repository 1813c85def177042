"""Moving ordinary floats into and out of packs."""

import math

import numpy as np

from bpfix.kernels.jit import helper, leaf
from bpfix.kernels.packs import Array, Pack, any_below, as_packs, is_logarithmic, splat, stored_in, width_of


@leaf
def encode(like: Pack, logarithm: float) -> float:
    """What a lane stores for exp(logarithm)."""
    return logarithm if is_logarithmic(like) else math.exp(logarithm)


@leaf
def decode(like: Pack, stored: float) -> float:
    """The logarithm of the number that a lane stores."""
    return np.float64(stored) if is_logarithmic(like) else math.log(np.float64(stored))


@leaf
def store(like: Pack, number: float) -> float:
    """What a lane stores for a number."""
    return math.log(number) if is_logarithmic(like) else number


@leaf
def constant(like: Pack, number: float) -> Pack:
    return splat(like, store(like, number))


@leaf
def value_in(pack: Pack, lane: int) -> float:
    return math.exp(stored_in(pack, lane)) if is_logarithmic(pack) else stored_in(pack, lane)


@helper
def allocate(like: Pack, size: int) -> Array:
    """Room for `size` stored floats, aligned so that no pack straddles two cache lines."""
    floats = np.empty(size + 16, type(stored_in(like, 0)))
    start = (-np.int64(floats.ctypes.data) % 64) // floats.itemsize
    return floats[start : start + size]


@helper
def allocate_packs(like: Pack, size: int) -> Array:
    return as_packs(allocate(like, size * width_of(like)), like)


@leaf
def spill(product: Pack, logs: Array) -> Pack:
    """Add a product's logarithm to `logs`, lane by lane, and start a new product."""
    for lane in range(width_of(product)):
        logs[lane] += decode(product, stored_in(product, lane))
    return constant(product, 1.0)


@leaf
def accumulate(product: Pack, factor: Pack, logs: Array) -> Pack:
    """Multiply by a factor within 1e±280. Logarithms are slow, so take one only when the range runs out."""
    product *= factor
    if any_below(product, constant(product, 1e-25)) or any_below(constant(product, 1e25), product):
        return spill(product, logs)
    return product
