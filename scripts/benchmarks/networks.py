"""Exact inference beside pyAgrum: on the standard Bayesian networks, and on the UAI files of any folders."""

import contextlib
import importlib.util
import math
import multiprocessing
import resource
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum
from threadpoolctl import threadpool_limits
from timing import print_header, print_ratio, print_row, readable, side_by_side

import bpfix
from bpfix.compiled.threads import using_threads
from bpfix.inference.exact.contraction import leaves, planning, search
from bpfix.model import FactorGraph

PEER_SECONDS, PEER_BYTES = 20, 7e9
SLOW = 0.01  # seconds of pyAgrum; the quicker networks count as small
REPEATS_SECONDS = 0.5
ROUNDING = 1e-5  # of the files' rows, which pyAgrum takes to sum to 1


class Problem(NamedTuple):
    path: Path
    evidence: dict[Any, Any]

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]


def problems(folders: list[Path]) -> Iterator[Problem]:
    """A network's evidence is half the leaves of one sample. pgmpy only lends its copies of the files."""
    pgmpy = Path(importlib.util.find_spec("pgmpy").origin).parent
    for path in sorted(pgmpy.rglob("*.bif.gz"), key=lambda path: path.stat().st_size):
        model = bpfix.read_model(path)
        parents = {node for scope in model.scopes for node in scope[:-1]}
        seen, states = (
            [n for n in range(model.n_nodes) if n not in parents][::2],
            bpfix.sample(model, 1).states[0],
        )
        yield Problem(path, {model.labels[node]: model.state_names[node][states[node]] for node in seen})
    for path in sorted(
        path for folder in folders for path in folder.glob("*.uai*") if path.suffix in (".uai", ".gz")
    ):
        model, beside = bpfix.read_model(path), [*path.parent.glob(path.name.partition(".")[0] + ".*evid")]
        if isinstance(model, FactorGraph):
            yield Problem(path, bpfix.read_evidence(beside[0], model) if beside else {})


def for_pyagrum(model: FactorGraph) -> Any:
    """A function that makes an inference engine, with the model built beforehand."""
    is_network = model.origin.kind == "BIF file"
    peer = gum.BayesNet() if is_network else gum.MarkovRandomField()
    for label, names in zip(model.labels, model.state_names, strict=True):
        peer.add(gum.LabelizedVariable(str(label), "", list(map(str, names))))
    tensors: dict[frozenset[int], Any] = {}
    for scope, table in model.factors:
        if is_network:
            for parent in scope[-2::-1]:
                peer.addArc(parent, scope[-1])
            peer.cpt(scope[-1]).fillWith(table.ravel().tolist())
        else:
            scaled = table / table.max()  # or its products overflow
            tensor = gum.Tensor(*map(peer.variable, scope[::-1])).fillWith(scaled.ravel().tolist())
            tensors[frozenset(scope)] = (
                tensors[key] * tensor if (key := frozenset(scope)) in tensors else tensor
            )
    for tensor in tensors.values():
        peer.addFactor(tensor)
    return partial(gum.LazyPropagation if is_network else gum.ShaferShenoyMRFInference, peer)


def posteriors(engine: Any, n_nodes: int, evidence: dict[Any, Any]) -> list[Any]:
    engine.setEvidence({str(label): str(state) for label, state in evidence.items()})
    engine.makeInference()
    return [engine.posterior(node) for node in range(n_nodes)]


def time_pyagrum(problem: Problem, answers: Any) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (int(PEER_BYTES), int(PEER_BYTES)))
    gum.setNumberOfThreads(1)
    model, times = bpfix.read_model(problem.path), []
    new_engine = for_pyagrum(model)
    answers.send("built")
    with contextlib.suppress(Exception):  # which is how it runs out of memory
        while sum(times) < REPEATS_SECONDS:
            start = time.perf_counter()
            engine = new_engine()
            found = posteriors(engine, model.n_nodes, problem.evidence)
            times.append(time.perf_counter() - start)
        answers.send((min(times), [tensor.tolist() for tensor in found]))


def in_own_process(problem: Problem) -> tuple[float, list[Any] | None]:
    """pyAgrum's time and marginals or, if it fails, the time until it does."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=time_pyagrum, args=(problem, sender))
    process.start()
    sender.close()
    receiver.recv()
    start = time.perf_counter()
    try:
        with contextlib.suppress(EOFError):
            if receiver.poll(PEER_SECONDS):
                return receiver.recv()
        return time.perf_counter() - start, None
    finally:
        process.kill()


def time_bpfix(problem: Problem) -> tuple[float, bpfix.Result]:
    """Each time with a model that is new to it, and with no plan remembered."""
    times, began = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - began < REPEATS_SECONDS:
        model = bpfix.read_model(problem.path)
        for cached in (search.best_tree, planning._plan_for_any_evidence, leaves._with_node_tables):
            cached.cache_clear()
        planning._latest_search.clear()
        start = time.perf_counter()
        result = bpfix.infer(model, evidence=problem.evidence)
        times.append(time.perf_counter() - start)
    return min(times), result


def first_answers(all_problems: Iterator[Problem]) -> list[Problem]:
    """Returns the small networks."""
    print_header("a new model, with planning", "bpfix", "pyAgrum", "ratio")
    ratios, small = [], []
    for problem in all_problems:
        (ours, result), (theirs, marginals) = time_bpfix(problem), in_own_process(problem)
        for label, marginal in zip(result.labels, marginals or [], strict=False):
            np.testing.assert_allclose(result.distribution(label), marginal, atol=ROUNDING)
        if theirs < SLOW:
            small += [problem] * (result.model.origin.kind == "BIF file")
            continue
        ratios.append(theirs / ours)
        fails, over = ("", "") if marginals else ("fails after ", "over ")
        print_row(problem.name, readable(ours), fails + readable(theirs), f"{over}{ratios[-1]:.1f}×")
    print_row("geometric mean", "", "", f"{math.exp(np.log(ratios).mean()):.1f}×")
    return small


def new_evidence(problem: Problem) -> None:
    """Twenty samples give the states of the observed nodes."""
    model = bpfix.read_model(problem.path)
    nodes, engine = list(map(model.node_of, problem.evidence)), for_pyagrum(model)()
    rows = [
        {model.labels[node]: model.state_names[node][states[node]] for node in nodes}
        for states in bpfix.sample(model, 20).states
    ]
    times = side_by_side(
        lambda: [bpfix.infer(model, evidence=row).marginals for row in rows],
        lambda: [posteriors(engine, model.n_nodes, row) for row in rows],
        seconds=1,
    )
    print_ratio(problem.name, "pyAgrum", times, per=len(rows))


if __name__ == "__main__":
    gum.setNumberOfThreads(1)
    import scipy.linalg  # noqa: F401 - its BLAS has to be loaded to be limited

    with using_threads(1), threadpool_limits(1):
        small_networks = first_answers(problems(list(map(Path, sys.argv[1:]))))
        print_header("new evidence, on a model that both have seen", "bpfix", "peer", "ratio")
        for small_network in small_networks:
            new_evidence(small_network)
