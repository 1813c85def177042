import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import softmax
from support import DATA, all_states, complete, hard_core, observed_models

import bpfix
from bpfix import BpfixError, IsingModel, graphs, most_probable, sample
from bpfix.compiled.arithmetic import MAXIMISING, choose_arithmetic
from bpfix.compiled.threads import using_threads
from bpfix.inference.exact.junction_tree.planning import plan_for
from bpfix.inference.exact.junction_tree.sampling import draw_samples
from bpfix.inference.sampling.draws import Drawn


def goodness_of_fit(model, spins):
    """The p-value of a χ² test over all states, with the rare ones pooled."""
    states, log_weights = all_states(model)
    code = 2.0 ** np.arange(model.n_nodes)
    counts = (spins @ code == (states @ code)[:, None]).sum(axis=1)
    assert counts.sum() == len(spins)  # no sample contradicts the evidence
    expected = softmax(log_weights) * len(spins)
    cell = np.where(expected < 10, expected.argmax(), np.arange(len(states)))
    counts, expected = (np.bincount(cell, values)[np.unique(cell)] for values in (counts, expected))
    return stats.chisquare(counts, expected).pvalue if len(counts) > 1 else 1.0


@given(observed_models(max_nodes=6, strength=1.5))
def test_exact_samples_fit_the_distribution(model):
    drawn = sample(model, 4000)
    assert (drawn.exact, drawn.effective_samples) == (True, 4000)
    assert goodness_of_fit(model, drawn.spins) > 1e-4


def test_exact_samples_are_independent_and_follow_the_seed():
    spins = sample(IsingModel([], [], np.zeros(30)), 20_000, seed=1).spins
    lagged = np.corrcoef(np.hstack([spins[1:], spins[:-1]]).T)
    assert np.abs(lagged - np.eye(60)).max() < 0.032
    assert_array_equal(sample(complete(5), 50, 3).spins, sample(complete(5), 50, seed=3).spins)
    assert (sample(complete(5), 50, 3).spins != sample(complete(5), 50, 4).spins).any()


@pytest.mark.parametrize("arithmetic", [choose_arithmetic(), MAXIMISING], ids=["samples", "best"])
def test_checkpoints_change_no_state(arithmetic):
    model = graphs.random_model(graphs.grid(6, 60))
    plans = plan_for(model), plan_for(model, None, 40_000)
    assert plans[1].layout.buckets["saved"].any()
    arguments = model.couplings, model.fields[None].copy(), np.array([0, 20]), 0
    whole, in_segments = (draw_samples(arithmetic, plan.layout, *arguments) for plan in plans)
    assert_array_equal(whole.up, in_segments.up)
    assert_allclose(whole.log_z, in_segments.log_z)


@pytest.mark.parametrize("coupling_class", ["attractive", "general"])
def test_thinned_samples_fit_the_distribution_too(coupling_class):
    model = complete(8, coupling_class, 0.8).condition({2: 1})
    drawn = sample(model, 5000, max_width=1)
    assert (drawn.method, drawn.exact, drawn.converged) == ("tempering", False, True)
    assert 3500 < drawn.effective_samples <= 5000
    assert goodness_of_fit(model, drawn.spins) > 1e-3


def test_stuck_chains_are_worth_few_samples():
    drawn = sample(graphs.random_model(graphs.random_regular(600, 6), coupling_max=10), 3000, effort=0.002)
    assert not drawn.converged
    assert drawn.effective_samples < 200


def test_one_sample_of_a_wide_model_and_the_same_on_any_cores():
    drawn = []
    for n_threads in (1, 3):
        with using_threads(n_threads):
            drawn.append(sample(complete(40, coupling_max=0.2), 1, effort=0.01).spins)
    assert drawn[0].shape == (1, 40)
    assert_array_equal(*drawn)


