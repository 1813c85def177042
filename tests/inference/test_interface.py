"""What all methods and criteria share, a user's too."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import complete, enumerate_states, models

import bpfix
from bpfix import BpfixError, IsingModel, Result, belief_propagation, convex_bp, exact, infer, prune
from bpfix.inference.methods import METHODS


def evidence_for(model):
    return st.dictionaries(st.integers(0, model.n_nodes - 1), st.sampled_from([-1, 1]))


@given(models(), st.data())
def test_exact_answers_with_evidence_cover_every_node_and_edge(model, data):
    evidence = data.draw(evidence_for(model))
    for result in (exact(model.condition(evidence)), infer(model, evidence=evidence)):
        ours = result.marginals, result.log_z, result.edge_marginals
        for mine, theirs in zip(ours, enumerate_states(model, evidence), strict=True):
            assert_allclose(mine, theirs, atol=1e-10)
        assert (result.exact, result.error, result.log_z_error) == (True, 0, 0)
        assert_array_equal(result.standard_errors, np.zeros(model.n_nodes))


@given(models(forest=True), st.data())
def test_runs_and_counting_numbers_follow_the_evidence(model, data):
    evidence = data.draw(evidence_for(model))
    marginals, log_z, pairs = enumerate_states(model, evidence)
    runs = belief_propagation(model.condition(evidence), n_runs=2, tol=1e-11)
    assert runs.messages.shape == (2, model.n_edges, 2)
    assert_allclose(runs.edge_marginals, [pairs, pairs], atol=1e-8)
    assert_allclose(runs.log_z, [log_z, log_z], atol=1e-8)
    bethe = convex_bp(model.condition(evidence), edge_counts=np.ones(model.n_edges))
    assert_allclose(np.append(bethe.marginals, bethe.log_z), np.append(marginals, log_z), atol=1e-7)


def test_evidence_leaves_the_potentials_alone_and_no_field_is_evidence():
    model = IsingModel([(0, 1)], [1], [0.5, 0, 400])
    observed = model.condition({0: -1})
    assert (observed.observed.tolist(), observed.fields.tolist()) == ([-1, 0, 0], [0.5, 0, 400])
    assert infer(model, evidence={2: -1}).log_z == pytest.approx(exact(model).log_z - 800)


def test_a_users_method_gets_the_seed_its_options_and_the_free_nodes():
    seen = []

    def constant(model, seed=0, value=0.5):
        seen.append((seed, list(model.labels)))
        return Result([value] * model.n_nodes)

    result = infer(IsingModel([], [], [0, 0, 0], "abc"), constant, seed=7, evidence={"b": 1}, value=0.25)
    assert seen == [(7, ["a", "c"])]
    assert (result.method, result.exact, result.log_z) == ("constant", False, None)
    assert result.to_frame().to_dict("list") == {"node": ["a", "b", "c"], "p_plus": [0.25, 1, 0.25]}


def test_an_exact_answer_to_another_model_is_not_exact():
    result = infer(complete(5), lambda model: exact(prune(model)))
    assert (result.exact, result.error, result.edge_marginals) == (False, None, None)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda model: 1 / 0, r"<lambda> failed on IsingModel\(3 nodes, 3 edges\): ZeroDivisionError"),
        (lambda model: model.fields, "must return a bpfix.Result"),
        (lambda model: Result([0.5]), "shape"),
        (lambda model: Result([0.5, np.nan, 0.5]), "probabilities"),
        (lambda model: Result([0.5] * 3, np.nan), "log_z"),
        (lambda model: Result([0.5] * 3, error=np.nan), "its error must be finite"),
    ],
)
def test_a_faulty_method_is_named(function, cause):
    with pytest.raises(BpfixError, match=cause):
        infer(complete(3), function)


@pytest.mark.parametrize(
    ("method", "option"), [("exact", "tol"), ("convex", "damping"), ("prune", "max_width")]
)
def test_an_option_without_effect_is_refused(method, option):
    with pytest.raises(BpfixError, match=f"{option} has no effect on {method}"):
        infer(complete(3), method, **{option: 1})


def test_one_line_makes_a_built_in_method(cli, monkeypatch):
    def coin(model, *, seed=0, bias=0.5):
        """Toss coins.

        Args:
            bias: the chance of +1.
        """
        return Result(np.full(model.n_nodes, bias))

    monkeypatch.setitem(METHODS, "coin", coin)
    bpfix.write_model(complete(2), "m.csv")
    assert cli("infer", "m.csv", "--method", "coin", "--bias", "0.125")[1].endswith("0.125\n")
    assert "the chance of +1 (default: 0.5)" in cli("infer", "--method", "coin", "--help")[1]
    assert (
        "coin: {bias: 0.1}"
        in cli("run", "experiment=methods", "sweep.method=coin", "coin.bias=0.1", "--cfg", "job")[1]
    )


def test_a_result_is_frozen_short_and_travels():
    mine = np.full(3, 0.5)
    Result(mine)
    mine[0] = 1  # still writable
    result = pickle.loads(pickle.dumps(belief_propagation(complete(40, coupling_max=0.01), n_runs=2)))
    assert repr(result) == "Result(bp, 40 nodes, 2 runs, approximate, converged)"
    assert result.edge_marginals.shape == (2, 780, 2, 2)
    assert list(result.to_frame()) == ["run", "node", "p_plus"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.log_z = 0
    with pytest.raises(ValueError, match="read-only"):
        exact(complete(2)).marginals[0] = 0


BROKEN = {
    "marginals": {"marginals": np.array([0.5, np.nan, 0.5])},
    "log_z": {"log_z": -np.inf},
    "error": {"error": np.nan},
    "standard_errors": {"standard_errors": np.full(3, np.nan)},
    "edge_marginals": {"edge_marginals": lambda: np.full((3, 2, 2), np.nan)},
}


@pytest.mark.parametrize("field", BROKEN)
@pytest.mark.parametrize("evidence", [{}, {3: 1}], ids=["free", "observed"])
def test_no_call_of_a_built_in_method_lets_nan_out(monkeypatch, field, evidence):
    def broken(*_):
        return Result(np.full(3, 0.5), 0.0).updated(**BROKEN[field])

    monkeypatch.setattr("bpfix.inference.exact.follow_plan", broken)
    monkeypatch.setattr("bpfix.inference.bp._propagate", broken)
    monkeypatch.setattr("bpfix.inference.mean_field._solve", broken)
    model = complete(3 + len(evidence)).condition(evidence)
    for solve in (exact, belief_propagation, lambda model: infer(model, "mean_field")):
        with pytest.raises(BpfixError, match=f"no finite {field}"):
            getattr(solve(model), field)
