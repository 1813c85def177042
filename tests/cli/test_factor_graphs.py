import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DATA, ROOT
from tables import dense

import bpfix

GARDEN = ROOT / "examples" / "garden.bif"
MODEL = bpfix.read_model(GARDEN)
SOAKED = ("--observe", "lawn=soaked")


def test_marginals_have_the_names_of_states_in_each_format(cli):
    wanted = bpfix.infer(MODEL, evidence={"lawn": "soaked"})
    rain = wanted.distribution("rain")
    assert f"rain       yes     {rain[0]:.6g}" in cli("infer", GARDEN, *SOAKED)[1]
    document = json.loads(cli("infer", GARDEN, *SOAKED, "--format", "json")[1])
    assert document["marginals"]["rain"] == pytest.approx({"yes": rain[0], "no": rain[1]})
    assert document["model"]["factors"] == 5
    for name, read in (("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)):
        assert cli("infer", GARDEN, *SOAKED, "--out", name)[0] == 0
        pd.testing.assert_frame_equal(read(name).iloc[:, :3], wanted.to_frame().iloc[:, :3])


def test_uai_result_files(cli):
    path = DATA / "cases" / "ternary.uai"
    words = cli("infer", path, "--format", "mar")[1].split()
    assert_allclose(np.array(words[1:], float), [2, 2, 6 / 21, 15 / 21, 3, 5 / 21, 7 / 21, 9 / 21])
    assert float(cli("infer", path, "--format", "pr")[1].split()[1]) == pytest.approx(np.log10(21))
    assert cli("infer", path, "--task", "map", "--format", "map")[1] == "MAP\n2 1 2\n"


def test_each_task(cli):
    def table(*arguments):
        return pd.read_csv(io.StringIO(cli("infer", GARDEN, *arguments, "--format", "csv")[1]))

    assert set(table("--task", "samples", *SOAKED).lawn) == {"soaked"}
    best = table("--task", "best", "--k", 3)
    assert_allclose(best.log_weight, bpfix.best_states(MODEL, 3).log_weights)
    assert table("--task", "map").state.tolist() == best.iloc[0, 1:].tolist()
    both = table("--task", "joint", "--variables", "rain,sky").set_index(["rain", "sky"]).probability
    assert both["yes", "grey"] == pytest.approx(0.425 * 0.4)
    assert table("--task", "entropy").entropy[0] == pytest.approx(bpfix.thermodynamics(MODEL).entropy)
    Path("cases.csv").write_text("id;Sky;lawn\nx;GREY;\ny;;dry\n")
    assert table("--cases", "cases.csv")["rain=yes"][0] == pytest.approx(0.4)


def test_the_new_tasks_on_spins(cli):
    path = ROOT / "examples" / "weather.csv"
    first, second = bpfix.read_model(path).labels[:2]
    for task in (["best"], ["entropy"], ["joint", "--variables", first, "--variables", second]):
        status, out, _ = cli("infer", path, "--task", *task)
        assert status == 0 and "exact" in out


def test_odd_states_are_observed_and_stay_text(cli):
    names = [[">=7.5", "=A1", "1,5"], ["None", "some"]]
    bpfix.write_model(bpfix.FactorGraph([3, 2], [], ["CO2", "x"], names), "m.uai")
    for state, text in zip(names[0], [">=7.5", "'=A1", '"1,5"'], strict=True):
        out = cli("infer", "m.uai", "--observe", f"CO2={state}", "--observe", "x=1,0", "--task", "samples")[1]
        assert out.split("\n")[1] == f"{text},None"
    Path("cases.csv").write_text("x\nNone\nNA\n")
    assert pd.read_csv(io.StringIO(cli("infer", "m.uai", "--cases", "cases.csv")[1]))["x=None"].tolist() == [
        1,
        0.5,
    ]


@pytest.mark.parametrize("n_states", [[2, 3, 1], [40] * 30, [3] * 400])
def test_plots(cli, n_states):
    bpfix.write_model(
        bpfix.FactorGraph(n_states, [], [f"${node}$^" for node in range(len(n_states))]), "m.uai"
    )
    assert cli("infer", "m.uai", "--plot", "m.png")[0] == 0
    assert Path("m.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--observe lawn=wet", "variable 'lawn' has no state 'wet'; its states are dry, damp, soaked"),
        (
            "--observe sky=clear --observe rain=yes",
            "variable 'rain' cannot be 'yes', given the other evidence",
        ),
        ("--observe lawn=dry,rain=yes", "repeat --observe"),
        ("--task joint", "--variables"),
        ("--task pairs", "needs an Ising model"),
        ("--method repair", "needs an Ising model"),
        ("--sign energy", "--sign has no effect"),
        ("--k 3", "--k has no effect"),
    ],
)
def test_refusals(refusal, arguments, cause):
    assert cause in refusal("infer", GARDEN, *arguments.split())


