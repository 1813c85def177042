"""A mean over fewer models than were asked for says so."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support import DATA, TINY

import bpfix
from bpfix import figures
from bpfix.experiments import load_results, run

pytestmark = pytest.mark.filterwarnings("ignore::bpfix.errors.BpfixWarning")
GRID = ["graph=grid", "graph.rows=2", "graph.cols=3", "sweep.coupling_class=general", "sweep.field_max=0.2"]
SWEEP = ["experiment=smoke", *GRID, "sweep.coupling_max=[0.5,2]", "n_models=12", "parallel.n_jobs=1"]
COMPARED = [*SWEEP, "kind=compare_methods", "sweep.method=[bp,tap]"]


@pytest.fixture
def picky(monkeypatch):
    """TAP refuses most models with couplings of up to 2, and none with couplings of up to 0.5."""
    monkeypatch.setattr("bpfix.inference.mean_field._STRONGEST", 1.7)


def n_accepted(results):
    rows = results.models.query("method == 'bp' and coupling_max == 2")
    n = sum(abs(results.model(row).couplings).max() <= 1.7 for _, row in rows.iterrows())
    assert 0 < n < 12
    return n


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_the_summary_and_the_table_count_the_models_that_were_not_refused(cli, picky):
    _, out, err = cli("run", *COMPARED)
    results = load_results(out.strip())
    n = n_accepted(results)
    assert f"({12 - n} of 12 models)" in err
    assert results.summary[["l1_error_n", "n_asked"]].to_numpy().tolist() == [[12, 12]] * 3 + [[n, 12]]
    assert results.summary["node_errors"].map(np.mean).tolist() == pytest.approx(
        results.summary["l1_error"].tolist()
    )

    *_, bp, tap = cli("table", results.folder)[1].splitlines()
    assert (bp.count("models"), tap.count(f"({12 + n} of 24 models)")) == (0, 4)
    assert (
        f"({n} of 12 models)"
        in cli("table", results.folder, "--by", "coupling_max,method", "--format", "latex")[1]
    )
    table = pd.read_csv(io.StringIO(cli("table", results.folder, "--format", "csv")[1]))
    assert table[["l1_error_n", "n_asked"]].to_numpy().tolist() == [[24, 24], [12 + n, 24]]


def test_every_figure_of_such_a_mean_says_so(cli, picky):
    runs = run(*COMPARED, "bp.damping=0,0.5", multirun=True)
    summary, n = runs.runs[0].summary, n_accepted(runs.runs[0])
    drawn = dict(figures.draw_all(summary) + figures.draw_across(runs.summary, runs.varying))
    for name, figure in drawn.items():
        assert (f"{12 + n} of 24" if name == "error_against_time" else f"{n} of 12") + " models" in words(
            figure
        ), name
    (ring,) = (line for line in drawn["marginal_error"].axes[0].lines if line.get_linestyle() == "None")
    assert ring.get_xydata().tolist() == [[2, summary["l1_error"].iloc[-1]]]

    by_file = dict(figures.draw_all(summary.assign(file=summary["coupling_max"].astype(str))))
    assert all("models" in words(figure) for figure in by_file.values())
    assert not any(
        " models" in words(figure) for _, figure in figures.draw_all(summary.query("coupling_max < 1"))
    )


def test_a_log_z_without_converged_runs_and_a_metric_without_a_value_are_counted(cli):
    Path("mine.py").write_text(
        "def some(result, reference): return 1 if result.model.fields[0] > 0 else None"
    )
    results = run(*SWEEP, "bp.max_iter=8", "metrics=mine.some")
    table, drawn = cli("table", results.folder)[1], dict(figures.draw_all(results.summary))
    for column in ("log_z_error", "some"):
        n = results.models.query("removed == 0 and criterion == 'bethe_opt'")[column].count()
        assert 0 < n < 24 and f"({n} of 24 models)" in table
        assert "of 12 models" in words(drawn[f"general_{column}"])
    assert " models" not in words(drawn["general_heatmaps"])


def test_a_method_that_refuses_every_model_is_still_listed(cli):
    folder = cli("run", *SWEEP, "kind=compare_methods", "sweep.method=exact", "exact.max_width=0")[1].strip()
    assert "| exact | (0 of 24 models) |" in cli("table", folder)[1]
    status, _, err = cli("plot", folder)
    assert (status, err) == (0, "")


def test_a_metric_cannot_take_the_name_of_a_count(refusal):
    Path("mine.py").write_text("def kl_n(result, reference): return 1")
    assert "column kl_n is taken" in refusal("run", *TINY, "metrics=[kl,mine.kl_n]")


def test_format_2_opens_whole_and_is_counted_from_its_models(cli):
    results = load_results(DATA / "format2")
    assert (len(results.summary), len(results.models)) == (2, 24)
    row = results.models.iloc[0]
    model = results.model(row)
    error = 2 * abs(bpfix.infer(model, "mean_field").marginals - bpfix.exact(model).marginals).mean()
    assert error == pytest.approx(row["l1_error"])
    assert "1 (8 of 12 models)" in cli("table", results.folder)[1]
    assert cli("plot", results.folder, "--out", "figures")[0] == 0

    shutil.copytree(results.folder, "alone", ignore=shutil.ignore_patterns("models.parquet"))
    assert " models" not in cli("table", "alone")[1]
    assert "(8 of 12 models)" in cli("table", "alone", results.folder)[1]
