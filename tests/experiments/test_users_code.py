import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, TINY, assert_same_tables

from bpfix.experiments import load_results
from bpfix.experiments.tasks import ALGORITHM

METHODS = [*TINY, "kind=compare_methods"]


def errors(folder, column, value):
    rows = load_results(folder.strip()).models
    return rows[rows[column] == value]["l1_error"].tolist()


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("edited", ["mine.py", "tools/sign.py"])
def test_an_edited_criterion_gives_new_numbers(cli, n_jobs, edited):
    Path("tools").mkdir()
    Path("tools/sign.py").write_text("SIGN = +1")
    Path("mine.py").write_text(
        "from tools.sign import SIGN\ndef score(m): return +1 * SIGN * abs(m.couplings)"
    )
    command = "run", *TINY, f"parallel.n_jobs={n_jobs}", "sweep.criterion=[bethe_opt,mine.score]"
    first = cli(*command)[1]
    assert errors(first, "criterion", "mine.score") == errors(first, "criterion", "bethe_opt")
    assert " 0 to compute" in cli(*command)[2]

    Path(edited).write_text(Path(edited).read_text().replace("+1", "-1"))  # same size, same second
    _, second, report = cli(*command)
    assert "24 cached, 24 to compute" in report
    assert errors(second, "criterion", "mine.score") != errors(first, "criterion", "mine.score")
    sources = load_results(second.strip()).provenance["sources"]
    assert sources == {"mine": Path("mine.py").read_text(), "tools.sign": Path("tools/sign.py").read_text()}


def test_an_edit_to_bpfix_gives_new_numbers_and_a_wheels_layout_is_the_same_version(cli, tmp_path):
    first = cli("run", *TINY, "--out", "first")[1]
    shutil.copytree(ROOT / "bpfix", "site/bpfix", ignore=shutil.ignore_patterns("*.pyc", "*.tmp"))
    shutil.copytree(ROOT / "conf", "site/bpfix/conf")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, "-B", *arguments], env=environment, text=True)

    file, version = python(
        "-c", "from bpfix.experiments import tasks as t; print(t.__file__, t.ALGORITHM)"
    ).split()
    assert (Path(file).is_relative_to(tmp_path), version) == (True, ALGORITHM)
    criteria = Path("site/bpfix/inference/pruning/criteria.py")
    criteria.write_text(criteria.read_text("utf-8").replace("return np.abs(", "return -np.abs("), "utf-8")
    second = python("-m", "bpfix", "run", *TINY, "--out", "second")
    assert errors(second, "criterion", "bethe_opt") != errors(first, "criterion", "bethe_opt")
    assert errors(second, "criterion", "chow_liu") == errors(first, "criterion", "chow_liu")


def test_the_example_file_runs_on_any_number_of_workers_and_is_drawn(cli):
    shutil.copy(ROOT / "examples" / "my_ideas.py", ".")
    for n_jobs in (1, 2):
        overrides = (
            f"parallel.n_jobs={n_jobs}",
            f"cache_dir={n_jobs}",
            "sweep.criterion=my_ideas.belief_covariance",
        )
        assert cli("run", *TINY, *overrides, "--out", f"run{n_jobs}")[0] == 0
    assert_same_tables("run1", "run2")

    folder = cli("run", *METHODS, "sweep.method=[bp,my_ideas.scaled_bp]", "scaled_bp.scale=0")[1].strip()
    results = load_results(folder)
    assert results.config["my_ideas.scaled_bp"] == {"scale": 0.0}
    assert results.summary.groupby("method")["log_z_error"].count().tolist() == [8, 0]
    assert cli("plot", folder)[0] == 0


def test_a_random_criterion_is_independent_of_the_couplings(cli):
    Path("mine.py").write_text(
        "import numpy\ndef coin(m, seed): return numpy.random.default_rng(seed).random(10)"
    )
    folder = cli("run", *TINY, "sweep.coupling_class=attractive", "sweep.criterion=[bethe_opt,mine.coin]")[1]
    assert errors(folder, "criterion", "mine.coin") != errors(folder, "criterion", "bethe_opt")


