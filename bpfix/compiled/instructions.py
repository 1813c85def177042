"""The operations of `packs.py` and `signed.py` as vector instructions. No reader of a kernel needs this file.

Each function here gets the types of its arguments. It returns the type of its result, and a function that
emits LLVM's instructions for it, from a context, a builder and the arguments' values.
"""

import inspect
import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, overload, register_model, type_callable

from bpfix.compiled import packs, signed
from bpfix.compiled.random import MIXER, STRIDE, UNIFORM_BITS

Typed = tuple[Any, Callable[..., Any]]

_NEGLIGIBLE_GAP = 40  # a term that is exp(40) times smaller than another changes no digit of their sum
_WORD = ir.IntType(32)


class PackType(types.Type):
    def __init__(self, scalar: Any, width: int, kind: str) -> None:
        self.scalar, self.width, self.kind = scalar, width, kind
        self.logarithmic = kind in ("log", "max")
        super().__init__(f"{kind}_{scalar}x{width}")


@register_model(PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: PackType) -> None:
        scalar = manager.lookup(pack.scalar).get_value_type()
        super().__init__(manager, pack, ir.VectorType(scalar, pack.width) if pack.width > 1 else scalar)


def _compiles(function: Callable[..., Any], only_for: Any = types.Any) -> Callable[[Any], None]:
    """Make the decorated definition the compiled form of `function`, for arguments of one type or of any."""

    def register(definition: Callable[..., Typed | None]) -> None:
        @wraps(definition)  # Numba reads its parameters
        def result_type(*given: Any) -> Any:
            applies = only_for is types.Any or all(isinstance(one, only_for) for one in given)
            typed = definition(*given) if applies else None
            return typed[0] if typed else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            _, emit = definition(*signature.args)  # type: ignore[misc]
            return emit(context, builder, *values)

        type_callable(function)(lambda _: result_type)
        lower_builtin(function, *[only_for] * len(inspect.signature(definition).parameters))(lower)

    return register


def _call(builder: Any, name: str, result: Any, values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def _suffix(pack: PackType) -> str:
    """How LLVM names a type in the name of a function."""
    return f"v{pack.width}" * (pack.width > 1) + f"f{pack.scalar.bitwidth}"


def _spread(builder: Any, value: Any, width: int) -> Any:
    """One value in every lane."""
    if width == 1:
        return value
    blank = ir.VectorType(value.type, width)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, value, _WORD(0)), blank, _words(width, 0))


