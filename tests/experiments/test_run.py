from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import DATA, ROOT, TINY, assert_same_tables, enumerate_states, l1_error

from bpfix import belief_propagation, prune
from bpfix.experiments import load_results

KEYS = ["graph", "coupling_class", "field_class", "field_max", "coupling_max", "criterion", "removed"]


def test_rows_follow_the_protocol_and_rebuild_their_models(cli):
    cli("run", *TINY, "bp.max_iter=12", "--out", "run")
    results = load_results("run")
    assert len(results.models) == 8 * 3 * 2 * 7
    assert results.models["log_z_error"].isna().any()
    for _, row in results.models.iloc[::5].iterrows():
        model = results.model(row)
        marginals, log_z, _ = enumerate_states(model)
        runs = belief_propagation(
            prune(model, row["criterion"], row["removed"]),
            16,
            12,
            schedule="random_nodes",
            seed=row["model_seed"],
        )
        log_z_error = np.abs(runs.log_z - log_z)[runs.converged].mean() if runs.converged.any() else np.nan
        expected = [
            l1_error(runs.marginals, marginals),
            log_z_error,
            runs.converged.mean(),
            runs.iterations.mean(),
        ]
        assert row[["l1_error", "log_z_error", "converged", "iterations"]].tolist() == pytest.approx(
            expected, nan_ok=True
        )


def test_the_summary_holds_means_and_standard_errors(cli):
    cli("run", *TINY, "bp.max_iter=12", "--out", "run")
    results = load_results("run")
    groups = results.models.groupby(KEYS)
    expected = groups[["l1_error", "log_z_error", "converged", "iterations"]].mean()
    expected = expected.join(groups[["l1_error", "log_z_error"]].sem().add_suffix("_sem"))
    expected = expected.join(groups[["l1_error", "log_z_error"]].count().add_suffix("_n")).assign(n_asked=3)
    pd.testing.assert_frame_equal(results.summary.set_index(KEYS), expected, check_like=True)
    assert (results.provenance["format_version"], results.config["n_models"]) == (3, 3)
    assert "numba" in results.provenance["versions"]


def test_a_widened_sweep_computes_only_what_is_new_and_gets_the_same_numbers(cli):
    cli("run", *TINY, "sweep.criterion=chow_liu", "sweep.field_max=0.5", "n_models=2", "--out", "part")
    assert "8 cached, 40 to compute" in cli("run", *TINY, "--dry-run")[1]
    cli("run", *TINY, "--out", "widened")
    cli("run", *TINY, "cache_dir=other", "parallel.n_jobs=2", "--out", "fresh")
    assert_same_tables("widened", "fresh")
    assert " 0 to compute" in cli("run", *TINY, "n_models=1", "--out", "narrowed")[2]


@pytest.mark.parametrize("override", ["seed=1", "bp.tol=1e-4", "bp.n_runs=8", "graph.n=4"])
def test_whatever_changes_the_numbers_misses_the_cache_and_gets_its_own_folder(cli, override):
    first, (_, second, report) = cli("run", *TINY)[1], cli("run", *TINY, override)
    assert "; 0 cached" in report
    assert len({first, second, "results/smoke\n"}) == 3


def test_workers_and_cache_are_no_part_of_a_runs_identity(cli):
    assert cli("run", "experiment=smoke", "parallel.n_jobs=1", "cache_dir=c", "--dry-run")[1].endswith(
        "results/smoke\n"
    )


def test_a_folder_with_another_run_is_refused(cli, refusal):
    cli("run", *TINY, "--out", "run")
    before = Path("run/summary.parquet").read_bytes()
    assert "different run" in refusal("run", *TINY, "seed=1", "--out", "run")
    assert Path("run/summary.parquet").read_bytes() == before
    Path("run/config.yaml").write_text("somebody: else")
    assert "different run" in refusal("run", *TINY, "--out", "run")


def test_a_users_graph_is_cached_by_its_content(cli):
    overrides = "experiment=smoke", "n_models=2", "parallel.n_jobs=1", "graph=file", "graph.path=my é.csv"
    Path("my é.csv").write_text("source,target\na,b\nb,c\nc,a\nd,e")
    first = cli("run", *overrides)[1].strip()
    assert set(load_results(first).summary["removed"]) == {0, 1}
    Path("my é.csv").write_text("source,target\na,b\nb,c\nc,a\nd,e\nd,a")
    _, second, report = cli("run", *overrides)
    assert "; 0 cached" in report
    assert second.strip() != first


def test_methods_see_the_same_models(cli):
    overrides = (
        "experiment=methods",
        "graph=grid",
        "graph.rows=3",
        "n_models=2",
        "sweep.coupling_max=1",
        "parallel.n_jobs=1",
    )
    cli(
        "run",
        *overrides,
        "sweep.method=[exact,bp,repair]",
        "repair.max_width=1",
        "repair.max_clamped=1",
        "--out",
        "run",
    )
    results = load_results("run")
    errors = results.summary.groupby("method")["l1_error"].mean()
    assert 0 == errors["exact"] < errors["repair"] < errors["bp"]
    assert results.models["model_seed"].nunique() == 8
    assert results.summary["node_errors"].map(np.mean).tolist() == pytest.approx(
        results.summary["l1_error"].tolist()
    )


def test_format_1_opens_whole(cli, refusal):
    results = load_results(DATA / "format1")
    assert (len(results.summary), len(results.models)) == (8, 16)
    tree = results.models.iloc[3]
    model = results.model(tree)
    error = l1_error(enumerate_states(prune(model, tree["criterion"]))[0], enumerate_states(model)[0])
    assert error == pytest.approx(tree["l1_error"], abs=1e-5)
    assert cli("plot", DATA / "format1", "--out", "figures")[0] == 0
    assert "different run" in refusal("plot", ROOT / "results" / "paper", "--out", "figures")


def test_tables_that_cannot_be_read_get_a_clear_message(refusal):
    assert "has no summary.parquet" in refusal("plot", ".")
    table = pq.read_table(DATA / "format1" / "summary.parquet")
    pq.write_table(table.replace_schema_metadata({"bpfix": '{"format_version": 99}'}), "summary.parquet")
    assert "format version 99" in refusal("plot", ".")
    pq.write_table(table.replace_schema_metadata(), "summary.parquet")
    assert "not written by bpfix" in refusal("compare", ".")
