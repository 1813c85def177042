import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax
from support import DATA, all_states, complete, enumerate_states, observed_models

import bpfix
from bpfix import BpfixError, correlations, graphs, thermodynamics


@given(observed_models(max_nodes=6))
def test_all_pairs_are_those_of_enumeration(model):
    states, log_weights = all_states(model)
    pairs = list(itertools.product(range(model.n_nodes), repeat=2))
    found, p = correlations(model, pairs), softmax(log_weights)
    assert (found.exact, found.pairs, found.standard_errors.any()) == (True, pairs, False)
    assert_allclose(found.values, ((states.T * p) @ states).ravel(), atol=1e-11)
    assert_allclose(correlations(model).joint_marginals, enumerate_states(model)[2], atol=1e-11)


@given(observed_models(max_nodes=6), st.sampled_from([0, 0.3, 1, 4]))
def test_energy_and_entropy_are_those_of_enumeration(model, beta):
    _, log_weights = all_states(model)
    found, p = thermodynamics(model, beta), softmax(beta * log_weights)
    expected = logsumexp(beta * log_weights), -p @ log_weights, stats.entropy(p)
    assert_allclose([found.log_z, found.mean_energy, found.entropy], expected, atol=1e-10)


def test_hard_constraints_hold_at_any_temperature():
    model = bpfix.read_model(DATA / "cases" / "one_zero.uai")
    assert_allclose(thermodynamics(model, 0).entropy, np.log(3))


@pytest.mark.parametrize(
    ("graph", "n_pairs", "method"),
    [(graphs.grid(12, 12), 3, "compressed"), (graphs.random_regular(60, 5), 100, "tempering")],
)
def test_wide_models_have_errors_that_hold(graph, n_pairs, method):
    model = graphs.random_model(graph, coupling_max=0.8).condition({5: 1})
    pairs = [*model.edges[:50].tolist(), *np.random.default_rng(0).integers(50, size=(n_pairs, 2)).tolist()]
    found, truth = (
        correlations(model, pairs, max_width=3, accuracy=0.004, effort=0.1),
        correlations(model, pairs),
    )
    assert (found.method, found.exact, found.converged, truth.exact) == (method, False, True, True)
    assert (np.abs(found.values - truth.values) <= 5 * found.standard_errors + 1e-7).all()
    assert np.abs(found.values - truth.values).mean() < 1.5 * found.standard_errors.mean() < 0.006
    for name in ("log_z", "mean_energy", "entropy"):
        ours, exact = (getattr(answer.thermodynamics, name) for answer in (found, truth))
        assert abs(ours - exact) < 4 * getattr(found.thermodynamics, f"{name}_error") < 0.5


@pytest.mark.parametrize(
    ("pairs", "cause"), [([(0, 9)], "node 9"), ((0, 1), "pairs of labels"), (3, "pairs")]
)
def test_bad_pairs_are_named(pairs, cause):
    with pytest.raises(BpfixError, match=cause):
        correlations(complete(3), pairs)


def test_pairs_that_are_no_edges_keep_to_the_effort_and_the_width(monkeypatch):
    model, asked = graphs.random_model(graphs.grid(12, 12), coupling_max=0.8), []

    def infer(model, **options):
        asked.append(options)
        return bpfix.infer(model, **options)

    monkeypatch.setattr("bpfix.queries.moments.infer", infer)
    assert correlations(model, [(0, 100), (5, 77)], max_width=3, effort=0.1).method == "compressed"
    assert [options["max_width"] for options in asked] == [3, 3]
    assert sum(options["effort"] for options in asked) <= 0.1


def test_the_chains_measure_pairs_within_the_effort(share_spent):
    correlations(complete(30), [(0, 1)], max_width=3, accuracy=0, effort=0.01)
    assert 0.9 < share_spent() < 1.05
