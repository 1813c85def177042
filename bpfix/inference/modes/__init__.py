"""The search for modes: regions of high probability, each known by a fixed point of mean field.

Two independent searches run side by side. If only one of them finds a mode, there may be more like it.
The modes are where the samplers start chains, `repair` compensating fields, and `fixed_points` runs of BP.
"""

from functools import partial
from itertools import cycle, islice, product
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.signed import N_LANES
from bpfix.inference.effort import Effort, reporting_to
from bpfix.inference.mean_field import mean_field_bound
from bpfix.inference.modes.crossing import DIFFERENT, crossed
from bpfix.inference.modes.relaxation import Relaxed, relaxed
from bpfix.inference.modes.starts import first_starts, random_starts
from bpfix.inference.network import Network, build_network, pass_work
from bpfix.model import IsingModel

_PASSES_PER_JOB = 100  # about the work of relaxing sixteen starts, crossing them and relaxing the children
_JOB_WORK = 1e6  # that of its Python
_GENERATIONS = 4  # of a search; each crosses its starts with the best mode of those before it
_TEMPERATURES = (0.0, 2.0)  # of crossing, by turns: for the best mode, and for those that are nearly as good
_SEARCHES = (0, 1)
_MOST_VARIANTS = 11


class Modes(NamedTuple):
    """Distinct modes, the highest bound first."""

    means: Array  # (mode, node) E[x_i] under mean field
    bounds: Floats  # (mode,) their lower bounds on log Z, without the model's constant
    found_by: Mask  # (mode, search)
    n_starts: int
    variants: Array  # (variant, node) good modes with some regions in a less likely mode

    def select(self, kept: Array) -> "Modes":
        return self._replace(means=self.means[kept], bounds=self.bounds[kept], found_by=self.found_by[kept])


class _Job(NamedTuple):
    search: int
    starts: Array  # (16, node)
    temperature: float


def find_modes(model: IsingModel, n_starts: int, seed: int) -> Modes:
    """The modes found from about this many starts, with their means in the model's order of nodes."""
    network, numbering = build_network(model)
    rng = np.random.default_rng(seed)
    modes = first_modes(model, network, numbering.position, rng)
    with reporting_to(None):  # it has no share of an effort to report
        modes = search(network, modes, max(n_starts // N_LANES - 1, 0), rng, Effort(np.inf))
    return modes._replace(means=modes.means[:, numbering.position].astype(float))


def lower_bound(model: IsingModel) -> float:
    """A mean-field lower bound on log Z, from a short search, in double precision."""
    return mean_field_bound(model, (1 + find_modes(model, 2 * N_LANES, seed=0).means[0]) / 2)


def first_modes(model: IsingModel, network: Network, position: Ints, rng: np.random.Generator) -> Modes:
    """The modes that the obvious starts lead to. Each search has half of the lanes."""
    starts = np.empty((N_LANES, model.n_nodes), np.float32)
    starts[:, position] = np.vstack([first_starts(model, rng) for _ in _SEARCHES])
    found = relaxed(network, starts, _seed(rng), meter=np.zeros(1))
    finders = np.repeat(_SEARCHES, N_LANES // len(_SEARCHES))
    return _distinct(Modes(*found, finders[:, None] == _SEARCHES, N_LANES, variants=found.means[:0]))


def search(network: Network, modes: Modes, n_jobs: int, rng: np.random.Generator, effort: Effort) -> Modes:
    """Go on from sixteen random starts for each job."""
    kinds = cycle(product(_TEMPERATURES, _SEARCHES))
    per_generation = max(n_jobs // _GENERATIONS, len(_SEARCHES))
    for first in range(0, n_jobs, per_generation):
        own_kinds = islice(kinds, min(per_generation, n_jobs - first))
        jobs = [_Job(search, random_starts(network, rng), temperature) for temperature, search in own_kinds]
        modes = _breed(network, modes, jobs, rng, effort)
    return modes


def search_from(
    network: Network, modes: Modes, states: Array, rng: np.random.Generator, effort: Effort
) -> Modes:
    """Go on from (16, node) states, such as those of annealed chains. They count for the second search."""
    return _breed(network, modes, [_Job(_SEARCHES[1], states, 0.0)], rng, effort)


def job_work(network: Network) -> float:
    return _JOB_WORK + _PASSES_PER_JOB * pass_work(network)


def _breed(
    network: Network, modes: Modes, jobs: list[_Job], rng: np.random.Generator, effort: Effort
) -> Modes:
    """Run one generation of the search. No start is right in all parts of a model at once.

    So each fixed point also hands its parts on to the best mode that its search has so far.
    """

    def run(job: _Job, seed: int, meter: Floats) -> Relaxed:
        fresh = relaxed(network, job.starts, seed, meter)
        (known,) = np.nonzero(modes.found_by[:, job.search])
        parent = modes.means[known[0]] if len(known) else fresh.means[fresh.bounds.argmax()]
        children = relaxed(
            network, crossed(network, parent, fresh.means, job.temperature, seed, meter), seed, meter
        )
        return Relaxed(np.vstack([fresh.means, children.means]), np.append(fresh.bounds, children.bounds))

    effort.spend(_JOB_WORK * len(jobs))
    found = effort.run([partial(run, job, _seed(rng)) for job in jobs])
    finders = np.repeat([job.search for job in jobs], [len(some.bounds) for some in found])
    means = np.vstack([modes.means, *(some.means for some in found)])
    bounds = np.concatenate([modes.bounds, *(some.bounds for some in found)])
    found_by = np.vstack([modes.found_by, finders[:, None] == _SEARCHES])
    merged = _distinct(Modes(means, bounds, found_by, modes.n_starts + N_LANES * len(jobs), modes.variants))
    children = [some.means[N_LANES:] for some, job in zip(found, jobs, strict=True) if job.temperature]
    return merged._replace(variants=_most_varied(np.vstack([modes.variants, *children]), merged.means[0]))


def _most_varied(candidates: Array, best: Array) -> Array:
    """A few that between them differ from the best mode wherever any candidate does."""
    differs = (np.abs(candidates - best) > DIFFERENT).astype(np.float32)
    is_open = np.ones(len(best), bool)  # no chosen one differs there yet
    chosen: list[int] = []
    while len(chosen) < _MOST_VARIANTS and differs.any():
        novelty = differs @ is_open
        if not novelty.any():  # all is covered, so cover it once more
            is_open[:] = True
            continue
        chosen.append(int(novelty.argmax()))
        is_open &= differs[chosen[-1]] == 0
        differs[chosen[-1]] = 0
    return candidates[chosen]


def _distinct(modes: Modes) -> Modes:
    """Fixed points are the same if their means round alike."""
    found_by = modes.found_by.copy()
    best_of: dict[bytes, int] = {}
    for index in np.argsort(-modes.bounds, kind="stable").tolist():
        best = best_of.setdefault(np.rint(modes.means[index]).astype(np.int8).tobytes(), index)
        found_by[best] |= found_by[index]
    return modes._replace(found_by=found_by).select(np.array(list(best_of.values())))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
