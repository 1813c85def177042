"""Each question on factor graphs, and the two that need a contraction on Ising models too."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, logsumexp
from support import all_states, complete, constrained_models
from tables import Plain, dense, plain_models

import bpfix
from bpfix import (
    BpfixError,
    FactorGraph,
    best_states,
    infer_cases,
    joint,
    most_probable,
    sample,
    thermodynamics,
)
from bpfix.inference.exact.contraction import planning


@pytest.fixture(autouse=True, params=["as it is", "simplified"])
def each_route(request, monkeypatch):
    if request.param == "simplified":
        monkeypatch.setattr(planning, "_plan_for_any_evidence", lambda *_: None)


@settings(max_examples=80)
@given(plain_models(scales=(1, 1, 1e-200)), st.integers(1, 40))
def test_the_best_states(plain, k):
    states, logs = plain.enumerated()
    weight_of = dict(zip(map(tuple, states.tolist()), logs, strict=True))
    found, best = best_states(plain.model, k), most_probable(plain.model)
    assert_allclose(found.log_weights, np.sort(logs[logs > -np.inf])[::-1][:k], atol=1e-9)
    assert_allclose(found.log_weights, [weight_of[tuple(row)] for row in found.states.tolist()], atol=1e-9)
    assert len(np.unique(found.states, axis=0)) == len(found.states)
    assert best.exact and found.exact
    assert (
        best.log_weight == pytest.approx(logs.max()) == pytest.approx(weight_of[tuple(best.states.tolist())])
    )


@given(plain_models(scales=(1, 1, 1e-200)))
def test_samples_have_the_models_distribution(plain):
    _, logs = plain.enumerated()
    n_samples, chances = 4000, np.exp(logs - logsumexp(logs))
    drawn = sample(plain.model, n_samples, seed=1)
    counts = np.bincount(np.ravel_multi_index(tuple(drawn.states.T), plain.n_states), minlength=len(logs))
    assert not counts[logs == -np.inf].any()
    assert (np.abs(counts - n_samples * chances) < 5 * np.sqrt(n_samples * chances) + 3).all()
    assert (sample(plain.model, n_samples, seed=1).states == drawn.states).all()


@settings(max_examples=80)
@given(plain_models(), st.data())
def test_joint_tables(plain, data):
    nodes = data.draw(st.permutations(range(len(plain.n_states))))[: data.draw(st.integers(1, 4))]
    found = joint(plain.model, nodes)
    assert found.exact
    assert_allclose(found.table, plain.joint(nodes), atol=1e-12)
    assert_allclose(found.to_frame().probability, found.table.ravel())


@given(plain_models(), st.sampled_from([0, 0.5, 1, 3]))
def test_entropy_and_mean_energy(plain, beta):
    logs = plain.enumerated()[1]
    logs = logs[logs > -np.inf]
    chances = np.exp(beta * logs - logsumexp(beta * logs))
    found = thermodynamics(plain.model, beta)
    wanted = [logsumexp(beta * logs), -chances @ logs, entr(chances).sum()]
    assert_allclose([found.log_z, found.mean_energy, found.entropy], wanted, atol=1e-10)


@given(plain_models(), st.integers(0, 99))
def test_cases_are_conditionals(plain, seed):
    rng, (states, logs) = np.random.default_rng(seed), plain.enumerated()
    rows = rng.choice(states[logs > -np.inf], 4)
    cases = [{node: int(state) for node, state in enumerate(row) if rng.random() < 0.4} for row in rows]
    found = infer_cases(plain.model, cases)
    for index, case in enumerate(cases):
        indicators = [((node,), np.eye(plain.n_states[node])[state]) for node, state in case.items()]
        given = Plain(plain.n_states, plain.factors + indicators, plain.evidence)
        assert found.log_probabilities[index] == pytest.approx(given.log_z - plain.log_z, abs=1e-10)
        for node in range(len(plain.n_states)):
            assert_allclose(found.distribution(node)[index], given.joint([node]), atol=1e-12)


@given(constrained_models(), st.integers(1, 20))
def test_the_new_questions_on_spins(model, k):
    spins, logs = all_states(model)
    spins, logs = spins[~model.forbids(spins)], logs[~model.forbids(spins)] + model.constant
    found = best_states(model, k)
    assert_allclose(found.log_weights, np.sort(logs)[::-1][:k], atol=1e-9)
    assert_allclose(model.log_weight(found.spins), found.log_weights, atol=1e-9)
    nodes = list(range(model.n_nodes))[::-3]
    table = np.zeros((2,) * len(nodes))
    np.add.at(table, tuple((spins[:, nodes].T > 0).astype(int)), np.exp(logs - logsumexp(logs)))
    assert_allclose(joint(model, nodes).table, table, atol=1e-9)
    assert_allclose(bpfix.infer(model).distribution(nodes[0]), table.reshape(2, -1).sum(axis=1), atol=1e-9)
    assert (most_probable(model).spins == 2 * most_probable(model).states - 1).all()


def test_the_new_questions_on_wide_spins():
    model = complete(12, coupling_max=0.4).condition({3: 1})
    sampled, true = joint(model, [5, 0], max_width=2, effort=0.02), joint(model, [5, 0])
    assert not sampled.exact
    assert (np.abs(sampled.table - true.table) < 5 * sampled.standard_errors).all()
    found, best = best_states(model, 6, max_width=2, effort=0.01), best_states(model, 6)
    assert not found.exact and len(np.unique(found.states, axis=0)) == 6
    assert found.log_weights[0] == pytest.approx(best.log_weights[0])
    assert (found.log_weights <= best.log_weights + 1e-12).all() and (found.spins[:, 3] == 1).all()


def test_frames_have_the_names_of_states():
    model = FactorGraph([2, 3], [((0, 1), [[1, 2, 3], [4, 5, 60]])], "ab", [["no", "yes"], ["2", "1", "0"]])
    assert most_probable(model).to_frame().state.tolist() == ["yes", "0"]
    assert best_states(model, 2).to_frame().to_numpy().tolist() == [["yes", "0"], ["yes", "1"]]
    assert joint(model, ["b", "a"]).to_frame().probability["0", "yes"] == pytest.approx(0.8)
    assert bpfix.infer(model).to_frame().state.tolist() == ["no", "yes", "2", "1", "0"]
    frame = infer_cases(model, pd.DataFrame({"b": ["0", None]})).to_frame()
    assert frame["a=yes"].tolist() == pytest.approx([60 / 63, 69 / 75])
    with pytest.raises(BpfixError, match="could be a state's name or its number"):
        infer_cases(model, [{"b": 0}])
    assert infer_cases(model, np.array([[np.nan, 0]])).distribution("b").tolist() == [[1, 0, 0]]
    with pytest.raises(BpfixError, match=r"case 0: .* leaves variable 'a' no state"):
        infer_cases(model, [{"a": "no"}], evidence={"a": "yes"})


@pytest.mark.parametrize(
    ("question", "arguments", "cause"),
    [
        (joint, [[0, 0]], "variable 0 twice"),
        (joint, [[]], "list of labels"),
        (joint, [["x"]], "names node 'x'"),
        (best_states, [0], "k must be"),
        (infer_cases, [[{0: 1}, {0: 7}]], "case 1: variable 0 has no state 7"),
        (infer_cases, [[{0: [1, 2, 3]}]], "not likelihoods"),
        (bpfix.correlations, [], "correlations needs an Ising model"),
    ],
)
def test_refusals(question, arguments, cause):
    with pytest.raises(BpfixError, match=cause):
        question(dense(3, 3).model, *arguments)
