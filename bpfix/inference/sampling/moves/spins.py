"""Flipping one spin at a time. A state's *support* is half the log of its odds against the flip."""

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import leaf
from bpfix.compiled.packs import Pack, maximum, minimum, splat
from bpfix.compiled.signed import choose, exp, log, multiply_add, uniforms
from bpfix.inference.network import pull_on
from bpfix.inference.sampling.moves.path import Path

HEAT_BATH, BOLD = 1.0, 0.1  # values of `flip_rule`; the bolder one lowers the errors by about a fifth
STRETCH = 64  # nodes whose random numbers are drawn at once


@leaf
def flip_at(one: Pack, support: Pack, flip_rule: Pack, chance: Pack) -> Pack:
    """-1 to flip, and otherwise +1.

    With the odds r = exp(2 support), the chance to flip is 1 / (max(1, r) + flip_rule · min(1, r)). A rule
    of 1 is the heat bath, and 0 is Metropolis' rule, which moves fastest but flips a free spin every time.
    """
    odds = exp(support + support)
    return choose(chance * (maximum(one, odds) + flip_rule * minimum(one, odds)), one, splat(one, -1.0), one)


@leaf
def _draw_thresholds(one: Pack, flip_rule: Pack, key: np.uint64, first: np.uint64, thresholds: Array) -> None:
    """Draw, for the nodes from `first` on, the support below which `flip_at` would flip.

    They do not depend on the spins. In short loops of their own, the processor overlaps many of them.
    """
    for index in range(np.uint64(len(thresholds))):
        thresholds[index] = uniforms(one, key, first + index)
    boldness = one / flip_rule
    for index in range(np.uint64(len(thresholds))):
        chance = thresholds[index]
        thresholds[index] = minimum(one - flip_rule * chance, boldness * (one - chance)) / chance
    for index in range(np.uint64(len(thresholds))):
        thresholds[index] = splat(one, 0.5) * log(thresholds[index])


@leaf
def flip_spins(
    one: Pack, path: Path, spins: Array, beta: Pack, flip_rule: Pack, key: np.uint64, scratch: Array
) -> Pack:
    """Try to flip each spin in turn. Returns the change in U."""
    change = splat(one, 0.0)
    for first in range(0, len(spins), STRETCH):
        thresholds = scratch[: min(len(spins) - first, STRETCH)]
        _draw_thresholds(one, flip_rule, key, np.uint64(first), thresholds)
        for index in range(np.uint64(len(thresholds))):
            node = np.uint64(first) + index
            slope = pull_on(one, path.network, spins, node) + splat(one, path.tempered_fields[node])
            old = spins[node]
            support = old * multiply_add(beta, slope, splat(one, path.reference_fields[node]))
            # A choice between -old and old would become a masked store, which AMD's processors are slow at.
            step = old * choose(support, thresholds[index], splat(one, -2.0), splat(one, 0.0))
            spins[node] = old + step
            change = multiply_add(slope, step, change)
    return change
