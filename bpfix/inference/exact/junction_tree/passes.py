"""Sum-product on a junction tree (Lauritzen and Spiegelhalter 1988): a pass to each root, and one back.

Where the odds of all buckets do not fit, only those of one segment are kept. The pass to the root leaves a
checkpoint of its messages before each segment, from which the pass back computes that segment's odds again.
"""

from bpfix.arrays import Array, Floats
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import leaf, shared_leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import accumulate, spill
from bpfix.compiled.packs import Pack, as_packs, one_of, width_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.junction_tree.buckets import Layout
from bpfix.inference.exact.junction_tree.cliques import Tree, collect, distribute, make_tree
from bpfix.inference.factors import node_weights
from bpfix.model.potentials import Potentials


@leaf
def _copy(target: Array, source: Array, size: int) -> None:
    for entry in range(size):
        target[entry] = source[entry]


@shared_leaf
def _collect_segment(one: Pack, tree: Tree, stack: Array, first: int, weights: Array, log_z: Floats) -> int:
    """Send the messages of the segment that starts at a bucket, and add their scales. Returns its end."""
    product, index = one, first
    while index == first or (
        index < len(tree.buckets) and tree.buckets[index].odds and not stopping(tree.stop)
    ):
        product = accumulate(product, collect(one, tree, stack, index, weights), log_z)
        index += 1
    spill(product, log_z)
    return index


@leaf
def pass_to_root(one: Pack, tree: Tree, first: int, weights: Array, log_z: Floats) -> int:
    """Collect the component that starts at a bucket, and add to each lane's log Z. Returns its root."""
    end = first
    while end == first or (tree.buckets[end - 1].width and not stopping(tree.stop)):
        bucket = tree.buckets[end]
        _copy(tree.checkpoints[bucket.checkpoint :], tree.stack, bucket.saved)
        end = _collect_segment(one, tree, tree.stack, end, weights, log_z)
    return end - 1


@leaf
def restore_odds(one: Pack, tree: Tree, end: int, weights: Array) -> None:
    """On the way back, once the bucket `end` that began a later segment is done: redo the segment before."""
    start = end - 1
    while tree.buckets[start].odds:
        start -= 1
    bucket = tree.buckets[start]
    _copy(tree.spare_stack, tree.checkpoints[bucket.checkpoint :], bucket.saved)
    _collect_segment(one, tree, tree.spare_stack, start, weights, tree.spare_logs)


@leaf
def calibrate(one: Pack, tree: Tree, weights: Array, marginals: Array, pairs: Array, log_z: Floats) -> None:
    """From node weights (N, 2) of at most 1, write the marginals (N, 2) and add each lane's log Z.

    Unless it is empty, `pairs` (E, 2, 2) gets the edge marginals, the end that is eliminated first in front.
    Each component is finished before the next, which reuses its memory.
    """
    first = 0
    while first < len(tree.buckets):
        root = pass_to_root(one, tree, first, weights, log_z)
        for index in range(root, first - 1, -1):
            if stopping(tree.stop):
                return
            distribute(one, tree, index, marginals, pairs)
            if tree.buckets[index].saved:
                restore_odds(one, tree, index, weights)
        first = root + 1
    for lane in range(width_of(one)):
        log_z[lane] += tree.penalties.log_scale


@long_kernel
def solve(
    stop: Stop,
    arithmetic: Arithmetic,
    layout: Layout,
    model: Potentials,
    memory: Floats,
    marginals: Floats,
    pairs: Floats,
) -> float:
    """`calibrate` for one model, in an arithmetic of one lane. Returns log Z."""
    one = one_of(arithmetic)
    tree = make_tree(stop, one, layout, model.couplings, as_packs(memory, one))
    weights, log_z = node_weights(one, model.fields.reshape(1, len(model.fields)))
    calibrate(one, tree, weights, as_packs(marginals, one), as_packs(pairs, one), log_z)
    return log_z[0] + model.constant