@pytest.mark.parametrize("strength", [3, 1e6])
def test_the_best_state_is_that_of_enumeration(strength):
    @given(observed_models(strength=strength))
    def check(model):
        best = most_probable(model)
        states, log_weights = all_states(model)
        (own,) = log_weights[(states == best.spins).all(axis=1)]
        assert_allclose([own, best.log_weight, best.upper_bound], log_weights.max(), atol=1e-12 * strength)
        assert best.exact

    check()


def test_the_best_state_is_not_the_rounded_marginals():
    model = bpfix.read_model(DATA / "cases" / "map.uai")
    assert most_probable(model).spins.tolist() == [-1, -1]
    assert_allclose(most_probable(model).log_weight, np.log(8))
    assert bpfix.infer(model).marginals.round().tolist() == [1, 0]


@given(observed_models(max_nodes=9))
def test_annealing_finds_it_and_the_bound_holds(model):
    best, truth = most_probable(model, max_width=0, effort=0.002), all_states(model)[1].max()
    assert_allclose(best.log_weight, truth, atol=1e-5)  # the chains are in float32
    assert best.upper_bound >= truth - 1e-9
    assert best.exact == (best.upper_bound == best.log_weight)


@pytest.mark.parametrize("graph", [graphs.grid(14, 14), graphs.complete(20)], ids=lambda graph: graph.name)
def test_annealing_on_a_glass(graph):
    model = graphs.random_model(graph)
    best, truth = most_probable(model, max_width=3, effort=0.02), most_probable(model)
    assert (best.method, best.exact) == ("annealing", False)
    assert_allclose(best.log_weight, truth.log_weight)
    assert truth.log_weight < best.upper_bound < 1.25 * truth.log_weight


def test_the_bound_proves_the_best_state_of_an_attractive_model():
    model = graphs.random_model(graphs.grid(14, 14), "attractive", field_max=1.5)
    best = most_probable(model, max_width=3)
    assert (best.method, best.exact) == ("annealing", True)
    assert_array_equal(best.spins, most_probable(model).spins)


def test_frames_and_bad_arguments():
    model = IsingModel([(0, 1)], [1.0], [0.5, 0], labels="ab")
    assert list(sample(model, 3, evidence={"b": -1}).to_frame()["b"]) == [-1] * 3
    assert most_probable(model).to_frame().to_numpy().tolist() == [["a", 1], ["b", 1]]
    for n_samples in (0, 2.5, 10**15):
        with pytest.raises(BpfixError, match="n_samples"):
            sample(model, n_samples)


@pytest.mark.parametrize("effort", [0.002, 0.05])
def test_no_sample_of_the_chains_is_a_forbidden_state(effort):
    model = bpfix.read_model(DATA / "cases" / "many_zeros.uai", beta=5)
    drawn = sample(model, 200, max_width=0, effort=effort)
    assert (drawn.method, drawn.converged) == ("tempering", True)
    assert (model.log_weight(drawn.spins) > bpfix.exact(model).log_z - 15).all()


def test_chains_that_are_stuck_in_forbidden_states_give_none_of_them(monkeypatch, tmp_path):
    model = hard_core([(0, 1), (1, 2), (0, 2)], 3, tmp_path)
    states = np.array([[1, 1, 1], [-1, -1, -1]], np.int8)
    monkeypatch.setattr("bpfix.queries.states.draw", lambda _, n, *__: Drawn(states[:n], n))
    drawn = sample(model, 2, max_width=0, effort=0.001)
    assert (drawn.converged, drawn.effective_samples, drawn.spins.max()) == (False, 1, -1)
    with pytest.raises(BpfixError, match="zeros"):
        sample(model, 1, max_width=0, effort=0.001)


@pytest.mark.parametrize("n_samples", [1, 1000, 300_000])
def test_sampling_keeps_to_its_effort(n_samples, share_spent):
    model = bpfix.read_model(DATA / "cases" / "huge_couplings.csv")
    drawn = sample(model, n_samples, max_width=1, effort=0.002)
    assert drawn.spins.shape == (n_samples, model.n_nodes)
    assert 0.4 < share_spent() < 1.05
