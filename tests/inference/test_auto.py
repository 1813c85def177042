"""The default method on wide models whose answers come from elsewhere."""

import families
import numpy as np
import pytest
from known_answers import curie_weiss, kac_ward, summing_out_one_side
from numpy.testing import assert_allclose, assert_array_equal
from support import complete, enumerate_states, l1_error

from bpfix import IsingModel, exact, graphs, infer
from bpfix.compiled.threads import using_threads
from bpfix.model.pairs import correlations_of


def test_the_known_answers_are_those_of_enumeration():
    rng, fields = np.random.default_rng(0), np.linspace(-0.5, 1, 9)
    flat = IsingModel(graphs.grid(3, 3).edges, rng.normal(size=12), np.zeros(9))
    loadings, across, pairs = rng.normal(size=9), rng.normal(size=(4, 5)), graphs.complete(9).edges
    two_sides = IsingModel(np.argwhere(across) + np.array([0, 4]), across.ravel(), fields)
    cases = [
        (flat, kac_ward(flat, np.argwhere(np.ones((3, 3))))),
        (IsingModel(pairs, loadings[pairs].prod(axis=1), fields), curie_weiss(loadings, fields)),
        (two_sides, summing_out_one_side(across, fields[:4], fields[4:])),
    ]
    for model, truth in cases:
        assert_allclose(np.append(*truth[:2]), np.append(*enumerate_states(model)[:2]), atol=1e-9)
    assert_allclose(cases[0][1].correlations, correlations_of(enumerate_states(flat)[2]), atol=1e-9)


@pytest.mark.parametrize("family", families.FAMILIES, ids=lambda family: family.__name__)
def test_the_answer_is_good_and_its_estimates_hold(family):
    model, truth = family(np.random.default_rng(2027))
    result = infer(model, effort=0.03, accuracy=0.003, **families.NARROW)
    assert (result.exact, result.converged) == (False, True)
    assert l1_error(result.marginals, truth.marginals) < min(3 * result.error, 0.02)
    assert abs(result.log_z - truth.log_z) < 4 * result.log_z_error + 1e-6
    assert_allclose(result.edge_marginals.sum(axis=2)[:, 1], result.marginals[model.edges[:, 0]], atol=1e-9)


def test_an_open_grid_is_compressed_to_four_digits():
    model = graphs.random_model(graphs.grid(16, 40), "attractive", 1.0)
    result = infer(model, max_width=8)
    assert result.method == "compressed"
    assert l1_error(result.marginals, exact(model).marginals) < 1e-4


def test_clamping_is_used_where_it_is_exact():
    model = complete(9)
    result = infer(model, max_width=5)
    assert (result.method, result.exact, result.error, len(result.clamped)) == ("repair", True, 0, 3)
    assert_allclose(result.marginals, enumerate_states(model)[0])


def test_a_huge_weakly_coupled_model_gets_bp_and_a_short_check(monkeypatch):
    monkeypatch.setattr("bpfix.inference.default.approximation.HUGE_NODES", 1000)
    model = graphs.random_model(graphs.grid(10, 3000), coupling_max=0.3, field_max=0.5)
    result = infer(model, max_width=4)
    assert (result.method, result.converged) == ("bp + tempering", True)
    assert l1_error(result.marginals, exact(model).marginals) < result.error <= 0.001


def test_the_seed_decides_the_answer_on_any_number_of_cores():
    model, answers = complete(40), []
    for n_threads, seed in ((1, 5), (3, 5), (3, 6)):
        with using_threads(n_threads):
            result = infer(model, effort=0.01, seed=seed)
        answers.append(np.r_[result.marginals, result.log_z, result.error])
    assert_array_equal(answers[0], answers[1])
    assert (answers[1] != answers[2]).all()


def test_edges_without_coupling_get_their_marginals_too():
    full = complete(12, coupling_max=0.5)
    model = IsingModel(full.edges, full.couplings * (np.arange(66) % 4 > 0), full.fields)
    result = infer(model, effort=0.01, **families.NARROW)
    assert_allclose(result.edge_marginals, enumerate_states(model)[2], atol=0.01)
