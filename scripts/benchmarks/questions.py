"""Samples, the best state and many cases: beside dwave-samplers, and beside a loop over `infer`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from dwave.samplers import SimulatedAnnealingSampler, TreeDecompositionSampler, TreeDecompositionSolver
from timing import print_header, print_ratio, print_row, readable, side_by_side

import bpfix
from bpfix import graphs
from bpfix.compiled.threads import using_threads
from bpfix.inference.exact.junction_tree.planning import plan_for
from bpfix.model import IsingModel

N_SAMPLES, N_CASES = 1000, 10_000
WIDE = {
    "grid of 100 × 100": (graphs.grid(100, 100), "gaussian", 0.3),
    "4-regular, 2,000 nodes, ±J": (graphs.random_regular(2000, 4), "binary", 0.0),
    "20-regular, 1,000 nodes, ±J": (graphs.random_regular(1000, 20), "binary", 0.0),
    "complete, 300 nodes": (graphs.complete(300), "gaussian", 0.3),
    "attractive grid of 100 × 100": (graphs.grid(100, 100), "attractive", 1.0),
}


def exact_questions(model: IsingModel, name: str) -> None:
    """The peer gets bpfix's elimination order, which is better than its own. Finding it is not timed."""
    bqm, order = model.to_dimod(), plan_for(model).order.tolist()
    draw = partial(TreeDecompositionSampler().sample, bqm, elimination_order=order, beta=1.0)
    solve = partial(TreeDecompositionSolver().sample, bqm, elimination_order=order)
    np.testing.assert_allclose(bpfix.most_probable(model).log_weight, -solve().first.energy)
    theirs = draw(marginals=True).info["variable_marginals"]
    np.testing.assert_allclose(
        bpfix.exact(model).marginals, [theirs[node] for node in model.labels], atol=1e-9
    )
    questions: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        f"{N_SAMPLES} exact samples": (
            partial(bpfix.sample, model, N_SAMPLES),
            partial(draw, N_SAMPLES, marginals=False),
        ),
        "the best state": (partial(bpfix.most_probable, model), solve),
        "marginals": (partial(bpfix.infer, model), partial(draw, marginals=True)),
    }
    for question, calls in questions.items():
        print_ratio(f"{question}, {name}", "dwave-samplers", side_by_side(*calls, seconds=1))


def many_cases() -> None:
    model, rng = graphs.random_model(graphs.grid(10, 10)), np.random.default_rng(0)
    anywhere = rng.choice([np.nan, -1, 1], (N_CASES, 100), p=[0.8, 0.1, 0.1])
    same_nodes = np.where(np.isnan(anywhere[0]), np.nan, rng.choice([-1, 1], anywhere.shape))
    for name, cases in (("any fifth of the nodes", anywhere), ("the same fifth", same_nodes)):
        rows = [{node: spin for node, spin in enumerate(row) if abs(spin) == 1} for row in cases.tolist()]

        def loop(rows: list[Any] = rows) -> list[Any]:
            return [bpfix.infer(model, evidence=row).marginals for row in rows]

        np.testing.assert_allclose(
            bpfix.infer_cases(model, cases[:50]).marginals, loop(rows[:50]), atol=1e-12
        )
        times = side_by_side(partial(bpfix.infer_cases, model, cases), loop, seconds=0.1)
        print_ratio(f"{N_CASES:,} cases, grid10x10, {name}", "a loop over infer", times)


def annealed(model: IsingModel, n_reads: int, seconds: float) -> float:
    """The peer's best log-weight in this time."""
    anneal = partial(SimulatedAnnealingSampler().sample, model.to_dimod(), num_reads=n_reads, seed=0)
    short, long = side_by_side(partial(anneal, num_sweeps=20), partial(anneal, num_sweeps=520), seconds=0.1)
    return -anneal(num_sweeps=max(int(20 + 500 * (seconds - short) / (long - short)), 20)).first.energy


def wide_best_states() -> None:
    print_header("log-weight of the best state", "time", "bpfix", "dwave-samplers' annealing", "upper bound")
    bpfix.most_probable(graphs.random_model(graphs.complete(40)), effort=0.01)
    for name, (graph, couplings, field_max) in WIDE.items():
        model = graphs.random_model(graph, couplings, 1.0, field_max)
        start = time.perf_counter()
        best = bpfix.most_probable(model, effort=0.25)
        seconds = time.perf_counter() - start
        theirs = max(annealed(model, n_reads, seconds) for n_reads in (1, 10))
        print_row(
            name,
            readable(seconds),
            *(f"{value:.2f}" for value in (best.log_weight, theirs, best.upper_bound)),
        )


if __name__ == "__main__":
    with using_threads(1):
        print_header("on one core", "bpfix", "peer", "ratio")
        for graph in (graphs.grid(14, 14), graphs.complete(20)):
            exact_questions(graphs.random_model(graph), graph.name)
        many_cases()
        wide_best_states()
