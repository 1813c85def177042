import resource
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import complete

from bpfix import BpfixError, FactorGraph, TooWideError, belief_propagation, exact, graphs, infer, memory
from bpfix.inference.exact.limits import Budget
from bpfix.inference.exact.plans import cheapest_plan


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "2000000000"}),
        ("0::/", {"memory.max": "2000000000"}),
        ("0::/job", {"job/memory.max": "max", "job/memory.high": "2000000000"}),
        ("4:memory:/on/the/host", {"memory/memory.limit_in_bytes": "2000000000"}),
    ],
)
def test_a_control_group_limits_the_memory(tmp_path, monkeypatch, line, files):
    for name, text in ({"../../../proc/self/cgroup": f"2:cpu:/x\n{line}"} | files).items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    monkeypatch.setattr("bpfix.control_groups._ROOT", tmp_path)
    with pytest.raises(BpfixError, match=r"needs 3\.\d+ GB of memory; this process has [01]\.\d+ GB left"):
        belief_propagation(complete(10), 4 * 10**6)


def test_slurm_limits_it(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1000")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert memory.spare_memory() < 2000 * 2**20


def test_ulimit_limits_it():
    script = "from bpfix.memory import spare_memory; print(spare_memory())"
    spare = subprocess.check_output(
        [sys.executable, "-c", script],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert 0 < float(spare) < 1e9


def test_exact_inference_keeps_within_what_is_left(monkeypatch):
    strip = graphs.random_model(graphs.grid(15, 30))  # 100 MB in one piece
    whole = exact(strip)
    for module in ("bpfix.memory", "bpfix.inference.exact.limits"):
        monkeypatch.setattr(f"{module}.spare_memory", lambda: 4e7)
    assert_allclose(exact(strip).marginals, whole.marginals, atol=1e-14)
    assert cheapest_plan(complete(24), Budget()).slices.segments.n_bytes < 2.8e7
    with pytest.raises(TooWideError, match=r"budget of 0\.026"):
        exact(complete(24, coupling_max=100))


def test_a_shared_table_is_counted_for_each_factor():
    table = np.ones((2000, 2000))
    chain = FactorGraph([2000] * 10_000, [((node, node + 1), table) for node in range(9_999)])
    with pytest.raises(BpfixError, match="contracting these tables needs 1,279"):
        infer(chain)


def test_the_default_method_approximates_what_does_not_fit(monkeypatch):
    for module in ("bpfix.memory", "bpfix.inference.exact.limits"):
        monkeypatch.setattr(f"{module}.spare_memory", lambda: 4e7)
    monkeypatch.setattr("bpfix.inference.exact.plans._MOST_FOR_SPINS", 0)  # or it would be sliced
    result = infer(complete(24, coupling_max=0.2), accuracy=0.01)
    assert (result.exact, result.converged) == (False, True)
