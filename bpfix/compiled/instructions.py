"""The operations of `packs.py` and `signed.py` as LLVM's instructions. No reader of a kernel needs them."""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, overload, register_model, type_callable

from bpfix.compiled import packs, signed
from bpfix.compiled.random import MIXER, STRIDE, UNIFORM_BITS

_NEGLIGIBLE_GAP = 40  # a term that is exp(40) times smaller than another changes no digit of their sum
_WORD = ir.IntType(32)


class PackType(types.Type):
    def __init__(self, scalar: Any, width: int, kind: str) -> None:
        self.scalar, self.width, self.kind = scalar, width, kind
        self.logarithmic = kind in ("log", "max")
        self.suffix = f"v{width}" * (width > 1) + f"f{scalar.bitwidth}"  # in the names of LLVM's functions
        super().__init__(f"{kind}_{scalar}x{width}")


@register_model(PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: PackType) -> None:
        scalar = manager.lookup(pack.scalar).get_value_type()
        super().__init__(manager, pack, ir.VectorType(scalar, pack.width) if pack.width > 1 else scalar)


class _Site(NamedTuple):
    """The place where one call is being compiled."""

    context: Any
    build: Any  # adds instructions there
    given: Any  # the types of the arguments
    result: Any  # and of the result

    def call(self, name: str, *values: Any, **options: Any) -> Any:
        """One of LLVM's own functions."""
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(
            self.build.module, signature, f"llvm.{name}.{self.given[0].suffix}"
        )
        return self.build.call(function, values, **options)

    def spread(self, value: Any) -> Any:
        """One value in every lane of the result."""
        if self.result.width == 1:
            return value
        blank = ir.VectorType(value.type, self.result.width)(ir.Undefined)
        return self.build.shuffle_vector(
            self.build.insert_element(blank, value, _WORD(0)), blank, self.words(0)
        )

    def words(self, *values: int) -> Any:
        """A constant of 32-bit integers, with one value for all lanes or one for each."""
        width = self.given[0].width if isinstance(self.given[0], PackType) else self.result.width
        return ir.VectorType(_WORD, width)([_WORD(value) for value in values] * (width // len(values)))


def _compiles(
    function: Any, result: Any = lambda first, *_: first, only_for: Any = types.Any
) -> Callable[..., None]:
    """The decorated function emits the instructions for `function`. `result` gives its type."""

    def register(emit: Callable[..., Any]) -> None:
        def typer(*given: Any) -> Any:
            return result(*given)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Site(context, builder, signature.args, signature.return_type), *values)

        vars(typer)["__signature__"] = signature = inspect.signature(function)
        type_callable(function)(lambda _: typer)
        lower_builtin(function, *[only_for] * len(signature.parameters))(lower)

    return register


def _pack_of(arithmetic: Any) -> PackType:
    ((kind, field),) = arithmetic.dtype.members
    return PackType(field.dtype, field.shape[0], kind)


@_compiles(packs.one_of, _pack_of)
def _one_of(at: _Site, _: Any) -> Any:
    return at.spread(at.context.get_constant(at.result.scalar, 0.0 if at.result.logarithmic else 1.0))


@_compiles(packs.as_packs, lambda floats, like: types.Array(like, floats.ndim, "C", aligned=False))
def _as_packs(at: _Site, array: Any, _: Any) -> Any:
    build, floats = at.build, at.given[0]
    source = cgutils.create_struct_proxy(floats)(at.context, build, value=array)
    *shape, length = cgutils.unpack_tuple(build, source.shape)
    *strides, step = cgutils.unpack_tuple(build, source.strides)
    width = length.type(at.given[1].width)

    memory = cgutils.alloca_once(build, at.context.get_value_type(at.result))
    view = cgutils.create_struct_proxy(at.result)(at.context, build, ref=memory)
    view.meminfo, view.parent, view.data = (
        source.meminfo,
        source.parent,
        build.bitcast(source.data, view.data.type),
    )
    view.nitems, view.itemsize = build.udiv(source.nitems, width), build.mul(step, width)
    view.shape = cgutils.pack_array(build, [*shape, build.udiv(length, width)])
    view.strides = cgutils.pack_array(build, [*strides, view.itemsize])
    if at.context.enable_nrt:
        at.context.nrt.incref(build, floats, array)
    return build.load(memory)


@_compiles(packs.splat)
def _splat(at: _Site, _: Any, value: Any) -> Any:
    return at.spread(at.context.cast(at.build, value, at.given[1], at.result.scalar))


@_compiles(packs.stored_in, lambda pack, _: pack.scalar)
def _stored_in(at: _Site, pack: Any, lane: Any) -> Any:
    return at.build.extract_element(pack, lane) if at.given[0].width > 1 else pack


@_compiles(packs.widen, lambda pack: PackType(types.float64, pack.width, pack.kind))
def _widen(at: _Site, pack: Any) -> Any:
    return at.build.fpext(pack, at.context.get_value_type(at.result))


@_compiles(packs.any_below, lambda *_: types.boolean)
def _any_below(at: _Site, left: Any, right: Any) -> Any:
    bits = at.build.bitcast(at.build.fcmp_ordered("<", left, right), ir.IntType(at.given[0].width))
    return at.build.icmp_unsigned("!=", bits, bits.type(0))


def _constant(function: Any, result: Any, value_for: Callable[[PackType], Any]) -> None:
    _compiles(function, lambda _: result)(
        lambda at, _: at.context.get_constant(result, value_for(at.given[0]))
    )


_constant(packs.width_of, types.intp, lambda pack: pack.width)
_constant(packs.is_logarithmic, types.boolean, lambda pack: pack.logarithmic)
_constant(packs.is_maximising, types.boolean, lambda pack: pack.kind == "max")


def _binary(functions: list[Any], on_numbers: str, **on_logarithms: str | None) -> None:
    """An operation on two packs of one type, by the name of its instruction in each kind of arithmetic."""

    def result(left: Any, right: Any) -> PackType | None:
        applies = isinstance(left, PackType) and left == right and on_logarithms.get(left.kind, on_numbers)
        return left if applies else None

    def emit(at: _Site, left: Any, right: Any) -> Any:
        name = str(on_logarithms.get(at.result.kind, on_numbers))
        if name in ("maxnum", "minnum"):
            return at.call(name, left, right, fastmath=("nnan", "nsz"))  # with these, it is one instruction
        # Fused multiply-adds, and no other liberty: NaN and infinity have to stay visible.
        return getattr(at.build, name)(
            left, right, flags=() if at.result.kind == "unfused" else ("contract",)
        )

    for function in functions:
        _compiles(function, result, only_for=PackType)(emit)


_binary([operator.add, operator.iadd], "fadd", log=None, max="maxnum")
_binary([operator.sub, operator.isub], "fsub")
_binary([operator.mul, operator.imul], "fmul", log="fadd", max="fadd")
_binary([operator.truediv, operator.itruediv], "fdiv", log="fsub", max="fsub")
_binary([packs.maximum], "maxnum")
_binary([packs.minimum], "minnum")


@overload(operator.add, strict=False)
@overload(operator.iadd, strict=False)
def _add_logarithms(left: Any, right: Any) -> Any:
    def add(left: Any, right: Any) -> Any:
        first, second = packs.stored_in(left, 0), packs.stored_in(right, 0)
        gap = abs(first - second)
        excess = math.log1p(math.exp(-gap)) if gap < _NEGLIGIBLE_GAP else 0.0
        return packs.splat(left, max(first, second) + excess)

    return add if isinstance(left, PackType) and left.kind == "log" and left == right else None


@_compiles(signed.choose)
def _choose(at: _Site, left: Any, right: Any, if_below: Any, otherwise: Any) -> Any:
    return at.build.select(at.build.fcmp_ordered("<", left, right), if_below, otherwise)


@_compiles(signed.multiply_add)
def _multiply_add(at: _Site, factor: Any, other: Any, term: Any) -> Any:
    return at.call("fma", factor, other, term)


@_compiles(signed.lane_sum, lambda pack: pack.scalar)
def _lane_sum(at: _Site, pack: Any) -> Any:
    return at.call("vector.reduce.fadd", ir.FloatType()(-0.0), pack, fastmath=("reassoc",))


@_compiles(signed.uniforms)
def _uniforms(at: _Site, like: Any, key: Any, index: Any) -> Any:
    build, width = at.build, at.result.width
    key = at.context.cast(build, key, at.given[1], types.uint32)
    index = at.context.cast(build, index, at.given[2], types.uint32)
    bits = at.spread(build.add(key, build.mul(index, _WORD(STRIDE * width % 2**32))))
    bits = build.add(bits, at.words(*(lane * STRIDE % 2**32 for lane in range(width))))
    for shift, factor in MIXER:
        bits = build.mul(build.xor(bits, build.lshr(bits, at.words(shift))), at.words(factor))
    whole = build.sitofp(build.lshr(bits, at.words(32 - UNIFORM_BITS)), like.type)
    scaled = build.fmul(whole, like.type([2.0**-UNIFORM_BITS] * width), flags=("contract",))
    return build.fadd(scaled, like.type([2.0 ** -(UNIFORM_BITS + 1)] * width), flags=("contract",))


@_compiles(signed.add_to_exponent)
def _add_to_exponent(at: _Site, pack: Any, rounded: Any) -> Any:
    build, shift = at.build, at.words(signed.MANTISSA_BITS)
    exponent = build.shl(build.bitcast(rounded, shift.type), shift)
    return build.bitcast(build.add(build.bitcast(pack, shift.type), exponent), pack.type)


@_compiles(signed.split_exponent, lambda pack: types.UniTuple(pack, 2))
def _split_exponent(at: _Site, pack: Any) -> Any:
    build, shift = at.build, at.words(signed.MANTISSA_BITS)
    bits = build.bitcast(pack, shift.type)
    exponent = build.ashr(build.sub(bits, at.words(signed.ROOT_HALF_BITS)), shift)
    mantissa = build.bitcast(build.sub(bits, build.shl(exponent, shift)), pack.type)
    return cgutils.pack_array(build, [mantissa, build.sitofp(exponent, pack.type)])
