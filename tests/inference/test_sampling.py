import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from support import complete, enumerate_states, l1_error, models

from bpfix import IsingModel, belief_propagation, exact, gibbs, graphs, tempering
from bpfix.compiled.arithmetic import SIXTEEN_SINGLES
from bpfix.compiled.kernels import kernel
from bpfix.compiled.lanes import allocate_packs
from bpfix.compiled.packs import one_of, splat
from bpfix.compiled.random import derive
from bpfix.compiled.signed import N_LANES, as_lanes, lane_sum, rows_as_packs
from bpfix.inference.effort import Effort
from bpfix.inference.network import build_network
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.moves.jumps import Jumps, try_jump
from bpfix.inference.sampling.moves.path import path_from
from bpfix.inference.sampling.sampler import continued, start_sampling


def sampled(model, effort, accuracy=0, guess=None):
    return continued(start_sampling(model, 0, guess), effort, accuracy)


def assert_within_its_errors(result, truth):
    assert result.converged
    assert l1_error(result.marginals, truth.marginals) < 3 * result.error
    assert abs(result.log_z - truth.log_z) < 4 * result.log_z_error


@pytest.mark.parametrize(("method", "strength"), [(tempering, 3), (gibbs, 0.5)])
def test_agrees_with_enumeration(method, strength):
    @settings(max_examples=20)
    @given(models(strength=strength))
    def check(model):
        result, (marginals, log_z, pairs) = method(model, effort=0.003), enumerate_states(model)
        assert (np.abs(result.marginals - marginals) <= 5 * result.standard_errors + 1e-6).all()
        assert abs(result.log_z - log_z) <= 5 * result.log_z_error + 1e-9
        assert_allclose(result.edge_marginals, pairs, atol=0.04)

    check()


def test_standard_errors_are_the_size_of_the_errors():
    model = graphs.random_model(graphs.grid(10, 40), coupling_max=0.8)
    result = tempering(model, effort=0.01)
    scores = (result.marginals - exact(model).marginals) / result.standard_errors
    assert 0.5 < scores.std() < 1.25


def test_tempering_weighs_the_modes_that_gibbs_is_stuck_in():
    cliques = graphs.from_networkx(nx.ring_of_cliques(5, 8))
    inside = cliques.edges[:, 0] // 8 == cliques.edges[:, 1] // 8
    model = IsingModel(
        cliques.edges, np.where(inside, 2, 0.3), np.random.default_rng(0).uniform(-0.3, 0.3, 40)
    )
    truth, stuck, tempered = exact(model), gibbs(model, effort=0.01), tempering(model, effort=0.02)
    assert_within_its_errors(tempered, truth)
    assert tempered.error < 0.01
    assert (stuck.converged, stuck.rungs) == (False, 1)
    assert 0.02 < l1_error(stuck.marginals, truth.marginals) < 3 * stuck.error


def test_hubs_are_drawn_with_their_leaves():
    model = graphs.random_model(graphs.from_networkx(nx.complete_bipartite_graph(3, 60)), "general", 0.8, 0.1)
    sampling = sampled(model, Effort.for_nodes(model.n_nodes, 0.03))
    trees = sampling.problem.moves.trees
    assert len(set(trees.nodes[trees.start[:-1]])) == 3
    assert_within_its_errors(sampling.across.result, exact(model))
    assert sampling.across.result.error < 0.02


def test_trees_leave_the_distribution_of_a_graph_with_hubs_as_it_is():
    model = graphs.random_model(
        graphs.from_networkx(nx.barabasi_albert_graph(120, 2, seed=1)), "general", 1.5
    )
    sampling = sampled(model, Effort.for_nodes(model.n_nodes, 0.05))
    assert sampling.problem.moves.trees.parents[: sampling.problem.moves.trees.start[-1]].max() > 0
    assert_within_its_errors(sampling.across.result, exact(model))


