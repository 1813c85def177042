"""Counter-based random numbers: a draw depends on its key and index alone, never on the draws before it."""

from typing import Any

import numpy as np

from bpfix.compiled.jit import leaf

STRIDE = 0x9E3779B9  # 2³²/φ, between the counters of successive draws
MIXER = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))  # MurmurHash3's shifts and factors
UNIFORM_BITS = 23  # all that a float32 holds beside the ½ that keeps a draw off 0 and 1
_FINE_BITS = 52  # the same for a float64


@leaf
def derive(key: Any, index: Any) -> np.uint64:
    """64 random bits, which serve as a key in turn (SplitMix64; Steele, Lea and Flood 2014)."""
    bits = np.uint64(key) + (np.uint64(np.int64(index)) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@leaf
def shuffle(key: Any, items: Any) -> None:
    """Fisher-Yates, on the high bits of Knuth's linear congruential generator."""
    for step in range(np.uint64(1), np.uint64(len(items))):
        key = key * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = ((key >> np.uint64(32)) * (step + np.uint64(1))) >> np.uint64(32)
        items[step], items[pick] = items[pick], items[step]


@leaf
def uniform(key: Any, index: Any) -> np.float32:
    """Uniform in (0, 1), by MurmurHash3's mixer. Ufuncs keep it in 32 bits, where operators would widen."""
    bits = np.add(np.uint32(key), np.multiply(np.uint32(index), np.uint32(STRIDE)))
    for shift, factor in MIXER:
        bits = np.multiply(np.bitwise_xor(bits, np.right_shift(bits, np.uint32(shift))), np.uint32(factor))
    whole = np.float32(np.int32(np.right_shift(bits, np.uint32(32 - UNIFORM_BITS))))
    return (whole + np.float32(0.5)) * np.float32(2.0**-UNIFORM_BITS)


@leaf
def fine_uniform(key: Any, index: Any) -> float:
    """Uniform in (0, 1), with the digits of a double. Slower, but the streams of two keys never meet."""
    return (np.int64(derive(key, index) >> np.uint64(64 - _FINE_BITS)) + 0.5) * 2.0**-_FINE_BITS
