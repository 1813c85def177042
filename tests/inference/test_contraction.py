import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from support import complete, enumerate_states
from tables import Plain, by_einsum, dense, plain_models

from bpfix import (
    BpfixError,
    FactorGraph,
    Result,
    TooWideError,
    best_states,
    correlations,
    exact,
    graphs,
    infer,
    infer_cases,
    most_probable,
    sample,
)
from bpfix.inference.effort import reporting_to
from bpfix.inference.exact import plans
from bpfix.inference.exact.contraction import planning, running
from bpfix.inference.exact.contraction.costs import work_of
from bpfix.inference.exact.contraction.search import best_tree, greedy_tree
from bpfix.inference.exact.limits import Budget

EXTREME = (1e-300, 1e-120, 1, 1e140, 1e300)


@pytest.fixture(params=["as it is", "simplified"])
def each_route(request, monkeypatch):
    if request.param == "simplified":
        monkeypatch.setattr(planning, "_plan_for_any_evidence", lambda *_: None)


def assert_as_enumerated(result, plain):
    assert result.exact
    assert result.log_z == pytest.approx(plain.log_z, rel=1e-12, abs=1e-11)
    for node in range(len(plain.n_states)):
        assert_allclose(result.distribution(node), plain.joint([node]), atol=1e-11)
    for (scope, _), table in zip(plain.factors, result.factor_marginals, strict=True):
        assert_allclose(table, plain.joint(scope), atol=1e-11)


@settings(max_examples=150)
@given(plain_models())
def test_marginals_are_those_of_enumeration(each_route, plain):
    assert_as_enumerated(infer(plain.model), plain)


@pytest.mark.parametrize("is_brief", [True, False])
@settings(max_examples=100)
@given(plain_models(scales=EXTREME))
def test_weights_of_any_size(each_route, monkeypatch, is_brief, plain):
    monkeypatch.setattr(running, "_BRIEF_WORK", 1e7 * is_brief)
    assert_as_enumerated(exact(plain.model), plain)


@settings(max_examples=150)
@given(plain_models(is_possible=False))
def test_what_is_impossible_is_refused(each_route, plain):
    if plain.enumerated()[1].max() > -np.inf:
        assert_as_enumerated(infer(plain.model), plain)
        return
    for question in (infer, sample, most_probable, best_states):
        with pytest.raises(BpfixError, match=r"probability zero: variable \d|no state is possible"):
            question(plain.model)


def test_impossible_evidence_names_the_finding_that_tips_it():
    differ = 1 - np.eye(3)
    model = FactorGraph(
        [3] * 4, [((0, 3), differ), ((1, 3), differ), ((2, 3), differ)], "abcd", {"c": list("xyz")}
    )
    with pytest.raises(BpfixError, match="variable 'c' cannot be 'z', given the other evidence"):
        infer(model, evidence={"a": 0, "b": 1, "c": "z"})


def test_thousands_of_factors_do_not_underflow():
    model = FactorGraph([3], [((0,), [1e-3, 2e-3, 1e-3])] * 5000 + [((0,), [2.0, 1.0, 2.0])] * 5000)
    result = infer(model)
    assert_allclose(result.distribution(0), 1 / 3, rtol=1e-9)
    assert result.log_z == pytest.approx(5000 * math.log(2e-3) + math.log(3), rel=1e-13)


@pytest.mark.parametrize(("n_nodes", "n_states", "arity"), [(7, 7, 2), (6, 9, 3), (3, 150, 2), (9, 4, 2)])
def test_tables_that_are_large_enough_for_blas(n_nodes, n_states, arity):
    plain = dense(n_nodes, n_states, arity=arity, zeros=0.05)
    result, weights = infer(plain.model), by_einsum(plain, range(n_nodes))
    assert result.log_z == pytest.approx(np.log(weights.sum()), abs=1e-10)
    for node in range(n_nodes):
        others = tuple(set(range(n_nodes)) - {node})
        assert_allclose(result.distribution(node), weights.sum(axis=others) / weights.sum(), atol=1e-12)
    assert_allclose(best_states(plain.model, 20).log_weights, np.log(np.sort(weights.ravel())[:-21:-1]))


def test_large_tables_in_logarithms():
    plain = dense(6, 7)
    tilt = np.array([1e300, 1e-300, 1, 1, 1, 1, 1])
    tilted = Plain(
        plain.n_states, [*plain.factors, ((0, 1), np.outer(tilt, np.ones(7))), ((0,), 1 / tilt)], {}
    )
    assert_allclose(infer(tilted.model).marginals, infer(plain.model).marginals, atol=1e-11)


@pytest.mark.parametrize("max_memory", [3e5, 3e4, 3e3])
def test_slices_and_segments_change_no_answer(max_memory):
    model = dense(8, 5, zeros=0.1).model
    plan = plans.cheapest_plan(model, Budget(max_memory=max_memory))
    assert plan.slices.count > 1
    assert (
        8
        * (
            plan.slices.schedule.n_entries
            - plan.slices.schedule.place[len(plan.slices.tree.children) + 1 :].min()
        )
        <= max_memory
    )
    whole, sliced = exact(model), exact(model, max_memory=max_memory)
    assert_allclose(sliced.marginals, whole.marginals, atol=1e-13)
    assert sliced.log_z == pytest.approx(whole.log_z, abs=1e-12)
    assert (plans.best_states(plan, 30) == best_states(model, 30).states).all()
    drawn = plans.draw_states(model, plan, 20_000, 0)
    assert_allclose(np.eye(5)[drawn].mean(axis=0), whole.marginals, atol=0.02)


