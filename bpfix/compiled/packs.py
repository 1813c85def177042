"""Packs: the number type that lets one kernel serve every arithmetic.

A pack holds a number in each vector lane. Where the lanes hold logarithms, * is an addition, and + may be a
maximum. So kernels are written once, in plain ratios, and compiled for each arithmetic.

This is what packs do, in plain Python, and what runs with the compiler off. `instructions.py` has the same
operations as machine instructions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bpfix.arrays import Array


@dataclass(frozen=True)
class Pack:
    lanes: Array  # the stored floats
    kind: str  # of its arithmetic

    def __add__(self, other: "Pack") -> "Pack":
        add = {"log": np.logaddexp, "max": np.maximum}.get(self.kind, np.add)
        return Pack(add(self.lanes, other.lanes), self.kind)

    def __sub__(self, other: "Pack") -> "Pack":
        """The difference of two packs of plain numbers."""
        return Pack(self.lanes - other.lanes, self.kind)

    def __mul__(self, other: "Pack") -> "Pack":
        return Pack(self.lanes + other.lanes if is_logarithmic(self) else self.lanes * other.lanes, self.kind)

    def __truediv__(self, other: "Pack") -> "Pack":
        return Pack(self.lanes - other.lanes if is_logarithmic(self) else self.lanes / other.lanes, self.kind)


@dataclass(frozen=True)
class _PackArray:
    floats: Array  # with a last axis of lanes
    kind: str

    def __len__(self) -> int:
        return len(self.floats)

    def __getitem__(self, index: Any) -> "Pack | _PackArray":
        part = self.floats[index]
        return Pack(part.copy(), self.kind) if part.ndim == 1 else _PackArray(part, self.kind)

    def __setitem__(self, index: Any, pack: Pack) -> None:
        self.floats[index] = pack.lanes

    def reshape(self, *shape: int) -> "_PackArray":
        return _PackArray(self.floats.reshape(*shape, self.floats.shape[-1]), self.kind)


def one_of(arithmetic: Array) -> Pack:
    """The pack of ones in an arithmetic. Other functions take it as `like`, for its type alone."""
    ((kind, dtype, (width,)),) = arithmetic.dtype.descr  # type: ignore[misc]
    return Pack(np.full(width, kind not in ("log", "max"), dtype), kind)


def as_packs(floats: Array, like: Pack) -> Any:
    """View contiguous stored floats as an array of packs, along the last axis."""
    *shape, length = floats.shape
    return _PackArray(floats.reshape(*shape, length // width_of(like), width_of(like)), like.kind)


def splat(like: Pack, stored: Any) -> Pack:
    """The pack with this stored float in every lane."""
    return Pack(np.full_like(like.lanes, stored), like.kind)


def stored_in(pack: Pack, lane: int) -> Any:
    """The float that one lane stores."""
    return pack.lanes[lane]


def widen(pack: Pack) -> Pack:
    """The same lanes in double precision."""
    return Pack(pack.lanes.astype(float), pack.kind)


def width_of(like: Pack) -> int:
    """The number of lanes."""
    return len(like.lanes)


def is_logarithmic(like: Pack) -> bool:
    return like.kind in ("log", "max")


def is_maximising(like: Pack) -> bool:
    return like.kind == "max"


def maximum(left: Pack, right: Pack) -> Pack:
    return Pack(np.fmax(left.lanes, right.lanes), left.kind)


def minimum(left: Pack, right: Pack) -> Pack:
    return Pack(np.fmin(left.lanes, right.lanes), left.kind)


def any_below(left: Pack, right: Pack) -> bool:
    """Whether left < right in some lane."""
    return bool((left.lanes < right.lanes).any())
