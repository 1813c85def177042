"""From chains that are stuck apart to the jumps that join them.

A small part of a glass may have two modes with a wall between them. The glass then has too many modes to be
weighed, and the part keeps tempering from converging. But its chains show where the wall is.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Ints
from bpfix.inference.effort import Effort
from bpfix.inference.network import pass_work
from bpfix.inference.sampling.chains import advance, plan_for
from bpfix.inference.sampling.estimates import effective_chains, pooled_over, stuck_shares
from bpfix.inference.sampling.moves.jumps import NO_JUMPS, Jumps, jump_work
from bpfix.inference.sampling.runs import Problem, Run
from bpfix.model.topology import components

_STUCK = 0.3  # of a spin's variance lies between the chains; that is an R-hat of 1.2
_EXPLAINED = 0.25  # of the chains' disagreement at a node, by their two groups; chance gives 1 / chains
_JUMP_SHARE = 0.15  # of the work of the single spins
_MOST_REGIONS, _WORK_PER_MEAN = 64, 3  # that are new in a stage; and the work of outlining one
_RAREST = 1e-3  # a jump that is accepted in fewer of its tries is dropped


class _Region(NamedTuple):
    nodes: Ints
    means: Array  # (node, 2)


def jumps_for(problem: Problem, run: Run, work: float, rng: np.random.Generator, effort: Effort) -> Jumps:
    """The jumps that are accepted in a trial, of the run's own and of new ones for where it is stuck."""
    ensemble, network, known = run.ensemble, problem.network, run.ensemble.moves.jumps
    regions = [_Region(known.nodes[a:b], known.means[a:b]) for a, b in pairwise(known.start)]
    new_regions = _stuck_regions(problem, run, work, effort)
    if not new_regions:
        return known
    regions += new_regions
    ensemble = ensemble._replace(moves=ensemble.moves._replace(jumps=_packed(regions)))
    plan = plan_for(ensemble, work)
    _, sums = advance(ensemble, plan, rng, effort)
    accepted = np.hstack([pack.flips[-len(regions) :] for pack in sums]).mean(axis=1)
    rates = accepted * len(regions) / plan.n_sweeps
    jumps = _packed([region for region, rate in zip(regions, rates, strict=True) if rate > _RAREST])
    period = np.ceil(jump_work(network, jumps) / (_JUMP_SHARE * pass_work(network)))
    return jumps._replace(period=max(int(period), 1))


def _stuck_regions(problem: Problem, run: Run, work: float, effort: Effort) -> list[_Region]:
    """One around each stuck node that lies in no earlier one, from the most stuck on."""
    counts = np.concatenate([pack.counts for pack in run.sums])
    chain_means = np.hstack([pack.spins for pack in run.sums])[:, counts > 0] / counts[counts > 0]
    spins = pooled_over(run.ensemble, run.sums, (pack.spins for pack in run.sums))
    shares = stuck_shares(spins, effective_chains(run.sums))
    each = _WORK_PER_MEAN * (chain_means.size + len(problem.network.neighbours))
    regions: list[_Region] = []
    while shares.max() > _STUCK and len(regions) < min(work / each, _MOST_REGIONS):
        regions.append(_region_around(int(shares.argmax()), chain_means, problem.numbering.ends))
        shares[regions[-1].nodes] = 0
        effort.spend(each)
    return regions


def _region_around(node: int, chain_means: Array, ends: Ints) -> _Region:
    """The chains fall into two groups at this node. The region reaches as far as the groups differ."""
    is_high = chain_means[node] > (chain_means[node].min() + chain_means[node].max()) / 2
    low, high = chain_means[:, ~is_high].mean(axis=1), chain_means[:, is_high].mean(axis=1)
    differs = is_high.var() * (high - low) ** 2 > _EXPLAINED * chain_means.var(axis=1)
    component = components(ends[differs[ends].all(axis=1)], len(differs))
    (nodes,) = np.nonzero(component == component[node])
    return _Region(nodes, np.column_stack([low, high])[nodes])


def _packed(regions: list[_Region]) -> Jumps:
    if not regions:
        return NO_JUMPS
    nodes, means = map(np.concatenate, zip(*regions, strict=True))
    start = np.cumsum([0, *(len(region.nodes) for region in regions)])
    return Jumps(start.astype(np.uint32), nodes.astype(np.uint32), means, period=1)
