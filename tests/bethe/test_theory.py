"""The paper's lemmas and theorems. docs/theory.md has a row for each test."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import root
from scipy.special import entr, expit
from support import complete, enumerate_states, models

from bpfix import IsingModel, bethe, removal_order

beliefs = st.floats(0.02, 0.98)
couplings = st.floats(0.05, 3) | st.floats(-3, -0.05)
seeds = st.integers(0, 1000)
BOX = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 41))


def derivative(function, q_i, q_j, coupling, step=1e-6):
    by_i = function(q_i + step, q_j, coupling) - function(q_i - step, q_j, coupling)
    by_j = function(q_i, q_j + step, coupling) - function(q_i, q_j - step, coupling)
    return np.array([by_i, by_j]) / (2 * step)


@given(st.floats(-300, 300))
def test_lemma_1(coupling):
    assert bethe.xi_star(0.5, 0.5, coupling) == pytest.approx(expit(2 * coupling) / 2, rel=1e-11, abs=0)


@given(st.floats(0, 1), couplings, st.sampled_from([0, 1e-15]))
def test_lemma_2(k, coupling, distance):
    ends, limits = np.array([distance, 1 - distance]), [0, k]
    assert_allclose(
        [bethe.xi_star(ends, k, coupling), bethe.xi_star(k, ends, coupling)], [limits, limits], atol=1e-12
    )


@given(beliefs, beliefs, couplings)
def test_lemma_3a(q_i, q_j, coupling):
    xi, information = bethe.xi_star(q_i, q_j, coupling), bethe.edge_mutual_information(q_i, q_j, coupling)
    assert (
        0
        < 8 * (xi - q_i * q_j) ** 2
        < information
        <= (xi - q_i * q_j) ** 2 / (q_i * (1 - q_i) * q_j * (1 - q_j))
    )
    joint = entr([xi, q_i - xi, q_j - xi, 1 + xi - q_i - q_j]).sum()
    assert information == pytest.approx(entr([q_i, 1 - q_i, q_j, 1 - q_j]).sum() - joint, abs=1e-12)


@given(st.floats(0, 1), couplings)
def test_lemma_3b(k, coupling):
    ends = np.array([0, 1e-14, 1 - 1e-14, 1])
    assert_allclose(
        [bethe.edge_mutual_information(*q, coupling) for q in ((ends, k), (k, ends))], 0, atol=1e-11
    )


@given(beliefs, beliefs, couplings)
def test_lemma_4a(q_i, q_j, coupling):
    expected = derivative(bethe.edge_difference, q_i, q_j, coupling)
    assert_allclose(bethe.edge_difference_gradient(q_i, q_j, coupling), expected, atol=1e-6)


@given(beliefs, beliefs, couplings)
def test_lemma_4b(q_i, q_j, coupling):
    expected = derivative(bethe.edge_difference_gradient, q_i, q_j, coupling)
    assert_allclose(bethe.edge_difference_hessian(q_i, q_j, coupling), expected, rtol=1e-5, atol=1e-6)


@given(beliefs, beliefs, couplings)
def test_lemma_5(q_i, q_j, coupling):
    assert_allclose(bethe.edge_difference_gradient(0.5, 0.5, coupling), 0, atol=1e-12)
    assert np.linalg.det(bethe.edge_difference_hessian(0.5, 0.5, coupling)) < 0
    distance = np.hypot(q_i - 0.5, q_j - 0.5)
    assert (
        np.linalg.norm(bethe.edge_difference_gradient(q_i, q_j, coupling))
        >= abs(np.tanh(coupling)) * distance - 1e-12
    )
    found = root(
        lambda logits: bethe.edge_difference_gradient(*expit(logits), coupling), [q_i - 0.5, q_j - 0.5]
    )
    assert not found.success or np.abs(found.x).max() < 1e-6


@given(beliefs, beliefs, couplings)
def test_lemma_6(q_i, q_j, coupling):
    assume(coupling * (q_i - 0.5) * (q_j - 0.5) > 0)
    assert bethe.edge_difference(q_i, q_j, coupling) < 0


@given(couplings)
def test_theorem_1(coupling):
    values = bethe.edge_difference(*BOX, coupling)
    assert np.abs(values).max() == pytest.approx(bethe.edge_difference_norm(coupling))
    assert np.abs(values[1:-1, 1:-1]).max() < abs(coupling)
    assert_allclose(values[::40, ::40], [[-coupling, coupling], [coupling, -coupling]], atol=1e-12)


@given(seeds)
def test_corollary_1(seed):
    model = complete(4, coupling_max=2, seed=seed)
    largest_changes = [np.abs(bethe.edge_difference(*BOX, coupling)).max() for coupling in model.couplings]
    assert removal_order(model)[0] == np.argmin(largest_changes)


@settings(max_examples=5)
@given(seeds)
def test_theorem_2(seed):
    model, tables = (
        complete(4, coupling_max=2, seed=seed),
        np.random.default_rng(seed).dirichlet(np.ones(4), 10_000),
    )
    points = (
        tables[:, 0] + tables[:, 1],
        tables[:, 0] + tables[:, 2],
    )  # uniform on the polytope, of volume 1/6
    sampled = [
        np.sqrt(np.mean(bethe.edge_difference(*points, J, tables[:, 0]) ** 2) / 6) for J in model.couplings
    ]
    norms = bethe.edge_difference_norm(model.couplings, p=2)
    assert_allclose(norms, sampled, rtol=0.04)
    assert removal_order(model)[0] == norms.argmin()


@settings(max_examples=8)
@given(models(max_nodes=4, strength=2), st.integers(0, 5))
def test_theorem_3(model, edge):
    assume(model.n_edges > edge)
    before, after = (bethe.minimize_free_energy(m, 4).log_z for m in (model, model.drop_edges([edge])))
    assert abs(before - after) <= abs(model.couplings[edge]) + 1e-10


@settings(max_examples=8)
@given(seeds, st.integers(0, 5), st.sampled_from([-1, 1]))
def test_theorem_4(seed, edge, sign):
    model = complete(4, "attractive", 1.5, seed=seed)
    model = IsingModel(model.edges, model.couplings, sign * np.abs(model.fields))
    before, after = (bethe.minimize_free_energy(m, 3).log_z for m in (model, model.drop_edges([edge])))
    z = np.exp(enumerate_states(model)[1])
    assert abs(z - np.exp(before)) < abs(z - np.exp(after))
