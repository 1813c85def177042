import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import DATA, TINY, complete, enumerate_states, l1_error

import bpfix
from bpfix import BpfixError, graphs
from bpfix.experiments import load_results, run

BENCHMARK = ["experiment=benchmark", "models.path=models", "parallel.n_jobs=1"]


@pytest.mark.parametrize(
    ("name", "law"),
    [("gaussian", stats.norm(0, 2)), ("general", stats.uniform(-2, 4)), ("attractive", stats.uniform(0, 2))],
)
def test_couplings_follow_their_law(name, law):
    assert stats.kstest(complete(60, name, 2).couplings, law.cdf).pvalue > 0.001


def test_discrete_couplings_and_the_fields_follow_theirs():
    signs = complete(60, "binary", 2).couplings
    assert (set(signs), abs(signs.mean()) < 0.2) == ({-2, 2}, True)
    model = graphs.random_model(graphs.grid(30, 30), "constant", 2, 0.5, field_class="gaussian")
    assert set(model.couplings) == {2}
    assert stats.kstest(model.fields, stats.norm(0, 0.5).cdf).pvalue > 0.001


def test_a_users_ensemble_is_scaled_rebuilt_and_checked_against_its_fingerprint(cli):
    Path("mine.py").write_text("def degrees(rng, size, graph): return 1.0 + graph.edges.sum(axis=1)")
    results = run(*TINY, "sweep.coupling_class=mine.degrees", "sweep.field_class=constant")
    row = results.models.query("coupling_max == 2 and field_max == 0.5").iloc[0]
    model = results.model(row)
    assert (model.couplings == 2 + 2 * model.edges.sum(axis=1)).all() and set(model.fields) == {0.5}
    Path("mine.py").write_text(Path("mine.py").read_text().replace("1.0", "3.0"))
    with pytest.raises(BpfixError, match="not the one of this row"):
        results.model(row)


def test_another_random_stream_is_noticed(cli, monkeypatch):
    results = run(*TINY)
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.Philox(seed)))
    with pytest.raises(BpfixError, match="NumPy's random numbers"):
        results.model(results.models.iloc[0])


@pytest.mark.parametrize(
    ("body", "cause"),
    [("[1.0]", "must give 10 numbers"), ("1 / 0", "ZeroDivision"), ("[float('nan')] * size", "finite")],
)
def test_a_faulty_ensemble_is_named(cli, body, cause):
    Path("mine.py").write_text(f"def draw(rng, size): return {body}")
    status, _, err = cli("run", *TINY, "sweep.coupling_class=mine.draw")
    assert (status, "mine.draw" in err, cause in err, "Traceback" in err) == (2, True, True, False)


@pytest.fixture
def folder(cli):
    Path("models").mkdir()
    written = {name: complete(6, seed=seed) for seed, name in enumerate(["a.uai", "b.uai", "c.csv"])}
    for name, model in written.items():
        bpfix.write_model(model, f"models/{name}")
    return written


def test_a_benchmark_takes_the_answers_and_evidence_beside_a_file_and_skips_what_it_cannot_read(cli, folder):
    Path("models/a.uai.MAR").write_text("MAR\n6" + " 2 0.25 0.75" * 6)
    Path("models/a.PR").write_text("PR\n2.0\n")
    Path("models/b.uai.evid").write_text("1 2 1")
    Path("models/broken.uai").write_text("MARKOV\n3\n2 2")
    status, out, err = cli("run", *BENCHMARK, "sweep.method=[exact,bp]")
    assert (status, err.count("left out"), "broken.uai" in err) == (0, 1, True)

    results = load_results(out.strip())
    rows = results.models.set_index(["file", "method"], drop=False)
    marginals, log_z, _ = enumerate_states(folder["a.uai"])
    assert rows.loc[("a.uai", "exact"), "l1_error"] == pytest.approx(l1_error(marginals, 0.75))
    assert rows.loc[("a.uai", "exact"), "log_z_error"] == pytest.approx(abs(log_z - math.log(100)))
    assert rows.loc[("c.csv", "exact"), "l1_error"] < 1e-12
    observed = results.model(rows.loc["b.uai", "bp"])
    assert observed.observed.tolist() == [0, 0, 1, 0, 0, 0]
    assert cli("plot", results.folder)[0] == cli("table", results.folder)[0] == 0


def test_an_edited_file_or_answer_is_computed_again(cli, folder):
    command = "run", *BENCHMARK, "sweep.method=bp"
    cli(*command)
    bpfix.write_model(complete(6, seed=9), "models/a.uai")
    Path("models/b.uai.PR").write_text("PR 1")
    assert "1 cached, 2 to compute" in cli(*command)[2]


def test_a_method_that_refuses_a_file_leaves_nulls(cli, folder):
    bpfix.write_model(complete(40, coupling_max=0.1), "models/wide.uai")
    Path("models/wide.uai.MAR").write_text("MAR 40" + " 2 0.5 0.5" * 40)
    _, out, err = cli("run", *BENCHMARK, "sweep.method=[exact,bp]")
    assert "exact gave no answer on wide.uai" in err
    summary = load_results(out.strip()).summary
    assert summary[summary["l1_error"].isna()][["file", "method"]].to_numpy().tolist() == [
        ["wide.uai", "exact"]
    ]
    assert cli("plot", out.strip())[0] == 0


def test_edges_are_removed_from_files_too(cli, folder):
    results = run(*BENCHMARK, "kind=edge_removal", "sweep.n_steps=3")
    row = results.models.query("file == 'a.uai' and criterion == 'bethe_opt'").iloc[-1]
    on_tree = enumerate_states(bpfix.prune(folder["a.uai"]))[0]
    assert row["l1_error"] == pytest.approx(l1_error(on_tree, enumerate_states(folder["a.uai"])[0]), abs=1e-5)
    assert cli("plot", results.folder)[0] == 0


def test_a_sweep_takes_the_form_of_its_matrices(cli):
    Path("models").mkdir()
    shutil.copy(DATA / "cases" / "symmetric_q.csv", "models")
    convention = ["models.sign=energy", "models.states=binary", "models.form=quadratic", "models.beta=-1"]
    results = run(*BENCHMARK, *convention, "sweep.method=bp")
    assert enumerate_states(results.model(results.models.iloc[0]))[1] == pytest.approx(3.630978)


def test_a_benchmark_needs_a_folder_with_models(refusal):
    Path("models").mkdir()
    assert "models.path needs a value" in refusal("run", "experiment=benchmark")
    assert "no model" in refusal("run", *BENCHMARK)
    assert "does not exist" in refusal("run", "experiment=benchmark", "models.path=nowhere")
    assert "no effect" in refusal("run", *BENCHMARK, "sweep.coupling_max=1")


def test_a_folder_of_version_1_joins_a_new_one(cli):
    shutil.copytree(DATA / "format1", "runs/old")
    run(*TINY, "bp.damping=0.5", out="runs/new")
    both = load_results("runs")
    assert "bp.damping" in both.varying and set(both.summary["field_class"]) == {"uniform"}
    assert (
        both.model(both.models.iloc[-1]).n_nodes
        == next(iter(both.runs[1].provenance["graphs"].values()))["n_nodes"]
    )
    assert cli("plot", "runs")[0] == cli("table", "runs")[0] == 0