@kernel
def mean_spins(arithmetic, path, jumps, beta, lanes, totals, n_tries):
    one = one_of(arithmetic)
    spins, room = rows_as_packs(lanes, one), allocate_packs(one, len(lanes))
    for count in range(n_tries):
        try_jump(one, path, jumps, count % 2, spins, splat(one, beta), derive(1, count), room)
        for node in range(len(lanes)):
            totals[node] += lane_sum(spins[node]) / N_LANES / n_tries


@pytest.mark.parametrize("beta", [1.0, 0.5])
def test_jumps_alone_leave_the_distribution_as_it_is(beta):
    """Any two sets of means will do. These are far from any mode, so that a wrong acceptance would show."""
    model, rng = complete(6, "general", 0.7, 0.5), np.random.default_rng(0)
    network, numbering = build_network(model)
    nodes, means = (
        np.array([0, 1, 2, 3, 2, 3, 4, 5], np.uint32),
        rng.uniform(-1, 1, (8, 2)).astype(np.float32),
    )
    jumps = Jumps(np.array([0, 4, 8], np.uint32), nodes, means, period=1)

    totals = np.zeros(6)
    mean_spins(SIXTEEN_SINGLES, path_from(network), jumps, beta, as_lanes(np.ones((6, 1))), totals, 40_000)
    tempered = IsingModel(model.edges, beta * model.couplings, beta * model.fields)
    assert_allclose((1 + totals[numbering.position]) / 2, enumerate_states(tempered)[0], atol=0.01)


def test_each_way_alone_is_right_where_both_apply():
    model = complete(16, "attractive", 0.5, 0.1)
    for attempt in sampled(model, Effort(4e8)).attempts:
        assert_within_its_errors(attempt.result, exact(model))
        assert_allclose(attempt.result.edge_marginals, exact(model).edge_marginals, atol=0.02)


def test_a_good_guess_lowers_the_error_and_a_bad_one_does_no_harm():
    model = graphs.random_model(graphs.grid(8, 500), coupling_max=0.2)
    truth, good = exact(model), belief_propagation(model)
    bad = good.updated(marginals=np.roll(good.marginals, 1))
    alone, helped, misled = (
        best_attempt(sampled(model, Effort(1e8), 0, guess)).result for guess in (None, good, bad)
    )
    errors = [l1_error(result.marginals, truth.marginals) for result in (alone, helped, misled)]
    assert (helped.method, misled.method) == ("bp + tempering", "tempering")
    assert errors[1] < min(errors[0] / 2, helped.error)
    assert errors[2] < 1.1 * errors[0]


def test_couplings_beyond_float32_are_not_converged():
    assert not tempering(complete(6, coupling_max=1e9), effort=0.001).converged


def test_it_stops_at_the_accuracy_or_the_effort():
    model, loose, tight = complete(20, coupling_max=0.3), Effort(1e10), Effort(1e8)
    assert best_attempt(sampled(model, loose, accuracy=0.01)).result.error <= 0.01
    sampled(model, tight)
    assert (loose.spent < 1e8, tight.spent) == (True, pytest.approx(1e8, rel=0.02))


def test_r_hat_is_near_one_unless_the_chains_are_stuck():
    glass = graphs.random_regular(300, 6)
    warm, cold = (gibbs(graphs.random_model(glass, coupling_max=j), effort=0.005) for j in (0.5, 10))
    assert (warm.converged, cold.converged) == (True, False)
    assert 1 <= warm.diagnostics["r_hat"] < 1.01 < 2 < cold.r_hat


def test_the_answer_is_the_same_on_a_processor_without_vector_extensions(tmp_path):
    script = (
        "import bpfix; from bpfix import graphs\n"
        "model = graphs.random_model(graphs.random_regular(100, 5), coupling_max=1.5)\n"
        "answer = bpfix.tempering(model, effort=0.005)\n"
        "print(answer.log_z, answer.error, *answer.marginals)"
    )
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    here, there = (
        np.array(
            subprocess.check_output([sys.executable, "-c", script], env=os.environ | more).split(), float
        )
        for more in ({}, plain)
    )
    assert_allclose(here, there, atol=1e-7)
