import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.special import entr, expit
from support import DATA, ROOT, complete, enumerate_states, l1_error, libdai_model, models

from bpfix import IsingModel, belief_propagation, exact, graphs, infer, read_model
from bpfix.inference.kikuchi.regions import _short_loops


def on(graph, coupling_max=1.0, seed=0):
    return graphs.random_model(graphs.from_networkx(graph, "g"), "general", coupling_max, 0.5, seed)


def test_mean_field_solves_the_curie_weiss_equation():
    n, coupling, field = 12, 0.15, 0.1
    model = graphs.random_model(graphs.complete(n), "constant", coupling, field, field_class="constant")
    mean = brentq(lambda m: np.tanh(field + (n - 1) * coupling * m) - m, 0, 1)
    assert_allclose(infer(model, "mean_field").marginals, (1 + mean) / 2, atol=1e-8)


def test_mean_field_finds_the_best_product_distribution():
    model = complete(6, coupling_max=0.2)

    def free_energy(logits):
        p = expit(logits)
        means = 2 * p - 1
        energy = -model.fields @ means - model.couplings @ means[model.edges].prod(axis=1)
        return energy - (entr(p) + entr(1 - p)).sum()

    best, result = minimize(free_energy, np.zeros(6), tol=1e-10), infer(model, "mean_field")
    assert_allclose(result.marginals, expit(best.x), atol=1e-5)
    assert result.log_z == pytest.approx(-best.fun)


@given(models())
def test_mean_field_bounds_log_z_from_below(model):
    assert infer(model, "mean_field").log_z <= enumerate_states(model)[1] + 1e-9


@pytest.mark.parametrize(("method", "order"), [("mean_field", 2), ("tap", 3)])
def test_the_error_falls_with_the_first_power_of_the_couplings_that_is_left_out(method, order):
    def errors(coupling_max):
        model = complete(7, coupling_max=coupling_max)
        (marginals, log_z, _), result = enumerate_states(model), infer(model, method, tol=1e-15)
        return np.array([l1_error(result.marginals, marginals), abs(result.log_z - log_z)])

    assert_allclose(np.log2(errors(0.002) / errors(0.001)), order, atol=0.1)


@given(models(forest=True))
def test_residual_bp_is_exact_on_trees(model):
    (marginals, log_z, _), result = enumerate_states(model), infer(model, "residual_bp", tol=1e-12)
    assert result.converged
    assert_allclose(result.marginals, marginals, atol=1e-9)
    assert result.log_z == pytest.approx(log_z)


def test_residual_bp_sends_the_messages_that_a_naive_version_sends():
    model = complete(5, coupling_max=2)
    couplings = {}
    for (i, j), coupling in zip(model.edges.tolist(), model.couplings, strict=True):
        couplings[i, j] = couplings[j, i] = coupling
    messages = dict.fromkeys(couplings, 0.0)

    def field(node, without=None):
        return model.fields[node] + sum(u for (k, i), u in messages.items() if i == node and k != without)

    for _ in range(2 * len(messages)):
        new = {(i, j): np.arctanh(np.tanh(J) * np.tanh(field(i, j))) for (i, j), J in couplings.items()}
        first = max(new, key=lambda pair: abs(new[pair] - messages[pair]))
        messages[first] = new[first]
    result = infer(model, "residual_bp", max_iter=2, tol=0)
    assert_allclose(result.marginals, [expit(2 * field(node)) for node in range(5)], atol=1e-9)


@pytest.mark.parametrize("damping", [0, 0.5])
def test_residual_bp_reaches_bps_only_fixed_point(damping):
    model = complete(8, coupling_max=0.15)
    runs = belief_propagation(model, 3, schedule="residual", damping=damping, tol=1e-10)
    assert_allclose(
        runs.marginals, np.tile(belief_propagation(model, tol=1e-10).marginals, (3, 1)), atol=1e-8
    )


@pytest.mark.parametrize(
    "graph",
    [nx.ladder_graph(5), nx.cycle_graph(4), nx.windmill_graph(3, 3), nx.path_graph(4), nx.empty_graph(2)],
)
def test_kikuchi_is_exact_where_the_loops_form_a_tree(graph):
    model = on(graph, 2.0)
    (marginals, log_z, pairs), result = enumerate_states(model), infer(model, "kikuchi", tol=1e-12)
    assert_allclose(result.marginals, marginals, atol=1e-8)
    assert_allclose(result.edge_marginals, pairs, atol=1e-8)
    assert result.log_z == pytest.approx(log_z)


def test_kikuchi_is_bp_without_short_loops():
    model = on(nx.petersen_graph(), 0.6)
    ours, bp = infer(model, "kikuchi", tol=1e-11), belief_propagation(model, tol=1e-11)
    assert_allclose(ours.marginals, bp.marginals, atol=1e-8)
    assert ours.log_z == pytest.approx(bp.log_z)


@pytest.mark.parametrize(
    "case", json.loads((DATA / "libdai_kikuchi.json").read_text()), ids=lambda case: case["name"]
)
def test_kikuchi_finds_libdais_minimum_on_complete_graphs(case):
    result = infer(libdai_model(case), "kikuchi")
    assert result.converged
    assert_allclose(result.marginals, case["p_plus"], atol=1e-5)
    assert result.log_z == pytest.approx(case["log_z"], abs=1e-5)


def test_kikuchi_has_a_closed_form_where_all_spins_freeze_together():
    """With two states, Kikuchi's entropy is that of one spin, times the sum of the counting numbers."""
    model = read_model(ROOT / "examples" / "dense.csv")
    n = model.n_nodes
    n_triangles, n_edges = n * (n - 1) * (n - 2) / 6, n * (n - 1) / 2
    counts = n_triangles + n_edges * (3 - n) + n * (n - 2) * (n - 3) / 2
    field = model.fields.sum() / counts
    result = infer(model, "kikuchi")
    assert result.converged
    assert_allclose(result.marginals, expit(2 * field), atol=1e-5)
    assert result.log_z == pytest.approx(model.couplings.sum() + counts * np.log(2 * np.cosh(field)))


def test_kikuchi_is_far_better_than_bp_on_a_grid():
    model = graphs.random_model(graphs.grid(6, 6), "general", 1.0, 0.5)
    truth, result = exact(model).marginals, infer(model, "kikuchi")
    assert result.converged
    assert l1_error(result.marginals, truth) < 0.1 * l1_error(infer(model, "bp").marginals, truth)


@pytest.mark.parametrize("method", ["mean_field", "tap", "residual_bp", "kikuchi"])
def test_a_run_that_is_cut_short_says_so_and_huge_couplings_stay_finite(method):
    assert not infer(complete(6), method, max_iter=1).converged
    model = complete(6, coupling_max=1e6)
    result = infer(IsingModel(model.edges, model.couplings, 1e3 * model.fields), method)
    assert np.isfinite([*result.marginals, result.log_z]).all()


@given(models(max_nodes=8))
def test_the_short_loops_are_those_that_networkx_finds(model):
    theirs = nx.chordless_cycles(nx.Graph(model.edges.tolist()), 4)
    assert sorted(map(sorted, _short_loops(model))) == sorted(map(sorted, theirs))
