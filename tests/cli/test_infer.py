import json
from pathlib import Path

import numba
import pandas as pd
import pytest

import bpfix
from bpfix import graphs
from bpfix.cli.progress import compilation_notice

PAIR = "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4"


@pytest.fixture(autouse=True)
def files(cli):
    Path("pair.uai").write_text(PAIR)
    Path("pair.evid").write_text("1 0 1")
    Path("odd.csv").write_text(
        "source,target,coupling\n=A1,$x^$,1\n$x^$,Zürich,2\nZürich,=A1,-1", encoding="utf-8"
    )


def test_json(cli):
    answer = json.loads(cli("infer", "pair.uai", "--evidence", "pair.evid", "--format", "json")[1])
    assert (answer["method"], answer["exact"], answer["converged"]) == ("exact", True, True)
    assert answer["marginals"] == pytest.approx({"0": 1, "1": 4 / 7})
    assert answer["log_z"] == pytest.approx(1.945910149)


def test_uai_results_name_their_method_on_stderr(cli):
    assert cli("infer", "pair.uai", "--format", "mar")[1] == "MAR\n2 2 0.3 0.7 2 0.4 0.6\n"
    _, out, err = cli("infer", "pair.uai", "--format", "pr", "--method", "bp")
    assert (out, err.split(";")[0]) == ("PR\n1\n", "method: bp (approximate, converged)")
    Path("single.uai").write_text("MARKOV 2 1 2 1 2 0 1 2 1 3")
    assert cli("infer", "single.uai", "--format", "mar")[1] == "MAR\n2 1 1 2 0.25 0.75\n"


def test_csv_follows_the_suffix_and_keeps_formulas_as_text(cli):
    cli("infer", "odd.csv", "--out", "answers/odd.csv")
    table = pd.read_csv("answers/odd.csv")
    assert table["node"].tolist() == ["'=A1", "$x^$", "Zürich"]
    assert set(table["method"]) == {"exact"}


def test_an_unconverged_answer_says_so(cli):
    assert "(approximate, NOT converged)" in cli("infer", "pair.uai", "--method", "bp", "--max-iter", "1")[1]


def test_a_wide_model_is_answered_approximately_or_refused(cli, refusal):
    bpfix.write_model(graphs.random_model(graphs.grid(14, 14), coupling_max=0.5), "grid.uai")
    out = cli("infer", "grid.uai", "--max-width", 2, "--max-clamped", 0, "--plot", "grid.png")[1]
    assert out.startswith("method: compressed (approximate, converged); estimated mean ℓ₁ error ")
    assert (" ± " in out.splitlines()[1], out.splitlines()[4].endswith("standard error")) == (True, True)
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")
    assert "width is 14" in refusal("infer", "grid.uai", "--max-width", 2, "--method", "exact")


def test_errors_are_in_every_format_and_a_hopeless_answer_says_what_to_raise(cli):
    bpfix.write_model(graphs.random_model(graphs.random_regular(600, 6), coupling_max=10), "glass.csv")
    command = "infer", "glass.csv", "--effort", 0.002
    first_line = cli(*command)[1].splitlines()[0]
    assert "NOT converged); the mean ℓ₁ error may be " in first_line
    assert "raise --effort" in first_line
    assert cli(*command, "--format", "mar")[2].splitlines()[0] == first_line
    answer = json.loads(cli(*command, "--format", "json")[1])
    cli(*command, "--out", "answer.csv")
    table = pd.read_csv("answer.csv")
    assert list(answer["standard_errors"]) == list(answer["marginals"])
    assert table["standard_error"].tolist() == pytest.approx(list(answer["standard_errors"].values()))
    assert table[["error", "log_z_error"]].iloc[0].tolist() == pytest.approx(
        [answer["error"], answer["log_z_error"]]
    )


def test_a_terminal_shows_the_progress(cli, monkeypatch):
    bpfix.write_model(graphs.random_model(graphs.complete(40)), "wide.csv")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("bpfix.cli.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("bpfix.cli.progress._TICK_SECONDS", 0.01)
    assert "effort spent" in cli("infer", "wide.csv", "--effort", 0.01)[2]


def test_the_plot_shows_removed_edges_and_labels_as_text(cli):
    cli("infer", "odd.csv", "--method", "bethe_opt_tree", "--plot", "odd.svg")
    assert all(f"<!-- {text} -->" in Path("odd.svg").read_text("utf-8") for text in ("removed edge", "$x^$"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.uai"], "missing.uai: No such file"),
        (["pair.evid"], "does not state its sign"),
        (["pair.uai", "--sign", "energy"], "--sign has no effect"),
        (["pair.uai", "--beta", "nan"], "beta"),
        (["pair.uai", "--observe", "0"], "node=state"),
        (["pair.uai", "--observe", "0=2"], "the states are"),
        (["pair.uai", "--observe", "7=1"], "not in the model"),
        (["pair.uai", "--method", "magic"], "method must be one of"),
        (["pair.uai", "--method", "bp", "--damping", "1"], "damping"),
        (["pair.uai", "--max-width", "-1"], "--max-width"),
        (["pair.uai", "--max-width", "wide"], "--max-width"),
        (["odd.csv", "--out", "odd.csv"], "different files"),
        (["pair.uai", "--out", "pair.evid/x"], "cannot write"),
        (["pair.uai", "--plot", "x.doc"], "must end in"),
        (["pair.uai", "--out", "a.xlsx"], "cannot write .xlsx"),
        (["pair.uai", "--damping", "0.5"], "--damping has no effect on auto"),
        (["pair.uai", "--method", "bp", "--n-runs", "2"], "several runs"),
        (["pair.uai", "extra"], "unrecognized"),
    ],
)
def test_bad_input_gets_one_line(refusal, arguments, cause):
    assert cause in refusal("infer", *arguments)
    assert Path("pair.uai").read_text() == PAIR


def test_version(cli):
    assert cli("--version")[:2] == (0, f"bpfix {bpfix.__version__}\n")


def test_a_terminal_is_told_once_of_compilation(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with compilation_notice():
        numba.njit(lambda: 0)(), numba.njit(lambda: 1)()
    assert capsys.readouterr().err.count("only once") == 1
