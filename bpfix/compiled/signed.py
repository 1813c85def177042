"""What a sampler needs of packs beyond + - * /. These are for lanes of float32 numbers, of either sign."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bpfix.arrays import Array
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES
from bpfix.compiled.jit import helper, intrinsic, leaf
from bpfix.compiled.packs import Pack, as_packs, splat
from bpfix.compiled.random import MIXER, STRIDE, UNIFORM_BITS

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
_MANTISSA_BITS = np.finfo(np.float32).nmant
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


def _integers(like: Any, *values: int) -> Any:
    """A constant of 32-bit integers, with one value for all lanes or one for each."""
    kind = ir.VectorType(ir.IntType(32), like.width)
    return kind([kind.element(value) for value in values] * (like.width // len(values)))


@intrinsic
def choose(_: Any, left: Any, right: Any, if_below: Any, otherwise: Any) -> Any:
    """In each lane, `if_below` where left < right, and `otherwise` elsewhere."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return left(left, right, if_below, otherwise), generate


@intrinsic
def multiply_add(_: Any, factor: Any, other: Any, term: Any) -> Any:
    """factor · other + term in one step, and with one rounding on any processor."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        signature = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fma.v{factor.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)

    return factor(factor, other, term), generate


@intrinsic
def lane_sum(_: Any, pack: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        single = ir.FloatType()
        signature = ir.FunctionType(single, [single, args[0].type])
        name = f"llvm.vector.reduce.fadd.v{pack.width}f32"
        reduce = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(reduce, [single(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(pack), generate


@intrinsic
def uniforms(_: Any, like: Any, key: Any, index: Any) -> Any:
    """The pack of `random.uniform(key, index * width + lane)`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        word = ir.IntType(32)
        position = builder.mul(
            context.cast(builder, args[2], index, types.uint32), word(STRIDE * like.width % 2**32)
        )
        first = builder.add(context.cast(builder, args[1], key, types.uint32), position)
        zeros = _integers(like, 0)
        bits = builder.shuffle_vector(builder.insert_element(zeros, first, word(0)), zeros, zeros)
        bits = builder.add(bits, _integers(like, *(lane * STRIDE % 2**32 for lane in range(like.width))))
        for shift, factor in MIXER:
            bits = builder.xor(bits, builder.lshr(bits, _integers(like, shift)))
            bits = builder.mul(bits, _integers(like, factor))
        floats = context.get_value_type(like)
        whole = builder.sitofp(builder.lshr(bits, _integers(like, 32 - UNIFORM_BITS)), floats)
        scaled = builder.fmul(whole, floats([2.0**-UNIFORM_BITS] * like.width), flags=("contract",))
        return builder.fadd(scaled, floats([2.0 ** -(UNIFORM_BITS + 1)] * like.width), flags=("contract",))

    return like(like, key, index), generate


@intrinsic
def _add_to_exponent(_: Any, pack: Any, rounded: Any) -> Any:
    """pack · 2^n, where n is in the low bits of `rounded`."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        shift = _integers(pack, _MANTISSA_BITS)
        exponent = builder.shl(builder.bitcast(args[1], shift.type), shift)
        return builder.bitcast(builder.add(builder.bitcast(args[0], shift.type), exponent), args[0].type)

    return pack(pack, rounded), generate


@intrinsic
def _split_exponent(_: Any, pack: Any) -> Any:
    """The m between √½ and √2, and the whole n, for which a positive pack is m · 2^n."""
    both = types.UniTuple(pack, 2)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        shift, floats = _integers(pack, _MANTISSA_BITS), args[0].type
        bits = builder.bitcast(args[0], shift.type)
        exponent = builder.ashr(builder.sub(bits, _integers(pack, _ROOT_HALF_BITS)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        return context.make_tuple(builder, both, [mantissa, builder.sitofp(exponent, floats)])

    return both(pack), generate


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
    power = min(max(power, splat(pack, -_LARGEST_POWER)), splat(pack, _LARGEST_POWER))
    rounded = power + splat(pack, _ROUNDER)
    fraction = power - (rounded - splat(pack, _ROUNDER))
    series = splat(pack, _POWER_SERIES[0])
    for coefficient in _POWER_SERIES[1:]:
        series = multiply_add(series, fraction, splat(pack, coefficient))
    return _add_to_exponent(series, rounded)


@leaf
def log(pack: Pack) -> Pack:
    mantissa, exponent = _split_exponent(pack)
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
    return max(pack, splat(pack, 0.0) - pack)
