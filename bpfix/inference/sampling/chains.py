"""Packs of sixteen chains that go up and down a ladder of temperatures, and are measured while at β = 1."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES, Arithmetic
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.packs import as_packs, one_of
from bpfix.compiled.random import derive, uniform
from bpfix.compiled.signed import N_LANES, as_lanes, rows_as_packs
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.effort import WORK, Effort
from bpfix.inference.sampling.ladder import ACCEPTED, ONE_RUNG, TRIED, Ladder
from bpfix.inference.sampling.measuring import Plan, Sums, empty_sums, keep_states, measure, measuring_work
from bpfix.inference.sampling.moves import Moves, sweep, sweep_work, workspace_for
from bpfix.inference.sampling.moves.path import Path

UNMEASURED = Plan(n_sweeps=1)
_MOST_MEASUREMENTS = 2**23  # float32 counts exactly up to twice as far
_LONGEST_PERIOD, _SHORT_RUN = 8, 300  # sweeps between two measurements; shorter runs measure after each


class Chains(NamedTuple):
    """One pack, which is a job for one core."""

    spins: Array  # (N, lane) ±1
    weights: Array  # (lane,) each chain's share in the answer
    rung: Ints  # (lane,)
    heading: Ints  # (lane,) +1 towards the cold end, or -1
    is_fresh: Mask  # (lane,) whether it has been to the hottest rung since it was last at β = 1


class Ensemble(NamedTuple):
    """All chains, with the rules by which they move."""

    path: Path
    moves: Moves
    ladder: Ladder
    packs: list[Chains]


def chains_at(spins: Array, weights: Array | float = 1.0, ladder: Ladder = ONE_RUNG) -> Chains:
    """A pack that is spread over the rungs with β = 1."""
    targets = np.flatnonzero(ladder.betas == 1)
    return Chains(
        spins=spins,
        weights=np.full(N_LANES, weights, np.float32),
        rung=targets[np.arange(N_LANES) * len(targets) // N_LANES],
        heading=np.resize([1, -1], N_LANES),
        is_fresh=np.zeros(N_LANES, bool),
    )


def plan_for(ensemble: Ensemble, work: float, plan: Plan = UNMEASURED) -> Plan:
    """The longest run of this kind that the work buys."""
    n_sweeps = int(work / len(ensemble.packs) / work_of(ensemble, plan))
    return plan._replace(n_sweeps=max(n_sweeps, plan.period, 1))


def measured_plan(ensemble: Ensemble, work: float, **wishes: Any) -> Plan:
    """A long run measures less often, since that takes time too."""
    n_sweeps = plan_for(ensemble, work).n_sweeps
    period = int(np.clip(np.cbrt(n_sweeps / _SHORT_RUN), 1, _LONGEST_PERIOD))
    period = max(period, 1 + n_sweeps // _MOST_MEASUREMENTS)
    plan = plan_for(ensemble, work, Plan(n_sweeps, period, **wishes))
    return plan._replace(n_kept=min(plan.n_kept, plan.n_sweeps))


def work_of(ensemble: Ensemble, plan: Plan) -> float:
    """The average work of one sweep of one pack."""
    network = ensemble.path.network
    return float(round(sweep_work(network, ensemble.moves) + measuring_work(network, plan)))


def advance(
    ensemble: Ensemble, plan: Plan, rng: np.random.Generator, effort: Effort
) -> tuple[Ensemble, list[Sums]]:
    """The ensemble after a run, and what each pack measured."""
    path, moves, ladder, _ = ensemble
    work = work_of(ensemble, plan)

    def job(before: Chains, seed: int, meter: Floats) -> tuple[Chains, Sums]:
        chains = Chains._make(map(np.copy, before))._replace(spins=as_lanes(before.spins))
        sums = empty_sums(path.network, plan, len(ladder.betas), moves.n_counted)
        _temper(SIXTEEN_SINGLES, path, moves, ladder, plan, chains, sums, seed, work, meter)
        return chains, sums

    seeds = rng.integers(2**62, size=len(ensemble.packs)).tolist()
    done = effort.run([partial(job, *given) for given in zip(ensemble.packs, seeds, strict=True)])
    return ensemble._replace(packs=[chains for chains, _ in done]), [sums for _, sums in done]


@leaf
def _climb(ladder: Ladder, chains: Chains, lane: int, energy: float, chance: np.float32, sums: Sums) -> None:
    """Try the next rung in the chain's heading, and turn round if that fails (Sakai and Hukushima 2016)."""
    here = chains.rung[lane]
    there = here + chains.heading[lane]
    acceptance = 0.0
    if 0 <= there < len(ladder.betas):
        gain = (ladder.betas[there] - ladder.betas[here]) * energy
        gain += (
            ladder.log_visits[there] - ladder.log_visits[here] - (ladder.log_z[there] - ladder.log_z[here])
        )
        acceptance = 1.0 if gain >= 0 else math.exp(gain)
        sums.steps[min(here, there), np.int64(there < here), TRIED, lane] += 1
        sums.steps[min(here, there), np.int64(there < here), ACCEPTED, lane] += acceptance
    if chance < acceptance:
        chains.rung[lane] = there
    else:
        chains.heading[lane] *= -1

    if ladder.betas[here] == 1:
        sums.arrivals[0] += chains.is_fresh[lane]
        chains.is_fresh[lane] = False
    elif here == 0:
        chains.is_fresh[lane] = True


@long_kernel
def _temper(
    stop: Stop,
    arithmetic: Arithmetic,
    path: Path,
    moves: Moves,
    ladder: Ladder,
    plan: Plan,
    chains: Chains,
    sums: Sums,
    seed: int,
    work: float,
    meter: Floats,
) -> None:
    """Simulated tempering (Marinari and Parisi 1992): each sweep of the spins is followed by a step in β."""
    one = one_of(arithmetic)
    space = workspace_for(one, path, moves, rows_as_packs(chains.spins, one), rows_as_packs(sums.flips, one))
    betas, at_target = np.empty(N_LANES, np.float32), np.empty(N_LANES, np.float32)
    spacing = plan.n_sweeps // max(plan.n_kept, 1)
    for count in range(1, plan.n_sweeps + 1):
        for lane in range(N_LANES):
            betas[lane] = ladder.betas[chains.rung[lane]]
            at_target[lane] = ladder.betas[chains.rung[lane]] == 1
        sweep(one, path, moves, space, as_packs(betas, one)[0], seed, count)
        if plan.period and count % plan.period == 0:
            measure(one, path, plan, space, at_target, chains.weights, count // plan.period - 1, sums)
        if count % spacing == 0 and count // spacing <= plan.n_kept:
            keep_states(space, at_target, count // spacing - 1, sums)
        key = derive(seed, -count)
        for lane in range(N_LANES):
            _climb(ladder, chains, lane, space.energy[lane], uniform(key, lane), sums)
        meter[WORK] += work
        if stopping(stop):
            return
