"""One run of BP on a large graph: node by node through memory, and on all cores.

Blocks of consecutive nodes are coloured so that no edge joins two of one colour. Those can then be updated at
the same time, with the outcome of doing them in turn. Every other sweep goes backwards.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.kernels import kernel
from bpfix.compiled.lanes import allocate
from bpfix.compiled.packs import as_packs, one_of
from bpfix.compiled.threads import available_threads, run_together
from bpfix.inference.bp.convergence import any_is_still, forget_changes, residual_of, tolerance_of
from bpfix.inference.bp.nodes import Slots, find_slots, update_nodes
from bpfix.inference.bp.runs import Runs, Settings, start_messages
from bpfix.inference.bp.updates import Changes, Pass
from bpfix.model.potentials import Potentials
from bpfix.model.topology import greedy_colours

_BLOCK_COUNT_BITS = 8  # there are 128 to 256 blocks,
_MOST_COLOURS = 16  # unless they need more colours than this; then each node is a block
_SHARED_EDGES = 100_000  # per colour, from which threads pay
_JOBS_PER_THREAD = 2  # so that a core which is busy with something else holds up less


class Course(NamedTuple):
    """Block b is the nodes order[blocks[b]:blocks[b + 1]]; colour c, the blocks colours[c]:colours[c + 1]."""

    order: Array
    blocks: Ints
    colours: Ints


def run_in_blocks(
    arithmetic: Arithmetic, model: Potentials, settings: Settings, given: Floats, runs: Runs
) -> None:
    """One run after the other, in an arithmetic of one lane."""
    slots, courses = _slots(arithmetic, model), _courses(model)
    is_shared = len(model.edges) >= _SHARED_EDGES * (len(courses[0].colours) - 1)
    n_jobs = _JOBS_PER_THREAD * available_threads() if is_shared and available_threads() > 1 else 1
    n_messages, is_traced = len(runs.messages), runs.residuals.shape[1] > 0
    messages = np.empty(n_messages + 2)
    for run in range(runs.log_z.shape[1]):
        _start(arithmetic, messages[:n_messages, None], run, settings, given)
        for sweep in range(settings.max_iter):
            needs_residual = is_traced or sweep == settings.max_iter - 1
            update = partial(_update_blocks.briefly, arithmetic, messages, slots, settings, needs_residual)
            residual = _sweep(update, courses[sweep % 2], n_jobs)
            if is_traced:
                runs.residuals[run, sweep] = residual
            if residual < settings.tol:
                break
        runs.iterations[0, run], runs.residual[0, run] = sweep + 1, residual
        runs.messages[:, run] = messages[:n_messages]


def _sweep(update: Callable[[Array, Ints], float], course: Course, n_jobs: int) -> float:
    """One colour after the other, with its blocks shared out among the jobs. Returns the residual."""
    if n_jobs == 1:
        return update(course.order, course.blocks)
    residuals = []
    for first, last in pairwise(course.colours):
        cuts = np.linspace(first, last, n_jobs + 1).astype(int)
        residuals += run_together(
            [partial(update, course.order, course.blocks[a : b + 1]) for a, b in pairwise(cuts)]
        )
    return max(residuals)


def _courses(model: Potentials) -> tuple[Course, Course]:
    """Forwards and backwards."""
    n_nodes = len(model.fields)
    for n_bits in (max(n_nodes.bit_length() - _BLOCK_COUNT_BITS, 0), 0):
        n_blocks = (n_nodes - 1 >> n_bits) + 1
        ends = model.edges >> n_bits
        colour = greedy_colours(ends[ends[:, 0] != ends[:, 1]], np.arange(n_blocks))
        if colour.max() < _MOST_COLOURS:
            break
    firsts = np.argsort(colour, kind="stable") << n_bits
    sizes = np.minimum(n_nodes - firsts, 1 << n_bits)
    blocks = np.append(0, sizes.cumsum())
    order = (np.arange(n_nodes) + (firsts - blocks[:-1]).repeat(sizes)).astype(np.uint32)
    colours = np.append(0, np.bincount(colour).cumsum())
    backwards = Course(order[::-1].copy(), n_nodes - blocks[::-1], n_blocks - colours[::-1])
    return Course(order, blocks, colours), backwards


@kernel
def _slots(arithmetic: Arithmetic, model: Potentials) -> Slots:
    return find_slots(one_of(arithmetic), model, 1)


@kernel
def _start(arithmetic: Arithmetic, messages: Floats, run: int, settings: Settings, given: Floats) -> None:
    start_messages(one_of(arithmetic), messages, run, settings, given)


@kernel
def _update_blocks(
    arithmetic: Arithmetic,
    stored: Floats,
    slots: Slots,
    settings: Settings,
    needs_residual: bool,
    order: Array,
    blocks: Ints,
) -> float:
    """Returns the blocks' residual. Unless that is needed, it is recorded only up to the tolerance."""
    one = one_of(arithmetic)
    inertia, tolerance = settings.damping / (1 - settings.damping), tolerance_of(one, settings.tol)
    changes = Changes(allocate(one, 1), allocate(one, 1))
    messages = as_packs(stored, one)
    packed = Changes(as_packs(changes.rise, one), as_packs(changes.fall, one))
    forget_changes(one, changes)
    for block in range(len(blocks) - 1):
        watch = needs_residual or any_is_still(changes, 1, tolerance)
        update_nodes(
            one, messages, slots, 1, Pass(blocks[block], blocks[block + 1], inertia, watch), order, packed
        )
    return residual_of(one, changes, 0)
