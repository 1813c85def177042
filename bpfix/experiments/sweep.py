"""From a config to the cells of its sweep, refusing what cannot be computed."""

import inspect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hydra.utils import get_method

from bpfix import graphs
from bpfix.errors import BpfixError, TooWideError
from bpfix.experiments.kinds import KINDS, Setup
from bpfix.experiments.model_sources import Ensemble, ModelFile, ModelSource, find_class, model_files
from bpfix.experiments.schema import ENSEMBLE_AXES, Config, Models
from bpfix.experiments.tasks import Cell
from bpfix.experiments.variants import bp_options, make_variant
from bpfix.inference.default.pieces import Limits, tables_plan
from bpfix.inference.exact.limits import Budget
from bpfix.inference.exact.plans import bytes_of, cheapest_plan
from bpfix.inference.methods import METHODS
from bpfix.memory import require_memory
from bpfix.model import FactorGraph, IsingModel, Model, require_ising
from bpfix.model.topology import components

_ROW_BYTES, _NODE_ERROR_BYTES = 400, 32  # while a cell's rows are summarised


def cells_of(config: Config) -> list[Cell]:
    cells = []
    for sources, options in _files(config, config.models) if config.models else _ensembles(config):
        bp = bp_options(config.bp | options.get("bp", {}))  # one BP for all that run on this graph
        setup = Setup(bp, config.sweep.n_steps, config.metric_routines)
        layers = _without_bp(options), _without_bp(config.options)
        variants = tuple(make_variant(routine, bp, *layers) for routine in config.routines)
        reference = make_variant(config.reference_routine, bp, *layers if config.reference == "auto" else ())
        cells += [Cell(config.kind, source, config.seed, reference, setup, variants) for source in sources]
    return cells


def _without_bp(options: dict[str, Any]) -> dict[str, Any]:
    return {group: values for group, values in options.items() if group != "bp"}


def _files(config: Config, models: Models) -> Iterator[tuple[Sequence[ModelSource], dict[str, Any]]]:
    convention = asdict(models)
    folder = Path(convention.pop("path")).expanduser()
    if not folder.exists():
        raise BpfixError(f"models.path={folder} does not exist")
    files = list(model_files(folder, convention, partial(_require_usable, config)))
    if not files:
        raise BpfixError(f"models.path={folder} has no model that can be read")
    yield files, {}


def _require_usable(config: Config, file: ModelFile) -> None:
    """A factor graph has no edges to remove, and no reference but its .MAR file or an exact one."""
    if not isinstance(file.written, FactorGraph):
        return
    if KINDS[config.kind].has_row_per_removal:
        require_ising(file.written, "edge removal")
    if file.known.marginals is None and config.reference == "auto":
        options = config.options.get("auto", {})
        tables_plan(file.written, Limits(options.get("effort", 1.0), options.get("max_width")))


def _ensembles(config: Config) -> Iterator[tuple[Sequence[ModelSource], dict[str, Any]]]:
    """For each graph, its ensembles and the options that hold for it alone."""
    sweep, names = config.sweep, set()
    classes = [
        [find_class(name, f"sweep.{axis}") for name in getattr(sweep, axis)] for axis in ENSEMBLE_AXES[:2]
    ]
    for entry in [config.graph] if config.graph else config.graphs:
        options = {key: value for key, value in entry.items() if key in {*METHODS, *config.groups_in_use}}
        graph = _build_graph({key: value for key, value in entry.items() if key not in options})
        if graph.name in names:
            raise BpfixError(f"graphs lists {graph.name} twice")
        names.add(graph.name)
        for group, values in options.items():
            if not isinstance(values, dict):
                raise BpfixError(f"graph.{group} holds options for this graph alone, not {values!r}")
        points = itertools.product(classes[0], classes[1], sweep.field_max, sweep.coupling_max)
        yield [Ensemble(graph, *point) for point in points], options


def require_feasible(config: Config, cell: Cell, n_workers: int) -> None:
    """Every worker holds BP's runs and, for an exact reference, its tables."""
    kind, graph = KINDS[config.kind], cell.source.graph
    n_nodes, n_edges, tree_bytes = graph.n_nodes, len(graph.edges), 0.0
    if config.reference == "exact" and cell.source.known.marginals is None:
        try:
            tree_bytes = bytes_of(cheapest_plan(_stand_in(cell.source), Budget()))
        except TooWideError as error:
            raise TooWideError(
                f"graph {graph.name} is {error}; reference=auto needs no exact answer"
            ) from None

    n_steps = 1
    if kind.has_row_per_removal:
        n_removable = n_edges - n_nodes + components(graph.edges, n_nodes).max() + 1
        n_steps = min(n_removable + 1, config.sweep.n_steps or n_edges + 1)
    n_subgraphs = n_steps * len(config.routines)
    floats_per_run = 2 * n_edges + n_subgraphs * (2 * n_nodes + 8)  # messages; marginals, errors and reports
    bp_bytes = 8.0 * (cell.setup.bp["n_runs"] or 1) * floats_per_run + 4.0 * n_subgraphs * n_edges
    worker_bytes = tree_bytes + bp_bytes * ("bp" in config.groups_in_use)
    require_memory(f"graph {graph.name} with this bp.n_runs and parallel.n_jobs", n_workers * worker_bytes)
    row_bytes = _ROW_BYTES + (_NODE_ERROR_BYTES * n_nodes if kind.has_node_errors else 0)
    require_memory(f"graph {graph.name} with this n_models", float(config.n_models) * n_steps * row_bytes)


def _stand_in(source: ModelSource) -> Model:
    """A model whose exact answer takes as much as that of any from this source."""
    if isinstance(source, ModelFile) and isinstance(source.written, FactorGraph):
        return source.written
    return IsingModel(source.graph.edges, np.ones(len(source.graph.edges)), np.zeros(source.graph.n_nodes))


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