def _words(width: int, *values: int) -> Any:
    """A constant of 32-bit integers, with one value for all lanes or one for each."""
    return ir.VectorType(_WORD, width)([_WORD(value) for value in values] * (width // len(values)))


def _constant(kind: Any, value: Any) -> Typed:
    return kind, lambda context, *_: context.get_constant(kind, value)


@_compiles(packs.one_of)
def _one_of(arithmetic: Any) -> Typed:
    ((kind, field),) = arithmetic.dtype.members
    pack = PackType(field.dtype, field.shape[0], kind)
    one = 0.0 if pack.logarithmic else 1.0
    return pack, lambda context, builder, _: _spread(
        builder, context.get_constant(pack.scalar, one), pack.width
    )


@_compiles(packs.as_packs)
def _as_packs(floats: Any, like: PackType) -> Typed:
    packed = types.Array(like, floats.ndim, "C", aligned=False)

    def emit(context: Any, builder: Any, array: Any, _: Any) -> Any:
        source = cgutils.create_struct_proxy(floats)(context, builder, value=array)
        *shape, length = cgutils.unpack_tuple(builder, source.shape)
        *strides, step = cgutils.unpack_tuple(builder, source.strides)
        width = length.type(like.width)
        itemsize = builder.mul(step, width)
        members = [
            source.meminfo,
            source.parent,
            builder.udiv(source.nitems, width),
            itemsize,
            builder.bitcast(source.data, context.get_data_type(like).as_pointer()),
            cgutils.pack_array(builder, [*shape, builder.udiv(length, width)]),
            cgutils.pack_array(builder, [*strides, itemsize]),
        ]
        if context.enable_nrt:
            context.nrt.incref(builder, floats, array)
        return cgutils.make_anonymous_struct(builder, members)

    return packed, emit


@_compiles(packs.splat)
def _splat(like: PackType, stored: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, value: Any) -> Any:
        return _spread(builder, context.cast(builder, value, stored, like.scalar), like.width)

    return like, emit


@_compiles(packs.stored_in)
def _stored_in(pack: PackType, _: Any) -> Typed:
    return (
        pack.scalar,
        lambda _, builder, *values: builder.extract_element(*values) if pack.width > 1 else values[0],
    )


@_compiles(packs.widen)
def _widen(pack: PackType) -> Typed:
    wide = PackType(types.float64, pack.width, pack.kind)
    return wide, lambda context, builder, value: builder.fpext(value, context.get_value_type(wide))


@_compiles(packs.any_below)
def _any_below(left: PackType, _: PackType) -> Typed:
    def emit(_: Any, builder: Any, *values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean, emit


_compiles(packs.width_of)(lambda like: _constant(types.intp, like.width))
_compiles(packs.is_logarithmic)(lambda like: _constant(types.boolean, like.logarithmic))
_compiles(packs.is_maximising)(lambda like: _constant(types.boolean, like.kind == "max"))


def _binary(functions: list[Any], on_numbers: str, **on_logarithms: str | None) -> None:
    """An operation on two packs of one type, by the name of its instruction in each kind of arithmetic."""

    def definition(left: PackType, right: PackType) -> Typed | None:
        name = on_logarithms.get(left.kind, on_numbers)
        if name is None or left != right:
            return None

        def emit(_: Any, builder: Any, *values: Any) -> Any:
            if name.startswith("llvm."):  # with these flags, it is one instruction
                return _call(
                    builder, f"{name}.{_suffix(left)}", values[0].type, values, fastmath=("nnan", "nsz")
                )
            # Fused multiply-adds, and no other liberty: NaN and infinity have to stay visible.
            return getattr(builder, name)(*values, flags=() if left.kind == "unfused" else ("contract",))

        return left, emit

    for function in functions:
        _compiles(function, only_for=PackType)(definition)


_binary([operator.add, operator.iadd], "fadd", log=None, max="llvm.maxnum")
_binary([operator.sub, operator.isub], "fsub")
_binary([operator.mul, operator.imul], "fmul", log="fadd", max="fadd")
_binary([operator.truediv, operator.itruediv], "fdiv", log="fsub", max="fsub")
_binary([packs.maximum], "llvm.maxnum")
_binary([packs.minimum], "llvm.minnum")


@overload(operator.add, strict=False)
@overload(operator.iadd, strict=False)
def _add_logarithms(left: Any, right: Any) -> Any:
    def add(left: Any, right: Any) -> Any:
        first, second = packs.stored_in(left, 0), packs.stored_in(right, 0)
        gap = abs(first - second)
        return packs.splat(
            left, max(first, second) + (math.log1p(math.exp(-gap)) if gap < _NEGLIGIBLE_GAP else 0)
        )

    return add if isinstance(left, PackType) and left.kind == "log" and left == right else None


@_compiles(signed.choose)
def _choose(left: PackType, right: PackType, if_below: PackType, otherwise: PackType) -> Typed:
    return left, lambda _, builder, *values: builder.select(
        builder.fcmp_ordered("<", *values[:2]), *values[2:]
    )


@_compiles(signed.multiply_add)
def _multiply_add(factor: PackType, other: PackType, term: PackType) -> Typed:
    return factor, lambda _, builder, *values: _call(
        builder, f"llvm.fma.{_suffix(factor)}", values[0].type, values
    )


@_compiles(signed.lane_sum)
def _lane_sum(pack: PackType) -> Typed:
    name, zero = f"llvm.vector.reduce.fadd.{_suffix(pack)}", ir.FloatType()(-0.0)
    return types.float32, lambda _, builder, value: _call(
        builder, name, zero.type, [zero, value], fastmath=("reassoc",)
    )


@_compiles(signed.uniforms)
def _uniforms(like: PackType, key_type: Any, index_type: Any) -> Typed:
    width = like.width

    def emit(context: Any, builder: Any, _: Any, key: Any, index: Any) -> Any:
        position = builder.mul(
            context.cast(builder, index, index_type, types.uint32), _WORD(STRIDE * width % 2**32)
        )
        bits = _spread(
            builder, builder.add(context.cast(builder, key, key_type, types.uint32), position), width
        )
        bits = builder.add(bits, _words(width, *(lane * STRIDE % 2**32 for lane in range(width))))
        for shift, factor in MIXER:
            bits = builder.xor(bits, builder.lshr(bits, _words(width, shift)))
            bits = builder.mul(bits, _words(width, factor))
        floats = context.get_value_type(like)
        whole = builder.sitofp(builder.lshr(bits, _words(width, 32 - UNIFORM_BITS)), floats)
        scaled = builder.fmul(whole, floats([2.0**-UNIFORM_BITS] * width), flags=("contract",))
        return builder.fadd(scaled, floats([2.0 ** -(UNIFORM_BITS + 1)] * width), flags=("contract",))

    return like, emit


@_compiles(signed.add_to_exponent)
def _add_to_exponent(pack: PackType, _: PackType) -> Typed:
    def emit(_: Any, builder: Any, value: Any, rounded: Any) -> Any:
        shift = _words(pack.width, signed.MANTISSA_BITS)
        exponent = builder.shl(builder.bitcast(rounded, shift.type), shift)
        return builder.bitcast(builder.add(builder.bitcast(value, shift.type), exponent), value.type)

    return pack, emit


@_compiles(signed.split_exponent)
def _split_exponent(pack: PackType) -> Typed:
    def emit(_: Any, builder: Any, value: Any) -> Any:
        shift = _words(pack.width, signed.MANTISSA_BITS)
        bits = builder.bitcast(value, shift.type)
        exponent = builder.ashr(builder.sub(bits, _words(pack.width, signed.ROOT_HALF_BITS)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), value.type)
        return cgutils.pack_array(builder, [mantissa, builder.sitofp(exponent, value.type)])

    return types.UniTuple(pack, 2), emit
