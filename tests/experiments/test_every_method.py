"""Every method runs in a sweep, with the sweep's own BP and on a fair clock."""

import shutil
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BUDGETS, HARD_MODELS, ROOT, TINY, complete

import bpfix
from bpfix.compiled.cache import MachineCode
from bpfix.experiments import run
from bpfix.experiments.metrics import METRICS
from bpfix.inference.methods import METHODS

COMPARED = [*TINY, "kind=compare_methods"]
EVERY_METHOD = [
    f"sweep.method=[{','.join(METHODS)}]",
    f"metrics=[{','.join(METRICS)}]",
    *(f"{method}.{name}={value}" for method, options in BUDGETS.items() for name, value in options.items()),
]
MEASURES = ["l1_error", "log_z_error", "converged", "seconds", "max_error", "kl", "n_fixed_points"]


def assert_finite_or_refused(*overrides):
    """The only warning is a clear refusal, and it accounts for every row without numbers."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = run(*overrides, *EVERY_METHOD)
    said = [str(warning.message) for warning in caught]
    assert all("gave no answer" in line and "too strong" in line for line in said), said
    rows = results.models
    is_refused = rows["l1_error"].isna()
    assert set(rows["method"]) == set(METHODS)
    assert set(rows["method"][is_refused]) == {line.split()[0] for line in said}
    assert np.isfinite(rows.loc[~is_refused, MEASURES]).all(axis=None)
    assert results.summary["l1_error_n"].sum() == (~is_refused).sum()
    return said


def test_every_method_answers_in_a_sweep_of_dense_models(cli):
    assert not assert_finite_or_refused(*COMPARED, "graph.n=7", "n_models=1", "sweep.field_max=0.2")


@pytest.mark.parametrize("kind", HARD_MODELS)
@settings(max_examples=3)
@given(data=st.data())
def test_every_method_gives_finite_numbers_or_a_clear_refusal_in_a_sweep(tmp_path, monkeypatch, data, kind):
    monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
    Path("models").mkdir()
    suffix = "uai" if kind == "constrained" else "csv"  # one has zeros, the other any finite number
    for index in range(4):
        bpfix.write_model(data.draw(HARD_MODELS[kind]), f"models/{index}.{suffix}")
    runs = data.draw(st.sampled_from(["null", "3"]))
    assert_finite_or_refused(
        "experiment=benchmark", "models.path=models", "parallel.n_jobs=1", f"bp.n_runs={runs}"
    )


def test_residual_bp_takes_all_of_the_sweeps_bp_but_the_schedule(cli, refusal):
    residual = run(*COMPARED, "sweep.method=[bp,residual_bp]", "bp.schedule=parallel", "bp.max_iter=3").models
    plain = run(*COMPARED, "sweep.method=bp", "bp.schedule=residual", "bp.max_iter=3").models
    assert residual.query("method == 'residual_bp'")["l1_error"].tolist() == plain["l1_error"].tolist()
    for key in ("bp.schedule", "residual_bp.schedule"):
        assert f"{key} has no effect" in refusal(
            "run", *COMPARED, "sweep.method=residual_bp", f"{key}=random_nodes"
        )


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["bp.damping=0.3", "bp.max_iter=4", "bp.schedule=parallel", "bp.n_runs=5"],
        ["~graph", "graphs=[{_target_:bpfix.graphs.complete,n:5,bp:{max_iter:2}}]"],
    ],
    ids=["plain", "keys", "per graph"],
)
def test_methods_that_amount_to_bp_tie_with_it(cli, overrides):
    shutil.copy(ROOT / "examples" / "my_ideas.py", ".")
    methods = "sweep.method=[bp,my_ideas.scaled_bp,prune]", "scaled_bp.scale=1", "prune.n_removed=0"
    rows = run(*(key for key in COMPARED if key != "graph.n=5"), *methods, *overrides).models
    bp, scaled, pruned = (own[["l1_error", "converged"]].to_numpy() for _, own in rows.groupby("method"))
    assert bp.tolist() == scaled.tolist() == pruned.tolist()
    assert (bp[:, 1].mean() < 0.5) == bool(overrides)  # cut short by max_iter


def test_the_keys_of_bp_reach_a_users_method_or_criterion_on_its_own(cli, refusal):
    Path("mine.py").write_text(
        "def mine(model, bp): return bp(model)\n"
        "def score(model, bp):\n"
        "    assert bp(model).iterations.tolist() == [1] * 16\n"
        "    return model.couplings"
    )
    assert not run(*COMPARED, "sweep.method=mine.mine", "bp.max_iter=1").models["converged"].any()
    for user in (
        ["sweep.criterion=mine.score"],
        ["kind=compare_methods", "sweep.method=prune", "prune.criterion=mine.score"],
    ):
        assert cli("run", *TINY, *user, "bp.max_iter=1")[0] == 0
    assert "the sweep supplies it" in refusal("run", *COMPARED, "sweep.method=mine.mine", "mine.bp=1")


def test_outside_a_sweep_a_users_method_gets_the_default_bp_and_the_seed():
    model = complete(8, coupling_max=3)
    mine = bpfix.infer(model, lambda model, bp: bp(model, max_iter=2), seed=5)
    assert mine.marginals.tolist() == bpfix.infer(model, "bp", max_iter=2, seed=5).marginals.tolist()


def test_seconds_leave_out_a_kernel_that_only_some_models_load(cli, monkeypatch):
    """On a clock that stands still but for the loading."""
    now, load = [0.0], MachineCode.__init__

    def slow_load(*arguments):
        now[0] += 1
        return load(*arguments)

    monkeypatch.setattr(MachineCode, "__init__", slow_load)
    monkeypatch.setattr("bpfix.experiments.timing.time", SimpleNamespace(perf_counter=lambda: now[0]))
    Path("mine.py").write_text(
        "import bpfix\nfrom bpfix.compiled.kernels import kernel\n"
        "@kernel\ndef half(x): return x / 2\n"
        "def late(model): return bpfix.Result([half(1.0) if abs(model.couplings).max() > 1 else 0.5] * 5)"
    )
    seconds = run(*COMPARED, "sweep.method=[bp,mine.late]").models["seconds"]
    assert now[0] > 0 == seconds.max()


def test_a_method_of_ones_own_can_refuse_a_model(cli):
    Path("picky.py").write_text(
        "import bpfix\n"
        "def narrow(model):\n    return bpfix.exact(model, max_width=1)\n"
        "def broken(model):\n    return 1 / 0\n"
    )
    with pytest.warns(UserWarning, match="narrow"):
        rows = run(*COMPARED, "sweep.method=[bp,picky.narrow]").models
    assert rows["l1_error"].isna().tolist() == (rows["method"] != "bp").tolist()
    with pytest.raises(bpfix.BpfixError, match="ZeroDivisionError"):
        run(*COMPARED, "sweep.method=[bp,picky.broken]")
