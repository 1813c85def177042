"""Naive references, which share no code with bpfix, and generators of models."""

import itertools
import json
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import strategies as st
from scipy.special import logsumexp

from bpfix import IsingModel, graphs, read_model
from bpfix.model.constraints import Constraints

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
SPINS = np.array([-1.0, 1.0])
TINY = ["experiment=smoke", "graph.n=5", "n_models=3", "sweep.coupling_max=[0.5,2]", "parallel.n_jobs=1"]
each_libdai_case = pytest.mark.parametrize(
    "case", json.loads((DATA / "libdai.json").read_text()), ids=lambda case: case["name"]
)


def libdai_model(case):
    return IsingModel(case["edges"], case["J"], case["theta"])


def complete(n, coupling_class="general", coupling_max=1.0, field_max=0.5, seed=0):
    return graphs.random_model(graphs.complete(n), coupling_class, coupling_max, field_max, seed)


def all_states(model, evidence=None):
    """The states that agree with the evidence, and their log-weights without the constant."""
    x = np.array(list(itertools.product(SPINS, repeat=model.n_nodes)))
    observed = {node: spin for node, spin in enumerate(model.observed) if spin}
    for node, spin in (observed | (evidence or {})).items():
        x = x[x[:, node] == spin]
    return x, x @ model.fields + x[:, model.edges].prod(axis=2) @ model.couplings


def enumerate_states(model, evidence=None):
    """Marginals, log Z and edge marginals, by summing over all states."""
    x, energy = all_states(model, evidence)
    p = np.exp(energy - logsumexp(energy))
    pairs = [[[p @ ((x[:, i] == a) & (x[:, j] == b)) for b in SPINS] for a in SPINS] for i, j in model.edges]
    return p @ (x > 0), logsumexp(energy) + model.constant, np.reshape(pairs, (-1, 2, 2))


def textbook_bp(model, sweeps, schedule, damping=0.0, senders=None):
    """Eq. 3 and 4 with a normalised vector per message, from uniform messages."""
    forward = [
        (i, j, coupling) for (i, j), coupling in zip(model.edges.tolist(), model.couplings, strict=True)
    ]
    order = forward + [(j, i, coupling) for i, j, coupling in reversed(forward)]
    order = sorted(order, key=lambda message: senders.index(message[0])) if senders else order
    messages = {(i, j): np.full(2, 0.5) for i, j, _ in order}

    def belief(node, source, without=None):
        incoming = [message for (k, i), message in source.items() if i == node and k != without]
        return np.prod([np.exp(model.fields[node] * SPINS), *incoming], axis=0)

    for _ in range(sweeps):
        source = dict(messages) if schedule == "parallel" else messages
        for i, j, coupling in order:
            new = belief(i, source, without=j) @ np.exp(coupling * np.outer(SPINS, SPINS))
            messages[i, j] = damping * messages[i, j] + (1 - damping) * new / new.sum()
    return np.array([belief(i, messages)[1] / belief(i, messages).sum() for i in range(model.n_nodes)])


def as_graph(model):
    graph = nx.empty_graph(model.n_nodes)
    graph.add_edges_from(model.edges.tolist())
    return graph


def l1_error(marginals, truth):
    return 2 * np.abs(marginals - truth).mean()


def assert_same_tables(first, second):
    for name in ("models.parquet", "summary.parquet"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(Path(f) / name) for f in (first, second)), check_exact=True
        )


@st.composite
def models(draw, max_nodes=7, strength=3.0, forest=False):
    """Any graph (none or all of the edges, disconnected, either direction), with zeros and ties."""
    n = draw(st.integers(1, max_nodes))
    if forest:
        pairs = [(draw(st.integers(0, node - 1)), node) for node in range(1, n) if draw(st.integers(0, 5))]
    else:
        pairs = [pair for pair in itertools.combinations(range(n), 2) if draw(st.integers(0, 3))]
    edges = [pair[::-1] if draw(st.booleans()) else pair for pair in draw(st.permutations(pairs))]
    number = st.floats(-strength, strength, allow_subnormal=False) | st.sampled_from([0, 1, -1, strength])
    couplings, fields = (draw(st.lists(number, min_size=size, max_size=size)) for size in (len(edges), n))
    return IsingModel(edges, couplings, fields)


