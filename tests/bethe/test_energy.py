import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr
from support import complete, each_libdai_case, enumerate_states, libdai_model, models

from bpfix import BpfixError, belief_propagation, bethe


@given(st.floats(1e-30, 1), st.floats(1e-30, 1), st.floats(-50, 50).filter(lambda J: abs(J) > 1e-30))
def test_xi_star_is_equation_16_in_many_digits(q_i, q_j, coupling):
    q_i, q_j = min(q_i, 1 - 1e-16), min(q_j, 1 - 1e-16)
    with mpmath.workdps(400):
        alpha, a, b = mpmath.expm1(4 * mpmath.mpf(coupling)), mpmath.mpf(q_i), mpmath.mpf(q_j)
        linear = 1 + alpha * (a + b)
        expected = float((linear - mpmath.sqrt(linear**2 - 4 * alpha * (1 + alpha) * a * b)) / (2 * alpha))
    assert bethe.xi_star(q_i, q_j, coupling) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("coupling", [0, 1e-300, -1e-9, 1, -1000, 1e100])
def test_nothing_is_nan_up_to_the_boundary(coupling):
    q_i, q_j = np.meshgrid(*[[0, 1e-300, 1e-9, 0.3, 0.5, 1 - 1e-16, 1]] * 2)
    for function in (
        bethe.xi_star,
        bethe.edge_mutual_information,
        bethe.edge_difference,
        bethe.edge_difference_gradient,
    ):
        assert np.isfinite(function(q_i, q_j, coupling)).all()
    assert not np.isnan(bethe.edge_difference_hessian(q_i, q_j, coupling)).any()
    assert_allclose(bethe.xi_star(q_i, q_j, 0), q_i * q_j, atol=1e-15)


@given(models(), st.integers(0, 100))
def test_the_free_energy_is_equation_10_and_lowest_at_xi_star(model, seed):
    rng = np.random.default_rng(seed)
    q = rng.random(model.n_nodes)
    q_i, q_j = q[model.edges].T
    xi = rng.uniform(np.maximum(0, q_i + q_j - 1), np.minimum(q_i, q_j))
    energy = -(1 + 2 * (2 * xi - q_i - q_j)) @ model.couplings + (1 - 2 * q) @ model.fields
    entropy = entr([xi, 1 + xi - q_i - q_j, q_i - xi, q_j - xi]).sum() - (model.degrees - 1) @ (
        entr(q) + entr(1 - q)
    )
    assert bethe.free_energy(model, q, xi) == pytest.approx(energy - entropy, abs=1e-10)
    assert bethe.free_energy(model, q) <= bethe.free_energy(model, q, xi) + 1e-12


@given(models(strength=2))
def test_gradient_and_hessian_match_finite_differences(model):
    q, steps = np.linspace(0.1, 0.8, model.n_nodes), 1e-6 * np.eye(model.n_nodes)
    for function, derivative in (
        (bethe.free_energy, bethe.free_energy_gradient),
        (bethe.free_energy_gradient, bethe.free_energy_hessian),
    ):
        expected = (function(model, q + steps) - function(model, q - steps)) / 2e-6
        assert_allclose(derivative(model, q), expected, rtol=1e-5, atol=1e-6)


@given(models(strength=1))
def test_fixed_points_are_stationary_and_both_log_z_agree(model):
    result = belief_propagation(model, 3, tol=1e-13, damping=0.3, max_iter=5000)
    q, xi = result.marginals[result.converged], result.edge_beliefs[result.converged][..., 1, 1]
    assert_allclose(bethe.free_energy_gradient(model, q), 0, atol=1e-7)
    for free_energy in (bethe.free_energy(model, q), bethe.free_energy(model, q, xi)):
        assert_allclose(-free_energy, result.log_z[result.converged], rtol=0, atol=1e-9)


@each_libdai_case
def test_the_minimum_is_libdais_fixed_point(case):
    minimum = bethe.minimize_free_energy(libdai_model(case), n_starts=1)
    assert minimum.converged
    assert minimum.log_z == pytest.approx(case["bethe_log_z"], abs=1e-9)
    assert_allclose(minimum.marginals, case["bp_p_plus"], atol=1e-5)


def test_there_is_a_minimum_where_bp_does_not_converge():
    model = complete(10, coupling_max=2, field_max=0.2, seed=1)
    minimum = bethe.minimize_free_energy(model, n_starts=4)
    assert not belief_propagation(model).converged
    assert minimum.converged
    assert np.linalg.eigvalsh(bethe.free_energy_hessian(model, minimum.marginals))[0] > 0
    assert minimum.log_z >= -bethe.free_energy(model, enumerate_states(model)[0])


def test_points_outside_the_domain_are_refused():
    for q, xi, cause in (
        ([0.5, 1.2], None, "between"),
        ([0.5], None, "2 nodes"),
        ([0.2, 0.5], [0.3], "polytope"),
    ):
        with pytest.raises(BpfixError, match=cause):
            bethe.free_energy(complete(2), q, xi)
