import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DATA, ROOT, complete

import bpfix

WEATHER = bpfix.read_model(ROOT / "examples" / "weather.csv")
CASES = [{"wet": 1}, {}, {"wet": -1, "sun": 1}]


@pytest.fixture(autouse=True)
def files(cli):
    shutil.copy(ROOT / "examples" / "weather.csv", ".")
    shutil.copy(DATA / "cases" / "map.uai", ".")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_samples(cli, suffix):
    err = cli(
        "infer",
        "weather.csv",
        "--task",
        "samples",
        "--n-samples",
        7,
        "--observe",
        "wet=0",
        "--out",
        f"s.{suffix}",
    )[2]
    table = getattr(pd, f"read_{suffix}")(f"s.{suffix}")
    assert table.to_dict("list") == bpfix.sample(WEATHER, 7, evidence={"wet": -1}).to_frame().to_dict("list")
    assert err.startswith("method: exact (exact, converged); observed 1\neffective samples: 7\n")


def test_a_binary_models_states_are_0_and_1(cli):
    out = cli("infer", "weather.csv", "--task", "samples", "--states", "binary")[1]
    assert set(pd.read_csv(io.StringIO(out))["wet"]) == {0, 1}


def test_the_best_state(cli):
    assert cli("infer", "map.uai", "--task", "map", "--format", "map")[1] == "MAP\n2 0 0\n"
    cli("infer", "map.uai", "--task", "MAP", "--observe", "1=1", "--method", "exact", "--out", "best.mpe")
    assert Path("best.mpe").read_text() == "MPE\n2 1 1\n"
    answer = json.loads(cli("infer", "map.uai", "--task", "map", "--format", "json")[1])
    assert (answer["exact"], answer["columns"]) == (True, {"node": ["0", "1"], "state": [-1, -1]})
    assert_allclose(answer["log_weight"], np.log(8))


def test_pairs(cli):
    Path("pairs.csv").write_text("source;target\nrain;picnic\n")
    answer = json.loads(
        cli("infer", "weather.csv", "--task", "pairs", "--pairs", "pairs.csv", "--format", "json")[1]
    )
    assert_allclose(
        answer["columns"]["correlation"], bpfix.correlations(WEATHER, [("rain", "picnic")]).values
    )
    assert_allclose(answer["entropy"], bpfix.thermodynamics(WEATHER).entropy)
    assert len(cli("infer", "weather.csv", "--task", "pairs")[1].split("\n\n")[1].splitlines()) == 1 + 7


@pytest.mark.parametrize(
    "text",
    [
        "wet,sun\n1,\n,\n0,1\n",
        "\ufeffMy cases\r\n\r\nWet;Sun\r\n1,0;\r\n\r\n;\r\n-1;1\r\n",
        ",wet,sun\n0,True,NA\n1,,\n2,False,yes",
        "id,wet,sun\n0,1,\n,,\n1,,\n2,0,1\n,,\n",
        "wet\tsun\n1\t\n\t\n0\t1\n",
        "wet sun\n1 NA\n? ?\n0 1\n",
        None,
    ],
)
def test_cases_as_people_save_them(cli, text):
    if text:
        Path("cases").write_bytes(text.encode())
    else:
        pd.DataFrame(CASES).to_parquet("cases")
    table = pd.read_csv(io.StringIO(cli("infer", "weather.csv", "--cases", "cases")[1]), index_col="case")
    pd.testing.assert_frame_equal(table, bpfix.infer_cases(WEATHER, CASES).to_frame(), check_names=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wet,sun\n1,0\n-1,1\n", "both 0 and -1"),
        ("wet,snow\n1,1\n", "'snow' is no node"),
        ("wet,wet\n1,1\n", "two columns"),
        ("wet\n2\n", "state '2'"),
        ("wet\n", "no rows"),
        ("wet sun\n1\n", "write NA"),
        ("a,b\n1,1\n", "no header"),
    ],
)
def test_bad_cases(refusal, text, cause):
    Path("cases.csv").write_text(text)
    assert cause in refusal("infer", "weather.csv", "--cases", "cases.csv")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--task map --method bp", "auto or exact"),
        ("--task map --accuracy 0.1", "--accuracy has no effect"),
        ("--n-samples 5", "--n-samples has no effect"),
        ("--task samples --format mar", "cannot hold"),
        ("--task samples --method exact --max-width 1", "too wide"),
        ("--pairs x.csv", "needs --task pairs"),
        ("--task pairs --plot x.png", "--plot"),
    ],
)
def test_what_does_not_go_together(refusal, arguments, cause):
    assert cause in refusal("infer", "weather.csv", *arguments.split())


def test_explain_prints_two_lines_and_replaces_no_picture(cli):
    bpfix.write_model(complete(8, "attractive", 0.7, 0.1), "dense.csv")
    Path("dense_explained.png").write_text("mine")
    status, out, err = cli("explain", "dense.csv")
    assert (status, len(out.splitlines()), err) == (0, 2, "The picture is dense_explained-2.png\n")
    assert Path("dense_explained-2.png").read_bytes().startswith(b"\x89PNG")
    assert Path("dense_explained.png").read_text() == "mine"
