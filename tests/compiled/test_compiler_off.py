"""With NUMBA_DISABLE_JIT=1, the same source runs in plain Python, where a debugger can step through it."""

import os
import pickle
import subprocess
import sys

from numpy.testing import assert_allclose

from bpfix.inference.methods import METHODS

CALLS = """
import numpy as np
import bpfix
from bpfix import graphs
from bpfix.inference.methods import METHODS

model, cold = (graphs.random_model(graphs.grid(2, 3), coupling_max=strength) for strength in (0.8, 500))
BRIEF = {"effort": 1e-5}
OPTIONS = {"tempering": BRIEF, "gibbs": BRIEF, "repair": {"max_width": 1, "max_clamped": 1}}
calls = {name: lambda n=name: bpfix.infer(model, n, **OPTIONS.get(n, {})).marginals for name in METHODS}
for schedule in ("random", "random_nodes", "parallel", "blocks"):
    calls[schedule] = lambda s=schedule: bpfix.belief_propagation(model, 3, schedule=s, damping=0.1).marginals
calls["logarithms"] = lambda: bpfix.exact(cold).marginals
calls["cold regions"] = lambda: bpfix.infer(cold.tempered(100), "kikuchi", max_iter=20).marginals
calls["sample"] = lambda: bpfix.sample(model, 5).spins
calls["best"] = lambda: bpfix.most_probable(model).spins
calls["annealing"] = lambda: bpfix.most_probable(model, max_width=1, **BRIEF).log_weight
calls["pairs"] = lambda: bpfix.correlations(model, [(0, 5)]).values
tables = bpfix.FactorGraph([17] * 3, [((i, i - 1 if i else 2), 1 + np.tri(17)) for i in range(3)])
calls["contraction"] = lambda: bpfix.infer(tables).marginals
calls["slices"] = lambda: bpfix.exact(tables.tempered(900), max_memory=2000).marginals
calls["samples of tables"] = lambda: bpfix.sample(tables, 5).states
calls["best of tables"] = lambda: bpfix.best_states(tables, 3).log_weights
calls["reweighting"] = lambda: bpfix.repair(model, 1, 0, max_samples=600).marginals
"""
RUN = "import pickle, sys; pickle.dump({name: call() for name, call in calls.items()}, sys.stdout.buffer)"


def test_plain_python_gives_the_compiled_answers():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    plain = pickle.loads(
        subprocess.check_output([sys.executable, "-W", "error", "-c", CALLS + RUN], env=environment)
    )
    compiled = {}
    exec(CALLS, compiled)
    assert set(METHODS) < set(plain)
    for name, call in compiled["calls"].items():
        assert_allclose(plain[name], call(), atol=1e-5, err_msg=name)
