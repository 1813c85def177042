"""From a config to the cells of its sweep, refusing what cannot be computed."""

import inspect
import itertools
from dataclasses import asdict
from typing import Any

import numpy as np
from hydra.utils import get_method

from bpfix import graphs
from bpfix.errors import BpfixError, TooWideError, require_memory
from bpfix.experiments.kinds import KINDS
from bpfix.experiments.schema import Config, Repair
from bpfix.experiments.tasks import Cell
from bpfix.inference.planning import plan_for
from bpfix.methods import Settings
from bpfix.model import IsingModel

_ROW_BYTES = 400  # while a cell's rows are summarised


def variants_of(config: Config) -> list[str]:
    return list(getattr(config.sweep, KINDS[config.kind].variant))


def cells_of(config: Config) -> list[Cell]:
    cells: list[Cell] = []
    for entry in [config.graph] if config.graph else config.graphs:
        arguments = dict(entry)
        budget = _budget(arguments.pop("repair", {}), config.repair)
        graph = _build_graph(arguments)
        if any(cell.graph.name == graph.name for cell in cells):
            raise BpfixError(f"graphs lists {graph.name} twice")
        limits = budget if config.kind == "compare_methods" else {}
        settings = Settings(config.seed, asdict(config.bp), limits)
        axes = itertools.product(
            config.sweep.coupling_class, config.sweep.field_max, config.sweep.coupling_max
        )
        cells += [Cell(config.kind, graph, *point, settings) for point in axes]
    return cells


def require_feasible(config: Config, graph: graphs.Graph, n_workers: int) -> None:
    """Errors are measured against exact answers, and every worker holds a junction tree and BP's runs."""
    plan = plan_for(IsingModel(graph.edges, np.zeros(len(graph.edges)), np.zeros(graph.n_nodes)))
    try:
        plan.require_fit(None)
    except TooWideError as error:
        raise TooWideError(f"graph {graph.name} is {error}") from None
    n_edges, n_variants = len(graph.edges), len(variants_of(config))
    n_steps = n_edges - graph.n_nodes + len(plan.widths) + 1 if config.kind == "edge_removal" else 1
    n_rows = n_steps * n_variants
    runs = 8.0 * config.bp.n_runs * (2 * n_edges + n_rows * (2 * graph.n_nodes + 8)) + 4.0 * n_rows * n_edges
    require_memory(
        f"graph {graph.name} with this bp.n_runs and parallel.n_jobs", n_workers * (plan.peak[1] + runs)
    )
    row_bytes = _ROW_BYTES + (32 * graph.n_nodes if config.kind == "compare_methods" else 0)
    require_memory(f"graph {graph.name} with this n_models", float(config.n_models) * n_steps * row_bytes)


def _budget(of_graph: Any, of_run: Repair) -> dict[str, Any]:
    """A graph's budget for repair, except for what the run sets."""
    if not isinstance(of_graph, dict) or not set(of_graph) <= set(asdict(of_run)):
        raise BpfixError(f"graph.repair takes the keys max_width and max_clamped, not {of_graph}")
    return asdict(
        Repair(**of_graph | {key: value for key, value in asdict(of_run).items() if value is not None})
    )


def _build_graph(arguments: dict[str, Any]) -> graphs.Graph:
    """Call `_target_`: a function of bpfix.graphs, or any other that returns a networkx graph."""
    target = str(arguments.pop("_target_", None))
    try:
        function = get_method(target)
        if "seed" in inspect.signature(function).parameters:
            arguments.setdefault("seed", 0)  # or each run would draw another graph
        graph = function(**arguments)
        if not isinstance(graph, graphs.Graph):
            family = target.rpartition(".")[2].removesuffix("_graph")
            graph = graphs.from_networkx(graph, family + "x".join(map(str, arguments.values())))
    except BpfixError as error:
        raise BpfixError(f"graph{'.' if str(error).split()[0] in arguments else ': '}{error}") from None
    except Exception as error:  # the function is the user's choice, and so are its errors
        raise BpfixError(f"graph: cannot call {target} with {arguments}: {error}") from None
    return graph
