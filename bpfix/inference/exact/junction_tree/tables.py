"""The operations on a junction tree's tables. All the tricks of its speed are here.

A table over a node and n other spins is two halves of 2^n entries, one for each spin of the node. The other
spins are the bits of an entry's index. Large tables are worked on in slices that fit the processor's cache.
"""

from typing import NamedTuple

from bpfix.arrays import Array
from bpfix.compiled.jit import leaf
from bpfix.compiled.lanes import constant
from bpfix.compiled.packs import Pack

SLICE_BITS = 12
SLICE_SIZE = 1 << SLICE_BITS


class Table(NamedTuple):
    """A table, or a slice of one."""

    minus: Array
    plus: Array
    n_bits: int  # each half has 2^n_bits entries


@leaf
def table_at(memory: Array, start: int, n_spins: int) -> Table:
    """The table whose halves follow each other from `start` on."""
    return Table(memory[start:], memory[start + (1 << (n_spins - 1)) :], n_spins - 1)


@leaf
def slice_of(table: Table, first: int) -> Table:
    """`first` is a multiple of SLICE_SIZE, and so fixes the spins of the high bits."""
    return Table(table.minus[first:], table.plus[first:], min(table.n_bits, SLICE_BITS))


@leaf
def multiply_by_edge(part: Table, first: int, bit: int, aligned: Pack, opposed: Pack) -> None:
    """Extend a slice by the spin of one `bit`, with the weights of its edge to the node.

    A slice is built up from its first entry: the high bits come first, and then each low one doubles it.
    """
    minus, plus = part.minus, part.plus
    if bit >= SLICE_BITS:
        is_up = first >> bit & 1
        minus[0] *= opposed if is_up else aligned
        plus[0] *= aligned if is_up else opposed
        return
    upper_minus, upper_plus = minus[1 << bit :], plus[1 << bit :]
    for entry in range(1 << bit):
        upper_minus[entry], minus[entry] = minus[entry] * opposed, minus[entry] * aligned
        upper_plus[entry], plus[entry] = plus[entry] * aligned, plus[entry] * opposed


@leaf
def bit_in_turn(table: Table, step: int) -> int:
    """The order in which `multiply_by_edge` needs the bits."""
    n_high = max(table.n_bits - SLICE_BITS, 0)
    return table.n_bits - 1 - step if step < n_high else step - n_high


@leaf
def _selected_bits(mask: int, entry: int) -> int:
    """The bits of an entry that the mask selects, side by side: its index in a table over fewer spins."""
    place = n_taken = 0
    while entry:
        place |= (entry & mask & 1) << n_taken
        n_taken += mask & 1
        entry >>= 1
        mask >>= 1
    return place


@leaf
def _fill_lookup(lookup: Array, mask: int, n_bits: int) -> int:
    """`_selected_bits` for all entries of a slice. Returns how many values they take."""
    lookup[0] = 0
    n_places = 1
    for bit in range(n_bits):
        offset = n_places * (mask >> bit & 1)
        upper = lookup[1 << bit :]
        for entry in range(1 << bit):
            upper[entry] = lookup[entry] + offset
        n_places += offset
    return n_places


@leaf
def multiply_by_table(part: Table, first: int, factor: Table, mask: int, lookup: Array) -> None:
    """Multiply a slice by a table over the node and the spins in `mask`. `lookup` is room for a slice."""
    _fill_lookup(lookup, mask, part.n_bits)
    minus, plus, _ = slice_of(factor, _selected_bits(mask, first))
    for entry in range(1 << part.n_bits):
        part.minus[entry] *= minus[lookup[entry]]
        part.plus[entry] *= plus[lookup[entry]]


@leaf
def marginalise(one: Pack, table: Table, result: Table, mask: int, lookup: Array) -> None:
    """Sum out the spins that are not in `mask`."""
    n_places = _fill_lookup(lookup, mask, min(table.n_bits, SLICE_BITS))
    for first in range(0, 1 << table.n_bits, SLICE_SIZE):
        part = slice_of(table, first)
        minus, plus, _ = slice_of(result, _selected_bits(mask, first))
        is_first_there = first & ~mask == 0
        for entry in range(n_places if is_first_there else 0):
            minus[entry] = plus[entry] = constant(one, 0.0)
        for entry in range(1 << part.n_bits):
            minus[lookup[entry]] += part.minus[entry]
            plus[lookup[entry]] += part.plus[entry]


@leaf
def totals_by_spin(one: Pack, half: Array, bit: int) -> tuple[Pack, Pack]:
    """The sums of a half's entries with the spin -1 and with +1 in its highest `bit`."""
    upper = half[1 << bit :]
    with_minus = with_plus = constant(one, 0.0)
    for entry in range(1 << bit):
        with_minus += half[entry]
        with_plus += upper[entry]
    return with_minus, with_plus


@leaf
def sum_out(half: Array, bit: int) -> None:
    """Sum out the spin of a half's highest `bit`, in place."""
    upper = half[1 << bit :]
    for entry in range(1 << bit):
        half[entry] += upper[entry]
