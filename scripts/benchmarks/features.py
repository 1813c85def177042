"""The time of everything that has no peer, from Python and from the command line."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import in_new_process, print_header, print_row, readable, side_by_side

import bpfix
from bpfix import graphs
from bpfix.model import IsingModel

ROOT = Path(__file__).parents[2]


def best_time(call: Callable[[], Any]) -> float:
    call()  # compiles, and plans the junction tree
    return side_by_side(call, seconds=0.3)[0]


def bp_variants(hub: IsingModel) -> None:
    print_header("BP, 100 sweeps", "per update")
    model, strong = (
        graphs.random_model(graphs.random_regular(30, 5), coupling_max=top) for top in (1.5, 300)
    )
    cases: list[tuple[str, IsingModel, dict[str, Any]]] = [
        *(
            (f"5-regular graph of 30 nodes, n_runs={n_runs}", model, {"n_runs": n_runs})
            for n_runs in (1, 7, 1000)
        ),
        *(
            (f"1000 runs, schedule={name}", model, {"n_runs": 1000, "schedule": name})
            for name in ("fixed", "parallel")
        ),
        ("1000 runs, damping=0.5", model, {"n_runs": 1000, "damping": 0.5}),
        ("1000 runs, precision=double", model, {"n_runs": 1000, "precision": "double"}),
        ("100 runs, couplings up to 300 (logarithms)", strong, {"n_runs": 100}),
        ("one run, hub with 10⁵ neighbours (logarithms)", hub, {}),
        ("one run, grid300x300, random schedule", graphs.random_model(graphs.grid(300, 300)), {}),
    ]
    for name, model, options in cases:
        seconds = best_time(partial(bpfix.belief_propagation, model, max_iter=100, tol=0, **options))
        print_row(name, readable(seconds / (200 * model.n_edges * options.get("n_runs", 1))))


def library(hub: IsingModel) -> None:
    print_header("from Python", "time")
    grid = {
        side: graphs.random_model(graphs.grid(side, side), coupling_max=2) for side in (14, 25, 80, 300, 710)
    }
    cases: dict[str, Callable[[], Any]] = {
        "exact, hub with 10⁵ neighbours": lambda: bpfix.exact(hub),
        "exact, grid14x14": lambda: bpfix.exact(grid[14]),
        "exact, grid14x14, couplings up to 1000": partial(
            bpfix.exact, graphs.random_model(graphs.grid(14, 14), coupling_max=1000)
        ),
        "convex BP, grid25x25": lambda: bpfix.convex_bp(grid[25]),
        "convex BP, grid80x80": lambda: bpfix.convex_bp(grid[80]),
        "prune a million edges to a tree": lambda: bpfix.prune(grid[710]),
        "prune a million edges automatically": lambda: bpfix.prune(grid[710], n_removed="auto"),
        "repair, complete30": partial(bpfix.repair, graphs.random_model(graphs.complete(30))),
        **{f"repair, grid{side}x{side}": partial(bpfix.repair, grid[side]) for side in (25, 80, 300)},
    }
    for name, call in cases.items():
        print_row(name, readable(best_time(call)))


def command_line(folder: Path) -> None:
    print_header("from the command line", "time", "peak memory")

    def time_command(name: str, *arguments: Any, **environment: str) -> None:
        seconds, peak = in_new_process(*map(str, arguments), **environment)
        print_row(name, readable(seconds), f"{peak:.0f} MB")

    command, small = ("-m", "bpfix"), ROOT / "examples" / "frustrated_grid.uai"
    in_new_process(*command, "infer", str(small))
    time_command("bpfix --help", *command, "--help")
    time_command("bpfix infer, a small file", *command, "infer", small)
    time_command("the same with --plot", *command, "infer", small, "--plot", folder / "plot.png")
    for method in ("exact", "bp", "repair"):
        arguments = "infer", small, "--method", method, *["--max-width", "2"] * (method == "repair")
        time_command(
            f"the first --method {method}, with its compilation",
            *command,
            *arguments,
            NUMBA_CACHE_DIR=str(folder / method),
        )
    time_command("bpfix plot results/paper", *command, "plot", ROOT / "results" / "paper", "--out", folder)
    for side, suffix in ((500, "uai"), (1000, "uai"), (500, "csv"), (500, "parquet")):
        path = folder / f"grid{side}x{side}.{suffix}"
        bpfix.write_model(graphs.random_model(graphs.grid(side, side)), path)
        time_command(f"read {path.name}", "-c", "import bpfix, sys; bpfix.read_model(sys.argv[1])", path)
    time_command("bpfix infer grid1000x1000.uai", *command, "infer", folder / "grid1000x1000.uai")


if __name__ == "__main__":
    star = graphs.Graph("hub", 100_001, np.column_stack([np.zeros(100_000, int), np.arange(1, 100_001)]))
    bp_variants(graphs.random_model(star))
    library(graphs.random_model(star))
    with tempfile.TemporaryDirectory() as scratch:
        command_line(Path(scratch))