@st.composite
def observed_models(draw, **options):
    """Those of `models`, with evidence on any number of nodes."""
    model = draw(models(**options))
    return model.condition(draw(st.dictionaries(st.integers(0, model.n_nodes - 1), st.sampled_from([-1, 1]))))


def hard_core(edges, n_nodes, folder):
    """No two neighbours are both +1, and all other states are alike; read from a UAI file with zeros."""
    scopes = "".join(f"2 {i} {j}\n" for i, j in edges)
    path = Path(folder, "hard_core.uai")
    path.write_text(
        f"MARKOV\n{n_nodes}\n{'2 ' * n_nodes}\n{len(edges)}\n{scopes}" + "4 1 1 1 0\n" * len(edges)
    )
    return read_model(path)


@st.composite
def constrained_models(draw, **options):
    """Those of `observed_models`, with hard zeros that spare one state that agrees with the evidence."""
    model = draw(observed_models(**options))
    spin = st.sampled_from([-1, 1])
    spared = np.array([seen or draw(spin) for seen in model.observed])
    zeros = [
        (edge, a, b)
        for edge, (i, j) in enumerate(model.edges)
        for a, b in itertools.product([-1, 1], repeat=2)
        if (a, b) != (spared[i], spared[j]) and not draw(st.integers(0, 2))
    ]
    zeros = np.array(zeros, np.int64).reshape(-1, 3)
    return model.constrained(Constraints(zeros[:, 0], zeros[:, 1:], np.zeros(len(zeros))))


@st.composite
def dense_models(draw):
    coupling_class = draw(st.sampled_from(["attractive", "general", "binary"]))
    strength, field = draw(st.sampled_from([0.1, 0.5, 3])), draw(st.sampled_from([0, 0.5]))
    return complete(draw(st.integers(5, 10)), coupling_class, strength, field, draw(st.integers(0, 99)))


@st.composite
def extreme_models(draw):
    """Couplings and fields on a few scales, which may be hundreds of orders apart."""
    model = draw(observed_models())
    scales = st.sampled_from([1e-320, 1e-300, 1e-30, 1e-8, 1, 30, 1e3, 1e8, 1e17, 1e40, 1e160, 1e300])
    scale = st.sampled_from(draw(st.lists(scales, min_size=1, max_size=3)))
    couplings, fields = ([value * draw(scale) for value in values] for values in model.arrays[1:])
    return IsingModel(model.edges, couplings, fields, observed=model.observed)


HARD_MODELS = {
    "dense": dense_models(),
    "strong": models(strength=1000),
    "constrained": constrained_models(),
    "extreme": extreme_models(),
}
# Methods' options that are quick, and too small to be exact.
NARROW, BRIEF = {"max_width": 1, "max_clamped": 1}, {"effort": 0.001}
BUDGETS = {"auto": NARROW | BRIEF, "repair": NARROW, "tempering": BRIEF, "gibbs": BRIEF}


# Long enough to be hit midway: 64 tasks of some 30 ms each.
SWEEP = [
    "sweep.coupling_class=general",
    "sweep.coupling_max=2",
    "sweep.field_max=0.2",
    "n_models=64",
    "bp.max_iter=500",
]


def wait_until(condition):
    for _ in range(12_000):
        if result := condition():
            return result
        time.sleep(0.01)
    raise TimeoutError


def start_sweep(start, folder, *overrides):
    process = start("bpfix", "run", *SWEEP, "parallel.n_jobs=2", *overrides, "--out", "run")
    wait_until(lambda: len(list(folder.glob("cache/*/*.parquet"))) >= 4 or process.poll() is not None)
    assert process.poll() is None, process.stderr.read()
    return process, psutil.Process(process.pid).children(recursive=True)
