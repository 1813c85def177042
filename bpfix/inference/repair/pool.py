"""The importance samples of repair, from cores with various compensating fields.

A sample's weight is taken against the mixture of all proposals so far (Cornuet, Marin, Mira and Robert 2012),
so no single one has to be good. An assignment's cores and the target differ only in the terms at the ends of
the removed edges, so densities leave out all others.
"""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.arithmetic import run_in_range
from bpfix.compiled.kernels import kernel
from bpfix.inference.exact.junction_tree.sampling import draw_samples
from bpfix.inference.repair.relaxation import Relaxation

_NEGLIGIBLE = 25  # a term this far below the largest, in logarithms, is not worth its exponential
_PARTIAL_SUMS = 64  # independent sums, which vectorise


class Proposals(NamedTuple):
    """Cores, sorted by assignment. Core k has the density exp(offsets[k] + tilts[:, k] · x)."""

    tilts: Floats  # (end, core)
    offsets: Floats  # (core,)
    bounds: Ints  # assignment a has the cores bounds[a]:bounds[a + 1]


class Pool:
    """All samples so far."""

    def __init__(self, relaxed: Relaxation, rng: np.random.Generator) -> None:
        self.relaxed = relaxed
        self.rng = rng
        self.ends = np.unique(relaxed.removed.edges)
        self.up: list[Array] = []  # per round, (node, sample)
        self.proposals: list[Proposals] = []  # per round
        self.spins = np.empty((0, len(self.ends)), np.int8)  # (sample, end)
        self.assignment = np.empty(0, np.int64)  # (sample,), like the next two
        self.log_target = np.empty(0)
        self.log_proposal = np.empty(0)

    def draw(self, assignment: Ints, compensation: Floats, counts: Ints) -> Floats:
        """Add a round with counts[k] samples of core k, and return the cores' log Z."""
        relaxed = self.relaxed
        fields = relaxed.fields[assignment] + compensation
        bounds = np.append(0, counts.cumsum())
        seed = int(self.rng.integers(2**62))
        up, log_z = run_in_range(
            draw_samples,
            relaxed.arithmetic,
            relaxed.plan.layout,
            relaxed.core.couplings,
            fields,
            bounds,
            seed,
        )
        spins = np.ascontiguousarray(2 * up[self.ends].T.view(np.int8) - 1)
        drawn_in = assignment.repeat(counts)
        log_target = relaxed.offsets[drawn_in] + _edge_terms(
            up, relaxed.removed.edges, relaxed.removed.couplings
        )
        under_older = np.full(len(spins), -np.inf)
        for proposals in self.proposals:
            under_older = np.logaddexp(under_older, _log_mixture(spins, drawn_in, proposals))

        self.up.append(up)
        self.spins = np.concatenate([self.spins, spins])
        self.assignment = np.append(self.assignment, drawn_in)
        self.log_target = np.append(self.log_target, log_target)
        self.proposals.append(self.mix(assignment, compensation, np.log(counts) - log_z))
        under_newest = self.log_density(self.proposals[-1])
        self.log_proposal = np.logaddexp(np.append(self.log_proposal, under_older), under_newest)
        return log_z

    def pulls(self, spins: Array) -> Floats:
        """For each row of spins at the `ends`, half the fields that the removed edges then exert."""
        removed = self.relaxed.removed
        across = np.searchsorted(self.ends, removed.edges[:, ::-1])
        return np.array([removed.sum_at_nodes(removed.couplings[:, None] * row[across] / 2) for row in spins])

    def mix(self, assignment: Ints, compensation: Floats, offsets: Floats) -> Proposals:
        order = np.argsort(assignment, kind="stable")
        bounds = np.searchsorted(assignment[order], np.arange(len(self.relaxed.offsets) + 1))
        tilts = np.ascontiguousarray(compensation[order][:, self.ends].T)
        return Proposals(tilts, offsets[order], bounds)

    def log_density(self, proposals: Proposals) -> Floats:
        return _log_mixture(self.spins, self.assignment, proposals)

    def total(self, weights: Floats) -> Floats:
        """Σ weight · [x_i = +1] over the samples, for each node."""
        round_ends = np.cumsum([up.shape[1] for up in self.up])
        by_round = np.split(weights, round_ends[:-1])
        return np.sum([_weighted_counts(*pair) for pair in zip(self.up, by_round, strict=True)], axis=0)


@kernel
def _log_mixture(spins: Array, assignment: Ints, proposals: Proposals) -> Floats:
    """log Σ_k exp(offsets[k] + spins · tilts[:, k]) per sample, over the cores k of its assignment."""
    result = np.empty(len(spins))
    terms = np.empty(len(proposals.offsets))
    for sample in range(len(spins)):
        first = proposals.bounds[assignment[sample]]
        n_cores = proposals.bounds[assignment[sample] + 1] - first
        for core in range(n_cores):
            terms[core] = proposals.offsets[first + core]
        for end in range(spins.shape[1]):
            spin = np.float64(spins[sample, end])
            tilts = proposals.tilts[end, first:]
            for core in range(n_cores):
                terms[core] += spin * tilts[core]
        peak = -np.inf
        for core in range(n_cores):
            peak = max(peak, terms[core])
        total = 0.0
        for core in range(n_cores):
            if terms[core] >= peak - _NEGLIGIBLE:  # equal where a huge peak rounds the margin off
                total += math.exp(terms[core] - peak)
        result[sample] = peak + math.log(total)
    return result


@kernel
def _edge_terms(up: Array, edges: Ints, couplings: Floats) -> Floats:
    """Σ J_ij x_i x_j for each sample of (node, sample)."""
    totals = np.zeros(up.shape[1])
    for edge, coupling in enumerate(couplings):
        first, second = up[edges[edge, 0]], up[edges[edge, 1]]
        for sample in range(len(totals)):
            totals[sample] += coupling if first[sample] == second[sample] else -coupling
    return totals


@kernel
def _weighted_counts(up: Array, weights: Floats) -> Floats:
    """up @ weights, without turning the bytes of `up` into floats all at once."""
    totals = np.zeros(len(up))
    sums = np.empty(_PARTIAL_SUMS)
    for node in range(len(up)):
        sums[:] = 0
        for start in range(0, len(weights), _PARTIAL_SUMS):
            bits = up[node, start : start + _PARTIAL_SUMS]
            block = weights[start:]
            for sample in range(len(bits)):
                sums[sample] += bits[sample] * block[sample]
        for value in sums:
            totals[node] += value
    return totals
