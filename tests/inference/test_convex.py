import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from support import as_graph, complete, each_libdai_case, enumerate_states, libdai_model, models

from bpfix import BpfixError, IsingModel, belief_propagation, convex_bp, graphs
from bpfix.inference.convex.counting import counting_numbers


def minimise_directly(model, edge_counts, node_counts):
    """Newton's method on all beliefs, subject to normalisation and marginalisation. No messages."""
    n, size = model.n_nodes, 2 * model.n_nodes + 4 * model.n_edges
    energy = -np.append(np.outer(model.fields, [-1, 1]), np.outer(model.couplings, [1, -1, -1, 1]))
    counts = np.append(np.repeat(node_counts, 2), np.repeat(edge_counts, 4))
    unit = np.eye(size)
    constraints = [unit[2 * i] + unit[2 * i + 1] for i in range(n)]
    for edge, (i, j) in enumerate(model.edges):
        table = unit[2 * n + 4 * edge :][:4].reshape(2, 2, size)
        constraints += [table[x].sum(axis=0) - unit[2 * i + x] for x in (0, 1)] + [
            table[:, 0].sum(axis=0) - unit[2 * j]
        ]
    beliefs = np.append(np.full(2 * n, 0.5), np.full(4 * model.n_edges, 0.25))
    for _ in range(150):
        scale = np.sqrt(beliefs / counts)  # makes the Hessian the identity
        free = null_space(np.array(constraints) * scale)
        step = -scale * (free @ (free.T @ (scale * (energy + counts * (1 + np.log(beliefs))))))
        beliefs = beliefs + step / max(1, 2 * np.abs(step / beliefs).max())
    return beliefs[1 : 2 * n : 2], -(beliefs @ (energy + counts * np.log(beliefs)))


@pytest.mark.parametrize("graph", [graphs.complete(4), graphs.grid(2, 3)], ids=lambda graph: graph.name)
@pytest.mark.parametrize("coupling_class", ["attractive", "general"])
@pytest.mark.parametrize("counts", ["preset", "ones", "varied"])
def test_ten_starts_reach_the_directly_computed_minimum(graph, coupling_class, counts):
    model, rng = graphs.random_model(graph, coupling_class, 3, 1), np.random.default_rng(0)
    varied = rng.uniform(0.2, 2, model.n_edges), rng.uniform(0.05, 2, model.n_nodes)
    given_counts = {"preset": (None, None), "ones": (1, 1), "varied": varied}[counts]
    results = [convex_bp(model, *given_counts, seed=seed) for seed in range(10)]
    marginals, log_z = minimise_directly(model, results[0].edge_counts, results[0].node_counts)
    for result in results:
        assert result.converged
        assert_allclose(
            np.append(result.marginals, result.log_z), np.append(marginals, log_z), rtol=0, atol=1e-7
        )


@pytest.mark.parametrize("strength", [5, 50, 1000])
def test_positive_numbers_converge_to_one_point_at_any_coupling(strength):
    @given(models(strength=strength))
    def check(model):
        first, second = convex_bp(model), convex_bp(model, seed=1)
        assert first.converged
        assert second.converged
        assert (first.node_counts > 0).all()
        assert_allclose(first.marginals, second.marginals, atol=1e-6)
        assert_allclose(first.edge_beliefs.sum(axis=2)[:, 1], first.marginals[model.edges[:, 0]], atol=1e-7)

    check()


def test_a_large_expander_converges_too():
    assert convex_bp(graphs.random_model(graphs.random_regular(2500, 3), coupling_max=1.5)).converged


@each_libdai_case
@pytest.mark.parametrize("method", ["trw", "fbp"])
def test_agrees_with_libdai(case, method):
    result = convex_bp(libdai_model(case), edge_counts=case[method]["edge_counting_numbers"])
    assert_allclose(result.marginals, case[method]["p_plus"], rtol=0, atol=1e-8)
    assert result.log_z == pytest.approx(case[method]["log_z"], abs=1e-8)


@each_libdai_case
def test_bethe_numbers_give_bp(case):
    model = libdai_model(case)
    ours, bp = convex_bp(model, preset="bethe"), belief_propagation(model, tol=1e-12)
    assert_allclose(
        np.append(ours.marginals, ours.log_z), np.append(bp.marginals, bp.log_z), rtol=0, atol=1e-8
    )
    assert_allclose(ours.edge_beliefs, bp.edge_beliefs, atol=1e-8)


@given(models(max_nodes=5))
def test_trw_numbers_count_spanning_forests(model):
    size = model.n_nodes - nx.number_connected_components(as_graph(model))
    subsets = itertools.combinations(range(model.n_edges), size)
    forests = [s for s in subsets if nx.is_forest(as_graph(model.keep_edges(np.array(s, int))))]
    shares = [np.mean([edge in forest for forest in forests]) for edge in range(model.n_edges)]
    assert_allclose(counting_numbers(model, "trw").edges, shares)


@given(models(strength=5))
def test_trw_bounds_log_z_from_above(model):
    result = convex_bp(model, preset="trw")
    assert result.converged
    assert result.log_z >= enumerate_states(model)[1] - 1e-9


def test_the_default_is_exact_for_independent_spins():
    model = IsingModel(complete(4).edges, np.zeros(6), [0.3, -1, 2, 0])
    assert_allclose(convex_bp(model).marginals, enumerate_states(model)[0])


def test_too_few_sweeps_are_reported():
    result = convex_bp(complete(6, coupling_max=3), max_iter=2)
    assert (result.converged, result.iterations) == (False, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        {"edge_counts": 0},
        {"edge_counts": [1, 2]},
        {"edge_counts": np.nan},
        {"node_counts": -5},
        {"preset": "x"},
        {"max_iter": 0},
    ],
)
def test_numbers_that_it_cannot_handle_are_named(arguments):
    with pytest.raises(BpfixError, match=next(iter(arguments))):
        convex_bp(complete(4), **arguments)


@pytest.mark.parametrize("preset", ["positive", "trw"])
def test_couplings_whose_squares_overflow_give_finite_numbers_and_no_warning(preset):
    result = convex_bp(complete(7, coupling_max=1e160, field_max=1e160), preset=preset)
    assert np.isfinite([*result.marginals, result.log_z]).all()