def test_a_criterion_inside_a_methods_options_is_part_of_the_key(cli):
    command = "run", *METHODS, "sweep.method=prune", "prune.criterion=mine.score", "prune.n_removed=3"
    folders = []
    for sign in "+-":
        Path("mine.py").write_text(f"def score(model): return {sign}abs(model.couplings)")
        folders.append(cli(*command)[1])
    assert errors(folders[0], "method", "prune") != errors(folders[1], "method", "prune")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_exception_names_the_function_and_the_model(cli, n_jobs):
    Path("mine.py").write_text(
        "import bpfix\ndef fragile(model):\n"
        "    assert abs(model.couplings).max() < 1, 'too strong'\n    return bpfix.exact(model)"
    )
    status, _, err = cli("run", *METHODS, "sweep.method=mine.fragile", f"parallel.n_jobs={n_jobs}")
    line = err.splitlines()[-1]
    assert (status, "Traceback" in err) == (2, False)
    assert line.startswith("bpfix: error: mine.fragile failed on model ")
    assert "coupling_max=2.0, model_seed=" in line
    assert line.endswith("AssertionError: too strong (mine.py, line 3)")


@pytest.mark.parametrize(
    ("text", "overrides", "cause"),
    [
        ("", ["sweep.criterion=missing.f"], "No module named 'missing'"),
        ("", ["sweep.criterion=mine.f"], "has no attribute 'f'"),
        ("def f(:", ["sweep.criterion=mine.f"], "SyntaxError"),
        ("f = 3", ["sweep.criterion=mine.f"], "must be a function"),
        ("def f(model, alpha): ...", ["sweep.criterion=mine.f"], "needs a value for f.alpha"),
        ("def f(model): ...", ["sweep.criterion=mine.f", "f.alpha=1"], "f.alpha has no effect on mine.f"),
    ],
)
def test_code_that_cannot_run_is_refused_before_any_work(refusal, text, overrides, cause):
    Path("mine.py").write_text(text)
    assert cause in refusal("run", *TINY, *overrides)


def test_a_sweep_sets_any_methods_options(cli):
    command = "run", *METHODS, "sweep.method=[convex,trw]"
    plain, (_, changed, report) = cli(*command)[1], cli(*command, "convex.preset=trw")
    assert "24 cached, 24 to compute" in report
    assert (
        errors(changed, "method", "convex")
        == errors(plain, "method", "trw")
        != errors(plain, "method", "convex")
    )
    assert cli(*command, "convex.max_iter=1000")[1] == plain
    assert pd.read_parquet(Path(plain.strip(), "summary.parquet"))["converged"].eq(1).all()


EXTENDED = "import importlib, pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\n"
HIDDEN_IMPORTS = {
    "path": EXTENDED + "import hidden\ndef score(m): return hidden.SIGN * abs(m.couplings)",
    "restored": EXTENDED
    + "from hidden import SIGN\nsys.path.pop(0)\ndef score(m): return SIGN * abs(m.couplings)",
    "inside": EXTENDED + "def score(m):\n    import hidden\n    return hidden.SIGN * abs(m.couplings)",
    "computed": EXTENDED
    + "h = importlib.import_module('hid' + 'den')\ndef score(m): return h.SIGN * abs(m.couplings)",
}


@pytest.fixture
def helpers(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lib").mkdir()
    Path("lib/hidden.py").write_text("from deeper import SIGN")
    Path("lib/deeper.py").write_text("SIGN = +1")


@pytest.mark.parametrize(("way", "n_jobs"), [*((way, 1) for way in HIDDEN_IMPORTS), ("path", 2)])
def test_an_edit_to_a_helper_that_only_running_the_file_finds_gives_new_numbers(cli, helpers, way, n_jobs):
    Path("mine.py").write_text(HIDDEN_IMPORTS[way])
    command = "run", *TINY, f"parallel.n_jobs={n_jobs}", "sweep.criterion=[bethe_opt,mine.score]"
    first = cli(*command)[1]
    assert errors(first, "criterion", "mine.score") == errors(first, "criterion", "bethe_opt")
    assert " 0 to compute" in cli(*command)[2]

    Path("lib/deeper.py").write_text("SIGN = -1")
    _, second, report = cli(*command)
    assert "24 cached, 24 to compute" in report
    assert errors(second, "criterion", "mine.score") != errors(first, "criterion", "mine.score")
    assert set(load_results(second.strip()).provenance["sources"]) == {"mine", "hidden", "deeper"}


def test_a_helper_that_only_running_the_function_finds_is_refused(cli, helpers):
    Path("mine.py").write_text(
        EXTENDED + "def score(m): return importlib.import_module('deeper').SIGN * m.couplings"
    )
    for _ in range(2):
        status, _, err = cli("run", *TINY, "sweep.criterion=mine.score")
        assert (status, "deeper.py was found only while your function ran" in err) == (2, True)
    assert not list(Path().glob("cache/*/*"))