@pytest.mark.parametrize("name", ["garden.bif", "weather.csv", "frustrated_grid.uai"])
def test_a_small_file_needs_no_compiler(name, tmp_path):
    command = [sys.executable, "-m", "bpfix", "infer", ROOT / "examples" / name, "--format", "json"]
    out = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert json.loads(out)["log_z"] == pytest.approx(
        bpfix.infer(bpfix.read_model(command[4])).log_z, abs=1e-12
    )
    assert not list(tmp_path.rglob("*.nb[ic]"))


def test_an_approximation_of_a_small_file_is_compiled(cli, monkeypatch):
    monkeypatch.setattr("bpfix.cli.small_models.uncompiled", None)
    assert (
        cli("infer", ROOT / "examples" / "frustrated_grid.uai", "--max-width", 1, "--effort", 0.001)[0] == 0
    )


@pytest.mark.parametrize(
    ("setting", "cause"), [("kind=edge_removal", "needs an Ising model"), ("seed=0", "too wide")]
)
def test_a_sweep_leaves_out_what_it_cannot_measure(cli, setting, cause):
    bpfix.write_model(dense(70, 3).model, "models/wide.uai")
    shutil.copy(ROOT / "examples" / "weather.csv", "models")
    status, _, err = cli("run", "experiment=benchmark", "models.path=models", "parallel.n_jobs=1", setting)
    assert status == 0 and "left out wide.uai" in err and cause in err


def test_a_sweep_over_a_folder(cli):
    Path("models").mkdir()
    shutil.copy(GARDEN, "models")
    Path("models/garden.evidence.csv").write_text("node,state\nlawn,soaked\n")
    bpfix.write_model(dense(4, 3).model, "models/dense.uai.gz")
    cli("infer", "models/dense.uai.gz", "--format", "mar", "--out", "models/dense.MAR")
    Path("guesses.py").write_text(
        "import numpy as np, bpfix\n"
        "def first(model):\n    return bpfix.Result(np.eye(model.n_states.max())[[0] * model.n_nodes])\n"
    )
    settings = ["experiment=benchmark", "models.path=models", "parallel.n_jobs=1", "metrics=[kl,max_error]"]
    # The second run finds the references in the cache.
    for methods, folder in (("[exact]", "first"), ("[auto,kikuchi,guesses.first]", "run")):
        assert cli("run", *settings, f"sweep.method={methods}", "--out", folder)[0] == 0
    run = bpfix.experiments.load_results("run")
    rows = run.models.set_index(["file", "method"])
    truth = bpfix.infer(MODEL, evidence={"lawn": "soaked"}).marginals
    assert rows.l1_error["garden.bif", "guesses.first"] == pytest.approx(2 * (1 - truth[:, 0]).mean())
    assert rows.l1_error[:, "auto"].max() < 1e-11 and rows.l1_error[:, "kikuchi"].isna().all()
    assert run.model(run.models.iloc[-1]).n_observed == 1
    assert cli("plot", "run")[0] == cli("table", "run")[0] == 0
