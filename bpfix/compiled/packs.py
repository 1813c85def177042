"""A Numba number type that lets one kernel serve every arithmetic.

A pack holds non-negative numbers, one per vector lane, and supports + * / max min. Where the lanes hold
logarithms, * is an addition, and + may be a maximum. So kernels are written once, in plain ratios, and
compiled per arithmetic.

This file tells the compiler how; nothing in it is needed to read a kernel. Each `intrinsic` gets the types of
its arguments, and returns its signature and a function that generates its machine instructions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from bpfix.compiled.jit import intrinsic

Pack: TypeAlias = Any  # exists only inside compiled code

_NEGLIGIBLE_GAP = 40  # a term that is exp(40) times smaller than another changes no digit of their sum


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


def spread(context: Any, builder: Any, pack: PackType, value: Any, value_type: Any) -> Any:
    """The instructions that put one value into every lane."""
    value = context.cast(builder, value, value_type, pack.scalar)
    if pack.width == 1:
        return value
    blank = context.get_value_type(pack)(ir.Undefined)
    zeros = ir.VectorType(ir.IntType(32), pack.width)(None)
    return builder.shuffle_vector(builder.insert_element(blank, value, ir.IntType(32)(0)), blank, zeros)


@intrinsic
def one_of(_: Any, marker: Any) -> Any:
    """The pack of ones in an arithmetic. Other functions take it as `like`, for its type alone."""
    ((name, field),) = marker.dtype.members
    pack = PackType(field.dtype, field.shape[0], name)
    one = ir.DoubleType()(0.0 if pack.logarithmic else 1.0)
    return pack(marker), lambda context, builder, *_: spread(context, builder, pack, one, types.float64)


@intrinsic
def splat(_: Any, like: Any, stored: Any) -> Any:
    """The pack with this stored float in every lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return spread(context, builder, like, args[1], stored)

    return like(like, stored), generate


@intrinsic
def stored_in(_: Any, pack: Any, lane: Any) -> Any:
    """The float that one lane stores."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.extract_element(*args) if pack.width > 1 else args[0]

    return pack.scalar(pack, lane), generate


@intrinsic
def widen(_: Any, pack: Any) -> Any:
    """The same lanes in double precision."""
    wide = PackType(types.float64, pack.width, pack.kind)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[0] if wide == pack else builder.fpext(args[0], context.get_value_type(wide))

    return wide(pack), generate


@intrinsic
def width_of(_: Any, like: Any) -> Any:
    """The number of lanes."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, like.width)


@intrinsic
def is_logarithmic(_: Any, like: Any) -> Any:
    return types.boolean(like), lambda context, *_: context.get_constant(types.boolean, like.logarithmic)


@intrinsic
def is_maximising(_: Any, like: Any) -> Any:
    return types.boolean(like), lambda context, *_: context.get_constant(types.boolean, like.kind == "max")


@intrinsic
def any_below(_: Any, left: Any, right: Any) -> Any:
    """Whether left < right in some lane."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), generate


@intrinsic
def as_packs(_: Any, floats: Any, like: Any) -> Any:
    """View contiguous stored floats as packs, along the last axis."""
    packed = types.Array(like, floats.ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile

        source = context.make_array(floats)(context, builder, args[0])
        view = context.make_array(packed)(context, builder)
        *shape, length = cgutils.unpack_tuple(builder, source.shape)
        *strides, step = cgutils.unpack_tuple(builder, source.strides)
        size = builder.mul(step, step.type(like.width))
        shape.append(builder.udiv(length, length.type(like.width)))
        data = builder.bitcast(source.data, view.data.type)
        populate_array(view, data, shape, [*strides, size], size, source.meminfo)
        if context.enable_nrt:
            context.nrt.incref(builder, floats, args[0])
        return view._getvalue()

    return packed(floats, like), generate


def _add_logs(left: float, right: float) -> float:
    gap = abs(left - right)
    return max(left, right) + (math.log1p(math.exp(-gap)) if gap < _NEGLIGIBLE_GAP else 0.0)


def _instruction(name: str) -> Callable[..., Any]:
    def emit(_: Any, builder: Any, args: Any, pack: PackType) -> Any:
        # Fused multiply-adds, and no other liberty: NaN and infinity have to stay visible.
        return getattr(builder, name)(*args, flags=() if pack.kind == "unfused" else ("contract",))

    return emit


def _extremum(name: str) -> Callable[..., Any]:
    def emit(_: Any, builder: Any, args: Any, __: PackType) -> Any:
        kind = args[0].type
        lanes = (
            f"v{kind.count}{kind.element.intrinsic_name}" if hasattr(kind, "count") else kind.intrinsic_name
        )
        signature = ir.FunctionType(kind, [kind, kind])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{lanes}")
        return builder.call(function, args, fastmath=("nnan", "nsz"))  # one instruction

    return emit


def _log_sum(context: Any, builder: Any, args: Any, _: PackType) -> Any:
    return context.compile_internal(builder, _add_logs, types.float64(types.float64, types.float64), args)


def _define(
    functions: list[Any],
    on_numbers: Callable[..., Any],
    on_logs: Callable[..., Any],
    on_maxima: Callable[..., Any] | None = None,
) -> None:
    class OnPacks(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            is_pair_of_packs = len(args) == 2 and isinstance(args[0], PackType) and args[0] == args[1]
            return args[0](*args) if is_pair_of_packs else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pack = signature.return_type
        emit = {"log": on_logs, "max": on_maxima or on_logs}.get(pack.kind, on_numbers)
        return emit(context, builder, args, pack)

    for function in functions:
        infer_global(function)(OnPacks)
        lower_builtin(function, PackType, PackType)(generate)


_define([operator.sub, operator.isub], _instruction("fsub"), _instruction("fsub"))  # for numbers alone
_define([operator.add, operator.iadd], _instruction("fadd"), _log_sum, _extremum("maxnum"))
_define([operator.mul, operator.imul], _instruction("fmul"), _instruction("fadd"))
_define([operator.truediv, operator.itruediv], _instruction("fdiv"), _instruction("fsub"))
_define([max], _extremum("maxnum"), _extremum("maxnum"))
_define([min], _extremum("minnum"), _extremum("minnum"))
