"""What a sampler needs of packs beyond + - * /. These are for lanes of float32 numbers, of either sign.

The functions without a decorator that take packs have their compiled form in `instructions.py`.
"""

from typing import Any

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.packs import Pack, as_packs, maximum, minimum, splat
from bpfix.compiled.random import uniform

N_LANES = SIXTEEN_SINGLES.itemsize // 4
_LOG2_E, _LN_2 = 1.4426950408889634, 0.6931471805599453
_LARGEST_POWER = 60.0  # of 2; exp is cut off there, far beyond any chance that a float32 draw can resolve
_ROUNDER = 1.5 * 2**23  # adding this leaves a float32 no fraction, and puts the whole part in its low bits
# 2^x on [-½, ½] to 1e-7, highest power first (a Chebyshev interpolant).
_POWER_SERIES = (1.33908634e-3, 9.67603192e-3, 5.55035711e-2, 2.40221075e-1, 6.93147188e-1, 1.00000008)
# log(1 + f) / f for 1 + f between √½ and √2, to 1e-7, in the same way.
_LOG_SERIES = (
    -0.0989535074,
    0.161262479,
    -0.172782061,
    0.199133479,
    -0.24968907,
    0.33334606,
    -0.500003751,
    0.999999968,
)
MANTISSA_BITS = np.finfo(np.float32).nmant
ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


def choose(left: Pack, right: Pack, if_below: Pack, otherwise: Pack) -> Pack:
    """In each lane, `if_below` where left < right, and `otherwise` elsewhere."""
    return Pack(np.where(left.lanes < right.lanes, if_below.lanes, otherwise.lanes), left.kind)


def multiply_add(factor: Pack, other: Pack, term: Pack) -> Pack:
    """factor · other + term in one step, and with one rounding on any processor."""
    return Pack((factor.lanes.astype(float) * other.lanes + term.lanes).astype(np.float32), factor.kind)


def lane_sum(pack: Pack) -> Any:
    return pack.lanes.sum()


def uniforms(like: Pack, key: Any, index: Any) -> Pack:
    """The pack with this number in a stream of random numbers."""
    return Pack(uniform(key, int(index) * N_LANES + np.arange(N_LANES)), like.kind)  # type: ignore[arg-type]


def add_to_exponent(pack: Pack, rounded: Pack) -> Pack:
    """pack · 2^n, where `rounded` is n + _ROUNDER, and so has n in its low bits."""
    return Pack(np.ldexp(pack.lanes, (rounded.lanes - _ROUNDER).astype(int)), pack.kind)


def split_exponent(pack: Pack) -> tuple[Pack, Pack]:
    """The m between √½ and √2, and the whole n, for which a positive pack is m · 2^n."""
    exponent = (pack.lanes.view(np.int32) - ROOT_HALF_BITS) >> MANTISSA_BITS
    return Pack(np.ldexp(pack.lanes, -exponent), pack.kind), Pack(exponent.astype(np.float32), pack.kind)


@helper
def rows_as_packs(floats: Array, like: Pack) -> Array:
    """View (row, lane) floats as one pack per row."""
    return as_packs(floats.reshape(-1), like)


def lane_zeros(n_rows: int) -> Array:
    """(row, lane) zeros, aligned so that no pack straddles two cache lines."""
    floats = np.zeros((n_rows + 1) * N_LANES, np.float32)
    start = -floats.ctypes.data // floats.itemsize % N_LANES
    return floats[start : start + n_rows * N_LANES].reshape(n_rows, N_LANES)


def as_lanes(rows: Array) -> Array:
    """An aligned copy of (row, lane) numbers."""
    copy = lane_zeros(len(rows))
    copy[:] = rows
    return copy


@leaf
def exp(pack: Pack) -> Pack:
    """e^x = 2^n · 2^f, with n whole and |f| ≤ ½."""
    power = pack * splat(pack, _LOG2_E)
    power = minimum(maximum(power, splat(pack, -_LARGEST_POWER)), splat(pack, _LARGEST_POWER))
    rounded = power + splat(pack, _ROUNDER)
    fraction = power - (rounded - splat(pack, _ROUNDER))
    series = splat(pack, _POWER_SERIES[0])
    for coefficient in _POWER_SERIES[1:]:
        series = multiply_add(series, fraction, splat(pack, coefficient))
    return add_to_exponent(series, rounded)


@leaf
def log(pack: Pack) -> Pack:
    mantissa, exponent = split_exponent(pack)
    excess = mantissa - splat(pack, 1.0)
    series = splat(pack, _LOG_SERIES[0])
    for coefficient in _LOG_SERIES[1:]:
        series = multiply_add(series, excess, splat(pack, coefficient))
    return multiply_add(series, excess, exponent * splat(pack, _LN_2))


@leaf
def tanh(pack: Pack) -> Pack:
    one, odds_against = splat(pack, 1.0), exp(pack * splat(pack, -2.0))
    return (one - odds_against) / (one + odds_against)


@leaf
def magnitude(pack: Pack) -> Pack:
    return maximum(pack, splat(pack, 0.0) - pack)