def test_a_long_strip_is_recomputed_and_not_sliced():
    model = graphs.random_model(graphs.grid(8, 150)).to_factor_graph()
    plan = plans.cheapest_plan(model, Budget(max_memory=2e5))
    assert plan.slices.count == 1 < plan.slices.segments.of_step.max()
    whole = exact(graphs.random_model(graphs.grid(8, 150)))
    assert_allclose(plans.follow_plan(model, plan).marginals[:, 1], whole.marginals, atol=1e-12)
    assert model.log_weight(plans.best_state(model, plan)) == pytest.approx(
        most_probable(whole.model).log_weight
    )
    assert_allclose(plans.draw_states(model, plan, 4000, 0).mean(axis=0), whole.marginals, atol=0.04)


def test_limits_are_kept():
    model = dense(8, 4).model
    width = exact(model).width
    assert exact(model, max_width=width).exact
    with pytest.raises(TooWideError, match=f"the limit is {width - 3}"):
        exact(model, max_width=width - 3)
    with pytest.raises(TooWideError, match="too wide"):
        exact(dense(70, 3).model)


def test_annealing_beats_the_greedy_order():
    graph = graphs.from_networkx(nx.random_regular_graph(3, 170, seed=0), "regular")
    structure = graphs.random_model(graph).to_factor_graph().structure
    assert work_of(best_tree(structure, 1e12)) < work_of(greedy_tree(structure)) / 3


def test_a_search_serves_for_new_tables_and_new_evidence(monkeypatch):
    first = infer(dense(14, 5).model, evidence={0: 1})
    monkeypatch.setattr(planning, "best_tree", None)
    assert infer(dense(14, 5, seed=1).model, evidence={0: 2}).log_z != first.log_z
    assert infer(dense(14, 5).model, evidence={0: 1, 5: 0}).log_z < first.log_z


def test_progress_runs_to_the_end():
    shares = []
    with reporting_to(shares.append):
        exact(dense(12, 5).model)
    assert shares[-1] == pytest.approx(1, abs=0.01)


def test_spins_are_contracted_where_a_junction_tree_does_not_fit():
    model = complete(13)
    assert isinstance(plans.cheapest_plan(model, Budget(max_memory=2e4)), plans.Contraction)
    result = exact(model, max_memory=2e4)
    for found, true in zip(
        (result.marginals, result.log_z, result.edge_marginals), enumerate_states(model), strict=True
    ):
        assert_allclose(found, true, atol=1e-12)


def test_all_questions_of_spins_through_a_contraction(monkeypatch):
    model = graphs.random_model(graphs.grid(12, 12)).condition({7: 1})

    def answers():
        cases = infer_cases(model, [{0: 1}, {0: -1, 9: 1}])
        pairs = correlations(model, [(0, 30), (1, 2)])
        return most_probable(model).spins, cases.marginals, pairs.values, pairs.thermodynamics.entropy

    by_junction_tree, plans_made = answers(), []

    def always(_, part, budget):
        plans_made.append(plans.contraction_of(part.to_factor_graph(), budget))
        return plans_made[-1]

    monkeypatch.setattr("bpfix.inference.default.pieces.better_than", always)
    for found, true in zip(answers(), by_junction_tree, strict=True):
        assert_allclose(found, true, atol=1e-10)
    assert_allclose(sample(model, 4000).states.mean(axis=0), exact(model).marginals, atol=0.04)
    assert plans_made


def test_a_torus_beyond_the_junction_tree():
    """Against Kaufman's closed form for the ferromagnet."""
    side, coupling = 12, 0.4
    edges = graphs.from_networkx(nx.grid_2d_graph(side, side, periodic=True), "torus").edges
    model = graphs.IsingModel(edges, np.full(len(edges), coupling), np.zeros(side**2))
    angles = np.pi * np.arange(2 * side) / side
    gamma = np.arccosh(np.cosh(2 * coupling) ** 2 / np.sinh(2 * coupling) - np.cos(angles))
    gamma[0] = 2 * coupling + np.log(np.tanh(coupling))
    terms = sum(np.prod(2 * f(side * gamma[start::2] / 2)) for f in (np.cosh, np.sinh) for start in (0, 1))
    result = infer(model)
    assert result.exact
    assert result.log_z == pytest.approx(
        np.log(terms / 2) + side**2 / 2 * np.log(2 * np.sinh(2 * coupling)), abs=1e-10
    )


def test_methods_for_spins_refuse_tables_and_users_methods_get_them():
    model = dense(3, 3).model
    with pytest.raises(BpfixError, match=r"kikuchi needs an Ising model; .* are auto, exact"):
        infer(model, "kikuchi")

    def mine(model):
        assert not model.n_observed
        return Result(exact(model).marginals)

    assert_allclose(infer(model, mine, evidence={1: 2}).marginals, infer(model, evidence={1: 2}).marginals)
    with pytest.raises(BpfixError, match=r"shape \(3,\), not \(3, 3\)"):
        infer(model, lambda model: Result(np.full(3, 0.5)))
