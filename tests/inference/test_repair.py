import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import binom
from support import as_graph, complete, enumerate_states, l1_error, models

from bpfix import BpfixError, IsingModel, belief_propagation, exact, graphs, repair
from bpfix.inference.exact.junction_tree.sampling import draw_samples
from bpfix.inference.repair.relaxation import relax


@given(models(max_nodes=9), st.integers(0, 3), st.integers(0, 3))
def test_keeps_to_its_budget(model, max_width, max_clamped):
    result = repair(model, max_width, max_clamped)
    assert all(
        len(part & set(result.clamped)) <= max_clamped for part in nx.connected_components(as_graph(model))
    )
    assert result.width <= max_width
    if result.exact:
        assert_allclose(
            np.append(result.marginals, result.log_z), np.append(*enumerate_states(model)[:2]), atol=1e-9
        )


@given(models(max_nodes=9), st.integers(0, 3), st.integers(0, 3))
def test_the_core_is_as_narrow_as_it_says(model, max_width, max_clamped):
    relaxed = relax(model, max_width, max_clamped)
    graph = as_graph(model.drop_edges(relaxed.removed_edges))
    graph.remove_edges_from(list(graph.edges(relaxed.clamped.tolist())))
    for node in relaxed.plan.order:
        assert graph.degree(node) <= max_width
        graph.add_edges_from(nx.complete_graph(list(graph[node])).edges)
        graph.remove_node(node)


def test_clamping_alone_can_be_exact():
    model = complete(7, coupling_max=2)
    result = repair(model, max_width=2, max_clamped=6)
    assert (result.exact, len(result.clamped)) == (True, 4)
    assert_allclose(
        np.append(result.marginals, result.log_z), np.append(*enumerate_states(model)[:2]), atol=1e-10
    )
    assert_allclose(result.edge_marginals, enumerate_states(model)[2], atol=1e-10)


@pytest.mark.parametrize("max_width", [0, 1])
def test_compensating_a_forest_is_bp(max_width):
    model = complete(8, coupling_max=0.4)
    result, bp = repair(model, max_width, 0, max_samples=0), belief_propagation(model, tol=1e-12)
    assert_allclose(np.append(result.marginals, result.log_z), np.append(bp.marginals, bp.log_z), atol=1e-5)


def test_two_fixed_points_are_mixed():
    model = complete(10, "attractive", 2, 0.2)
    result, truth = repair(model, 1, 0, max_samples=0), exact(model)
    assert_allclose(
        np.append(result.marginals, result.log_z), np.append(truth.marginals, truth.log_z), atol=1e-3
    )


def test_samples_follow_the_core():
    model = graphs.random_model(graphs.erdos_renyi(9, 0.3), coupling_max=1.5, field_max=1)
    relaxed, truth = relax(model, 8, 0), exact(model)
    up, log_z = draw_samples(
        relaxed.arithmetic,
        relaxed.plan.layout,
        model.couplings,
        relaxed.fields,
        np.array([0, 100_000]),
        0,
    )
    assert_allclose(up.mean(axis=1), truth.marginals, atol=0.007)
    assert_allclose(up[model.edges].prod(axis=1).mean(axis=1), truth.edge_marginals[:, 1, 1], atol=0.007)
    assert log_z[0] == pytest.approx(truth.log_z)


@pytest.mark.parametrize(("coupling_class", "limit"), [("attractive", 0.001), ("general", 0.007)])
def test_accuracy_on_ten_nodes(coupling_class, limit):
    cases = [complete(10, coupling_class, tenths / 10, 0.2, tenths) for tenths in range(1, 21)]
    assert (
        np.mean([l1_error(repair(model, 2, 3).marginals, exact(model).marginals) for model in cases]) < limit
    )


def test_reweighting_rescues_frustrated_models():
    cases = [complete(18, coupling_max=1.5, seed=seed) for seed in range(5)]
    with_samples, without = (
        np.mean([l1_error(repair(m, 2, 1, max_samples=samples).marginals, exact(m).marginals) for m in cases])
        for samples in (None, 0)
    )
    assert with_samples < without / 3


def test_couplings_beyond_the_range_of_doubles():
    model = graphs.random_model(graphs.grid(6, 6), "general", 1000, 1)
    result = repair(model, 2, 1)
    assert not result.exact
    assert l1_error(result.marginals, exact(model).marginals) < 0.03


def test_each_component_gets_the_whole_budget():
    parts = [complete(8, "attractive", 1, 0.2, seed) for seed in range(12)]
    model = IsingModel.from_networkx(nx.disjoint_union_all(part.to_networkx() for part in parts))
    result, truth = repair(model, 2, 2), exact(model)
    assert_allclose(
        np.append(result.marginals, result.log_z), np.append(truth.marginals, truth.log_z), atol=0.01
    )


@pytest.mark.parametrize(("n", "coupling"), [(120, -0.05), (40, -0.15)])
def test_dense_repulsive_models_do_not_swing(n, coupling):
    edges, ups = graphs.complete(n).edges, np.arange(n + 1)
    result = repair(IsingModel(edges, np.full(len(edges), coupling), np.full(n, 0.1)), 4, 1, max_samples=0)
    weights = binom(n, ups) * np.exp(coupling * ((2 * ups - n) ** 2 - n) / 2 + 0.1 * (2 * ups - n))
    assert abs(result.log_z - np.log(weights.sum())) < 1.2 * result.log_z_error  # the Bethe log Z is off here
    assert l1_error(result.marginals, weights @ ups / n / weights.sum()) < 0.01


def test_a_missed_mode_is_not_converged():
    edges = graphs.complete(21).edges
    antiferromagnet = IsingModel(
        edges, np.full(len(edges), -3.0), np.random.default_rng(0).uniform(-0.2, 0.2, 21)
    )
    cases = [(antiferromagnet, {})] + [
        (complete(10, coupling_max=10, seed=seed), {"max_width": 2, "max_clamped": 0, "n_starts": n_starts})
        for seed, n_starts in enumerate([None, 1] * 13)
    ]
    n_missed = 0
    for model, budget in cases:
        result, truth = repair(model, **budget), exact(model)
        is_off = abs(result.log_z - truth.log_z) > 1
        assert not (is_off and result.converged)
        assert l1_error(result.marginals, truth.marginals) <= 3 * result.error
        n_missed += is_off
    assert n_missed > 1


def test_the_seed_decides_the_answer():
    first, again, other = (repair(complete(14, coupling_max=2), 2, 1, seed).marginals for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(
    "arguments", [{"max_width": -1}, {"max_clamped": 40}, {"n_starts": 0}, {"seed": 0.5}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(BpfixError, match=next(iter(arguments))):
        repair(complete(4), **arguments)


def test_couplings_so_large_that_rounding_drops_the_others_leave_the_weights_finite():
    model = complete(6, coupling_max=1e40, field_max=1e40)
    assert np.isfinite(repair(model, max_width=1, max_clamped=1).log_z)
