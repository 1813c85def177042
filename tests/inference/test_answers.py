"""The one shape of all answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import complete

import bpfix
from bpfix import IsingModel, Result
from bpfix.inference.methods import METHODS

WHOLE = complete(6, coupling_max=0.5)
WITH_A_ZERO = IsingModel(WHOLE.edges, np.r_[0, WHOLE.couplings[1:]], WHOLE.fields)
SAMPLED = {"max_width": 1, "max_clamped": 0, "effort": 0.001}
OPTIONS = {"tempering": {"effort": 0.001}, "gibbs": {"effort": 0.001}}


@pytest.mark.parametrize(
    ("method", "options"), [*((name, OPTIONS.get(name, {})) for name in METHODS), ("auto", SAMPLED)]
)
def test_every_result_pickles_before_its_first_use(method, options):
    result = bpfix.infer(WITH_A_ZERO, method, evidence={5: 1}, **options)
    copy = pickle.loads(pickle.dumps(result))
    assert (repr(copy), copy.diagnostics) == (repr(result), result.diagnostics)
    for name in ("marginals", "edge_marginals", "standard_errors", "messages", "removed_edges"):
        assert_array_equal(getattr(copy, name), getattr(result, name))


@pytest.mark.parametrize(
    "ask",
    [bpfix.sample, bpfix.most_probable, bpfix.correlations, lambda model: bpfix.infer_cases(model, [{0: 1}])],
)
def test_the_other_answers_pickle_and_have_the_same_shape(ask):
    answer = ask(WITH_A_ZERO)
    copy = pickle.loads(pickle.dumps(answer))
    assert (copy.method, copy.status, copy.diagnostics, copy.width) == ("exact", "exact, converged", {}, None)
    pd.testing.assert_frame_equal(copy.to_frame(), answer.to_frame())


def test_a_method_can_report_its_own_diagnostics():
    def mine(model):
        return Result(
            np.full(model.n_nodes, 0.5), iterations=2, diagnostics={"restarts": 3, "trace": [0.1, 0.2]}
        )

    result = bpfix.infer(WHOLE, mine, evidence={0: 1})
    assert (result.restarts, result.trace, result.width) == (3, [0.1, 0.2], None)
    assert result.diagnostics == {"restarts": 3, "iterations": 2, "observed": 1}
    with pytest.raises(TypeError, match="logz"):
        Result([0.5], logz=1)


def test_odd_diagnostics_end_in_an_answer_or_in_one_line(cli, refusal):
    bpfix.write_model(WHOLE, "model.csv")
    Path("odd.py").write_text(
        "import bpfix\ndef f(model, value): return bpfix.Result([0.5] * 6, diagnostics={1: float(value)})"
    )
    command = "infer", "model.csv", "--method", "odd.f", "--format", "json", "--value"
    assert json.loads(cli(*command, "inf")[1])["diagnostics"] == {"1": None}
    assert "must be finite" in refusal(*command, "nan")


def test_all_questions_agree_on_what_clamping_solves():
    limit, truth = {"max_width": 2}, bpfix.correlations(WITH_A_ZERO, [(0, 1), (2, 3)])
    found = bpfix.correlations(WITH_A_ZERO, truth.pairs, **limit)
    assert found.exact
    assert bpfix.infer(WITH_A_ZERO, **limit).exact
    assert bpfix.infer_cases(WITH_A_ZERO, [{0: 1}, {}], **limit).exact
    assert_allclose(found.values, truth.values)


def test_marginals_are_written_as_parquet(cli):
    bpfix.write_model(WHOLE, "model.csv")
    assert [cli("infer", "model.csv", "--out", name)[0] for name in ("out.parquet", "out.csv")] == [0, 0]
    table = pd.read_parquet("out.parquet")
    assert_allclose(table["p_plus"], bpfix.exact(WHOLE).marginals)
    pd.testing.assert_frame_equal(table, pd.read_csv("out.csv", dtype={"node": str}))


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--method", "gibbs", "--effort", "1e-4"], "raise --effort"),
        (
            ["--method", "repair", "--max-width", "0", "--max-clamped", "0", "--max-samples", "0"],
            "use --method auto",
        ),
    ],
)
def test_the_advice_suits_the_options_of_the_method(cli, flags, advice):
    bpfix.write_model(complete(14, coupling_max=8), "model.csv")
    assert advice in cli("infer", "model.csv", *flags)[1]


def test_a_diagnostic_may_be_lists_of_unequal_lengths():
    result = bpfix.Result([0.5, 0.5], diagnostics={"restarts": 3, "clusters": [[0, 1], [1]]})
    assert result.diagnostics == {"restarts": 3}
