"""Models whose modes lie behind first-order transitions. Their answers come from counting."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.special import gammaln, logsumexp, softmax
from support import complete, enumerate_states, l1_error, models

import bpfix
from bpfix import IsingModel, Result, graphs
from bpfix.inference.effort import Effort
from bpfix.inference.mean_field import mean_field_bound
from bpfix.inference.modes import find_modes
from bpfix.inference.sampling.attempts import Attempt, best_attempt
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.inference.verdict import held_to


class Blocks:
    """0/1 variables in blocks, with `pairs[a][b]` between any two of blocks a and b."""

    def __init__(self, sizes, pairs, biases):
        sizes, pairs = np.array(sizes), np.array(pairs, float)
        self.block = np.arange(len(sizes)).repeat(sizes)
        matrix = pairs[np.ix_(self.block, self.block)]
        np.fill_diagonal(matrix, np.array(biases)[self.block])
        self.model = IsingModel.from_matrix(matrix, sign="probability", states="binary", form="pairs")
        self.on = np.array(list(itertools.product(*(range(size + 1) for size in sizes))))
        self.log_weights = ((self.on @ pairs - np.diag(pairs)) * self.on).sum(axis=1) / 2 + self.on @ biases
        ways = (gammaln(sizes + 1) - gammaln(self.on + 1) - gammaln(sizes - self.on + 1)).sum(axis=1)
        self.log_z, self.p = logsumexp(self.log_weights + ways), softmax(self.log_weights + ways)
        self.marginals = (self.p @ self.on / sizes)[self.block]


def lured():
    """Independent spins would be mostly off, and a far better state has one block on."""
    return Blocks([20, 20], [[1.5, -1], [-1, 0.2]], [-12, -0.5])


def rivals():
    """Two blocks exclude each other. One has many states, and the other few that are better."""
    return Blocks([70, 25], [[0, -20], [-20, 0]], [0, 1.78])


def copies(model, n_copies):
    """Joined so faintly that they are independent to many digits, but are one component."""
    shifts = model.n_nodes * np.arange(n_copies)
    edges = [*(model.edges + shift for shift in shifts), np.column_stack([shifts[:-1], shifts[1:]])]
    couplings = np.append(np.tile(model.couplings, n_copies), np.full(n_copies - 1, 1e-7))
    return IsingModel(
        np.vstack(edges), couplings, np.tile(model.fields, n_copies), constant=n_copies * model.constant
    )


def assert_right(result, marginals, log_z):
    assert result.converged
    assert l1_error(result.marginals, marginals) < min(3 * result.error, 0.02)
    assert abs(result.log_z - log_z) < min(3 * result.log_z_error, 0.1)


@given(models())
def test_the_modes_are_distinct_and_their_bounds_hold(model):
    modes = find_modes(model, 48, seed=0)
    assert_allclose(modes.bounds, [mean_field_bound(model, (1 + m) / 2) for m in modes.means], atol=1e-4)
    assert (np.diff(modes.bounds) <= 0).all()
    assert modes.bounds[0] <= enumerate_states(model)[1] + 1e-4
    assert len(np.unique(np.rint(modes.means), axis=0)) == len(modes.means)


def test_the_search_is_right_in_all_parts_at_once():
    one = lured()
    modes = find_modes(copies(one.model, 30), 200, seed=0)
    assert l1_error((1 + modes.means[0]) / 2, np.tile(one.marginals, 30)) < 0.001
    assert modes.found_by[0].all()


@pytest.mark.parametrize("method", ["auto", "tempering", "repair"])
@pytest.mark.parametrize("make", [lured, rivals])
def test_hidden_modes_get_their_weight(make, method):
    known = make()
    result = bpfix.infer(known.model, method, **{} if method == "repair" else {"effort": 0.05})
    assert_right(result, known.marginals, known.log_z)


def test_the_best_of_modes_that_multiply():
    one = lured()
    assert_right(bpfix.infer(copies(one.model, 8), effort=0.1), np.tile(one.marginals, 8), 8 * one.log_z)


def test_more_modes_than_can_be_weighed_are_joined_by_jumps():
    one = rivals()
    sampling = continued(start_sampling(copies(one.model, 9), 0), Effort.for_nodes(1, 0.15), 0.001)
    assert not sampling.within.result.converged
    result = best_attempt(sampling).result
    assert result.converged
    assert l1_error(result.marginals, np.tile(one.marginals, 9)) < min(3 * result.error, 0.05)
    assert abs(result.log_z - 9 * one.log_z) < 3 * result.log_z_error


@pytest.mark.parametrize("make", [lured, rivals])
def test_modes_that_hide_in_a_glass_get_their_weight(make):
    one, glass = make(), graphs.random_model(graphs.grid(10, 40), coupling_max=1.2)
    size = one.model.n_nodes
    edges = np.vstack([one.model.edges, glass.edges + size, [(0, size)]])
    couplings = np.r_[one.model.couplings, glass.couplings, 1e-7]
    model = IsingModel(edges, couplings, np.r_[one.model.fields, glass.fields], constant=one.model.constant)
    result = bpfix.tempering(model, effort=0.1)
    assert result.converged
    assert l1_error(result.marginals[:size], one.marginals) < 0.03
    assert abs(result.log_z - one.log_z - bpfix.exact(glass).log_z) < 3 * result.log_z_error


@pytest.mark.parametrize("make", [lured, rivals])
def test_plain_chains_that_miss_a_mode_say_so(make):
    known = make()
    result = bpfix.gibbs(known.model, effort=0.02)
    assert not result.converged
    assert l1_error(result.marginals, known.marginals) < 3 * result.error


def test_the_other_questions_see_all_modes_too():
    known = rivals()
    drawn = bpfix.sample(known.model, 4000, effort=0.1)
    assert (drawn.converged, drawn.effective_samples > 2000) == (True, True)
    assert l1_error((drawn.spins > 0).mean(axis=0), known.marginals) < 0.04

    found = bpfix.correlations(known.model, [(0, 1), (0, 94)], effort=0.1, accuracy=0.003)
    totals = 2 * known.on - [70, 25]
    expected = known.p @ np.column_stack(
        [(totals[:, 0] ** 2 - 70) / (70 * 69), totals.prod(axis=1) / (70 * 25)]
    )
    assert (np.abs(found.values - expected) < np.minimum(4 * found.standard_errors, 0.02)).all()
    state = found.thermodynamics
    assert abs(state.mean_energy + known.p @ known.log_weights) < 4 * state.mean_energy_error < 2

    cases = bpfix.infer_cases(known.model, [{0: 1}, {94: 1}], effort=0.05)
    assert_allclose(np.exp(cases.log_probabilities), known.marginals[[0, 94]], rtol=0.05)


def test_an_easy_model_takes_little_of_the_effort():
    known = Blocks([200], [[6 / 200]], [-2.98])  # Curie and Weiss's, below its transition
    effort = Effort.for_nodes(200, 1)
    result = best_attempt(continued(start_sampling(known.model, 0), effort, 0.001)).result
    assert_right(result, known.marginals, known.log_z)
    assert effort.spent < 0.15 * effort.total


def test_a_bound_refutes_an_answer_below_it():
    answer = Result([0.9, 0.1], 5.0, error=0.002, standard_errors=np.full(2, 0.001), log_z_error=0.01)
    assert (held_to(answer, 5.02).converged, held_to(answer, 5.02).log_z) == (True, 5.02)
    refuted = held_to(answer, 15.0)
    assert (refuted.converged, refuted.log_z, refuted.error > 0.99) == (False, 15, True)


@pytest.mark.parametrize(("weighed_log_z", "marginal", "error"), [(4.8, 0.5, 0.002), (5.2, 0.7, 0.4)])
def test_of_two_ways_that_disagree_the_one_with_the_lower_log_z_has_missed_a_mode(
    weighed_log_z, marginal, error
):
    sampling = continued(start_sampling(complete(4, coupling_max=0.1), 0), Effort(1e7), 0.1)

    def claiming(attempt, marginal, log_z):
        errors = {"error": 0.002, "standard_errors": np.full(4, 0.001), "log_z_error": 0.1}
        run = attempt.run._replace(log_z=attempt.run.log_z._replace(error=0.1))
        return Attempt(run, Result(np.full(4, marginal), log_z, **errors))

    within, across = claiming(sampling.within, 0.7, weighed_log_z), claiming(sampling.across, 0.5, 5.0)
    result = best_attempt(sampling._replace(within=within, across=across)).result
    assert (result.marginals[0], result.error) == pytest.approx((marginal, error), rel=0.01)


def test_compression_is_held_to_the_bound_too(monkeypatch):
    model = graphs.random_model(graphs.grid(8, 8))
    assert bpfix.infer(model, "compressed").converged
    monkeypatch.setattr("bpfix.inference.compressed.refinement.lower_bound", lambda _: 1000.0)
    assert not bpfix.infer(model, "compressed").converged


def test_fixed_points_include_the_best_mode_where_no_random_start_leads():
    one = lured()
    points = bpfix.fixed_points(copies(one.model, 12), n_starts=40)
    assert points[0].share == 0
    assert_allclose(points[0].log_z, 12 * one.log_z, atol=0.05)


def test_repair_starts_from_the_modes():
    model = complete(24, "attractive", 1.0)
    result = bpfix.infer(model, "repair", max_width=1, max_clamped=0, max_samples=0)
    assert l1_error(result.marginals, bpfix.exact(model).marginals) < 0.01
