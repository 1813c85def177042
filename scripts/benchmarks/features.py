"""Everything that has no peer: at two sizes, on one and two cores, and from the command line."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from timing import in_new_process, print_header, print_row, readable, side_by_side

import bpfix
from bpfix import graphs
from bpfix.compiled.threads import using_threads
from bpfix.model import FactorGraph, IsingModel, Model

ROOT = Path(__file__).parents[2]
Job = Callable[[Any], Any]


def grid(n_nodes: int, coupling_max: float = 0.5) -> IsingModel:
    side = round(n_nodes**0.5)
    return graphs.random_model(graphs.grid(side, side), coupling_max=coupling_max)


def strip(n_nodes: int) -> IsingModel:
    return graphs.random_model(graphs.grid(10, n_nodes // 10))


def star(n_nodes: int) -> IsingModel:
    edges = np.column_stack([np.zeros(n_nodes - 1, int), np.arange(1, n_nodes)])
    return graphs.random_model(graphs.Graph("star", n_nodes, edges))


def triangles(n_nodes: int) -> IsingModel:
    edges = np.arange(0, n_nodes, 3)[:, None, None] + np.array([[0, 1], [1, 2], [0, 2]])
    return graphs.random_model(graphs.Graph("triangles", n_nodes, edges.reshape(-1, 2)))


def regular(n_nodes: int) -> IsingModel:
    return graphs.random_model(graphs.random_regular(n_nodes, 4), coupling_max=0.5)


def with_three_states(scopes: list[tuple[int, ...]]) -> FactorGraph:
    rng = np.random.default_rng(0)
    tables = [rng.dirichlet(np.ones(3), (3,) * (len(scope) - 1)) for scope in scopes]
    return FactorGraph([3] * len(scopes), zip(scopes, tables, strict=True))


def ternary_chain(n_nodes: int) -> FactorGraph:
    return with_three_states([(0,), *((node - 1, node) for node in range(1, n_nodes))])


def ternary_star(n_nodes: int) -> FactorGraph:
    return with_three_states([(0,), *((0, node) for node in range(1, n_nodes))])


def bayesian_network(n_nodes: int) -> FactorGraph:
    """Each node has two parents among the five before it."""
    steps = 1 + np.random.default_rng(0).random((n_nodes, 5)).argsort()[:, :2]
    return with_three_states(
        [(*(node - step for step in steps[node] if step <= node), node) for node in range(n_nodes)]
    )


def method(name: str, **options: Any) -> Job:
    return partial(bpfix.infer, method=name, **options)


def cases(model: IsingModel) -> Any:
    return bpfix.infer_cases(
        model, np.random.default_rng(0).choice([np.nan, np.nan, -1, 1], (100, model.n_nodes))
    )


FEATURES: list[tuple[str, Job, Callable[[int], Model], int]] = [
    ("`exact`", method("exact"), strip, 10_000),
    ("`exact`", method("exact"), star, 100_000),
    ("`auto`", method("auto"), ternary_chain, 10_000),
    ("`auto`", method("auto"), ternary_star, 10_000),
    ("`auto`", method("auto"), bayesian_network, 10_000),
    ("`auto`, accuracy 0.005", method("auto", accuracy=0.005), regular, 2_000),
    ("`compressed`", method("compressed"), grid, 2_500),
    ("`repair`", method("repair"), grid, 9_000),
    ("`bp`", method("bp"), grid, 100_000),
    ("`bp`", method("bp"), regular, 30_000),
    ("`bp`, 128 runs", method("bp", n_runs=128, tol=1e-5), grid, 2_500),
    ("`residual_bp`", method("residual_bp"), grid, 2_500),
    ("`convex`", method("convex"), star, 10_000),
    ("`convex`", method("convex"), grid, 2_500),
    ("`trw`", method("trw"), triangles, 9_000),
    ("`trw`", method("trw"), grid, 2_500),
    ("`kikuchi`", method("kikuchi"), grid, 400),
    ("`tap`", method("tap"), grid, 100_000),
    ("automatic pruning", partial(bpfix.prune, n_removed="auto"), partial(grid, coupling_max=2), 50_000),
    ("1,000 samples", bpfix.sample, strip, 3_000),
    ("1,000 samples", bpfix.sample, regular, 1_000),
    ("the best state", bpfix.most_probable, strip, 10_000),
    ("correlations", bpfix.correlations, strip, 10_000),
    ("correlations, accuracy 0.005", partial(bpfix.correlations, accuracy=0.005), regular, 500),
    ("100 cases", cases, strip, 1_000),
    ("fixed points, and their stability", lambda model: bpfix.fixed_points(model).to_frame(), grid, 1_000),
]


def growth() -> None:
    print_header("from Python", "graph", "nodes", "time", "with ten times the nodes")
    for name, job, family, n_nodes in FEATURES:
        job(family(n_nodes // 10 * 3))  # compiles; each timed model is new, so its plan counts
        small, large = (timeit(partial(job, family(size)), number=1) for size in (n_nodes, 10 * n_nodes))
        kind = getattr(family, "func", family).__name__.replace("_", " ")
        print_row(name, kind, f"{n_nodes:,}", readable(small), f"{readable(large)} ({large / small:.0f}×)")


def cores() -> None:
    print_header("from Python", "one core", "two cores", "ratio", "beside two busy processes")
    sweeps = partial(bpfix.belief_propagation, max_iter=100, tol=0)
    jobs = {
        "default BP, 100 sweeps, grid1000x1000": partial(sweeps, grid(10**6)),
        "BP, 128 runs × 100 sweeps, grid100x100": partial(sweeps, grid(10**4), 128),
        "`tempering`, effort 0.1, regular": partial(bpfix.tempering, regular(2000), effort=0.1, accuracy=0),
    }
    for name, job in jobs.items():
        on_threads = [using_threads(count)(job) for count in (1, 2)]
        one, two = side_by_side(*on_threads, seconds=5)
        busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            busy_one, busy_two = side_by_side(*on_threads, seconds=5)
        finally:
            for process in busy:
                process.kill()
        print_row(name, readable(one), readable(two), f"{one / two:.2f}×", f"{busy_one / busy_two:.2f}×")


def command_line(folder: Path) -> None:
    print_header("from the command line", "time", "peak memory")

    def time_command(name: str, *arguments: Any) -> None:
        seconds, peak = in_new_process("-m", "bpfix", *map(str, arguments))
        print_row(f"`bpfix {name}`", readable(seconds), f"{peak:.0f} MB")

    time_command("plot results/paper", "plot", ROOT / "results" / "paper", "--out", folder)
    files = {"grid30x30.csv": grid(900), "grid100x100.csv": grid(10**4), "strip10x10000.csv": strip(10**5)}
    for name, model in (files | {"grid1000x1000.uai": grid(10**6, 0.3)}).items():
        bpfix.write_model(model, folder / name)
    for command in (
        "infer strip10x10000.csv",
        "infer strip10x10000.csv --task map",
        "infer strip10x10000.csv --task pairs",
        "infer strip10x10000.csv --task samples --n-samples 100",
        "infer grid1000x1000.uai --method bp",
        "infer grid1000x1000.uai",
        "explain grid30x30.csv --out why.png",
        "explain grid100x100.csv --out why.png",
    ):
        time_command(command, *(folder / word if "." in word else word for word in command.split()))


if __name__ == "__main__":
    growth()
    cores()
    with tempfile.TemporaryDirectory() as scratch:
        command_line(Path(scratch))
