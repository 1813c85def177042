import itertools

import mpmath
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from support import complete, each_libdai_case, enumerate_states, libdai_model, models

from bpfix import IsingModel, TooWideError, exact, graphs
from bpfix.compiled.threads import using_threads
from bpfix.inference.exact.junction_tree.planning import plan_for
from bpfix.inference.exact.plans import follow_plan


@each_libdai_case
def test_agrees_with_libdai(case):
    result = exact(libdai_model(case))
    assert_allclose(result.marginals, case["exact_p_plus"], rtol=0, atol=1e-10)
    assert result.log_z == pytest.approx(case["exact_log_z"], abs=1e-10)


@pytest.mark.parametrize("strength", [3, 100, 1000])
def test_agrees_with_enumeration(strength):
    @given(models(max_nodes=9, strength=strength))
    def check(model):
        result = exact(model)
        for ours, theirs in zip(
            (result.marginals, result.log_z, result.edge_marginals), enumerate_states(model), strict=True
        ):
            assert_allclose(ours, theirs, rtol=1e-12, atol=1e-10)

    check()


@pytest.mark.parametrize("seed", range(5))
def test_frustration_beyond_the_range_of_doubles(seed):
    model = complete(9, coupling_max=400, seed=seed)
    assert_allclose(exact(model).marginals, enumerate_states(model)[0], atol=1e-10)


def test_a_huge_coupling_does_not_swamp_the_fields():
    result = exact(IsingModel([(0, 1), (1, 2)], [1e300, -1e300], [0.3, 0.1, 0.2]))
    assert_allclose(result.marginals, 1 / (1 + np.exp([-0.4, -0.4, 0.4])))


def test_a_long_chain_has_its_closed_form():
    chain = IsingModel(graphs.grid(1, 1000).edges, np.ones(999), np.zeros(1000))
    assert exact(chain).log_z == pytest.approx(np.log(2) + 999 * np.log(2 * np.cosh(1)), abs=1e-9)


@pytest.mark.parametrize(("coupling_max", "field_max"), [(1e-4, 0.5), (2, 0.5), (6, 0.2), (2, 12)])
def test_mutual_information_has_full_relative_precision(coupling_max, field_max):
    model = complete(5, "attractive", coupling_max, field_max)
    with mpmath.workdps(120):
        states = np.array(list(itertools.product([-1, 1], repeat=5)))
        terms = np.c_[states * model.fields, states[:, model.edges].prod(axis=2) * model.couplings]
        p = np.array([mpmath.exp(mpmath.fsum(row)) for row in terms])
        expected = []
        for i, j in model.edges:
            table = (
                np.array(
                    [[p[(states[:, i] == a) & (states[:, j] == b)].sum() for b in (-1, 1)] for a in (-1, 1)]
                )
                / p.sum()
            )
            ratios = table / np.outer(table.sum(axis=1), table.sum(axis=0))
            expected.append(
                float(sum(t * mpmath.log(r) for t, r in zip(table.flat, ratios.flat, strict=True)))
            )
    assert_allclose(exact(model).mutual_information, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("graph", "width"),
    [
        (nx.grid_2d_graph(20, 20), 20),
        (nx.grid_2d_graph(18, 50), 18),
        (nx.complete_bipartite_graph(22, 22), 22),
        (nx.wheel_graph(3000), 3),
    ],
)
def test_finds_narrow_orders_however_the_nodes_are_numbered(graph, width):
    edges = np.random.default_rng(0).permutation(len(graph))[graphs.from_networkx(graph, "").edges]
    assert plan_for(IsingModel(edges, np.ones(len(edges)), np.zeros(len(graph)))).peak.width <= width + 1


def test_models_on_one_graph_share_a_plan():
    assert plan_for(complete(6, seed=1)) is plan_for(complete(6, seed=2))


@pytest.mark.parametrize(
    "graph", [nx.grid_2d_graph(6, 60), nx.cartesian_product(nx.balanced_tree(2, 5), nx.path_graph(3))]
)
@pytest.mark.parametrize("strength", [1, 400])
def test_recomputing_from_checkpoints_changes_no_digit(graph, strength):
    twice = graphs.from_networkx(nx.disjoint_union_all([graph, nx.path_graph(3), graph]))
    model = graphs.random_model(twice, coupling_max=strength)
    budget = 0.95 * plan_for(model).peak.memory
    plan = plan_for(model, max_memory=budget)
    assert np.count_nonzero(plan.layout.buckets["odds"] == 0) > 4  # more segments than components
    whole, recomputed = exact(model), follow_plan(model, plan)
    assert recomputed.log_z == whole.log_z
    assert_array_equal(recomputed.edge_marginals, whole.edge_marginals)


@pytest.mark.parametrize("shape", [(15, 1000), (20, 100)])
def test_long_strips_fit_the_budget(shape):
    assert plan_for(graphs.random_model(graphs.grid(*shape))).fits(None).all()


def test_edges_without_coupling_do_not_count_towards_the_width():
    edges = graphs.complete(40).edges
    chain = IsingModel(edges, np.where(edges[:, 1] - edges[:, 0] == 1, 0.7, 0), np.zeros(40))
    result = exact(chain)
    assert (result.width, result.log_z) == (1, pytest.approx(np.log(2) + 39 * np.log(2 * np.cosh(0.7))))
    assert_allclose(
        4 * result.edge_marginals[:, 1, 1] - 1, np.tanh(0.7) ** (edges[:, 1] - edges[:, 0]), atol=1e-12
    )


def test_a_wide_model_is_refused_with_its_width():
    with pytest.raises(TooWideError, match="width is 80"):
        exact(graphs.random_model(graphs.grid(80, 80)))
    with pytest.raises(TooWideError, match="budget"):
        exact(complete(26), max_memory=1e3)


@pytest.mark.parametrize(
    ("graph", "max_memory"),
    [(graphs.complete(17), 3e9), (graphs.random_regular(70, 4), 3e9), (graphs.grid(16, 20), 2.5e7)],
)
def test_wide_tables_are_the_same_on_any_number_of_cores(graph, max_memory):
    model, results = graphs.random_model(graph), []
    for n_threads in (1, 2, 3):
        with using_threads(n_threads):
            results.append(exact(model, max_memory=max_memory))
    for name in ("marginals", "edge_marginals", "log_z"):
        assert all(np.array_equal(getattr(result, name), getattr(results[0], name)) for result in results)
    if model.n_nodes < 20:
        assert_allclose(results[0].edge_marginals, enumerate_states(model)[2], atol=1e-12)
