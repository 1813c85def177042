"""Moving ordinary floats into and out of packs."""

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.packs import Pack, any_below, as_packs, is_logarithmic, splat, stored_in, width_of

_CACHE_LINE = 64  # bytes
_LARGEST_PRODUCT = 1e25  # leaves room for a factor of 1e280


@leaf
def encode(like: Pack, logarithm: float) -> float:
    """What a lane stores for exp(logarithm)."""
    return logarithm if is_logarithmic(like) else np.exp(logarithm)


@leaf
def decode(like: Pack, stored: float) -> float:
    """The logarithm of the number that a lane stores."""
    return np.float64(stored) if is_logarithmic(like) else np.log(np.float64(stored))


@leaf
def store(like: Pack, number: float) -> float:
    """What a lane stores for a number."""
    return np.log(number) if is_logarithmic(like) else number


@leaf
def constant(like: Pack, number: float) -> Pack:
    """The pack with this number in every lane."""
    return splat(like, store(like, number))


@leaf
def value_in(pack: Pack, lane: int) -> float:
    """The number in one lane."""
    return np.exp(stored_in(pack, lane)) if is_logarithmic(pack) else stored_in(pack, lane)


@leaf
def packs_for(like: Pack, n_lanes: int) -> int:
    """How many packs hold this many lanes."""
    return (n_lanes + width_of(like) - 1) // width_of(like)


@helper
def allocate(like: Pack, size: int) -> Array:
    """Room for `size` stored floats, aligned so that no pack straddles two cache lines."""
    floats = np.empty(size + _CACHE_LINE // 4, type(stored_in(like, 0)))
    start = (-np.int64(floats.ctypes.data) % _CACHE_LINE) // floats.itemsize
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
    low, high = constant(product, 1 / _LARGEST_PRODUCT), constant(product, _LARGEST_PRODUCT)
    if any_below(product, low) or any_below(high, product):
        return spill(product, logs)
    return product
