"""An edge's hard zeros go with it, however it is removed."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from support import constrained_models, enumerate_states, hard_core, l1_error

import bpfix
from bpfix import IsingModel
from bpfix.experiments import run
from bpfix.model.constraints import Constraints

TRIANGLE = [(0, 1), (1, 2), (0, 2)]


def counted(edges, n_nodes, observed=()):
    """The marginals and log Z of `hard_core`, from the independent sets without the `observed` nodes."""
    states = np.array(list(itertools.product([0, 1], repeat=n_nodes)))
    for i, j in (*edges, *((node, node) for node in observed)):
        states = states[states[:, i] * states[:, j] == 0]
    return states.mean(axis=0), np.log(len(states))


def numbers(result):
    return np.append(result.marginals, result.log_z)


@pytest.mark.parametrize(
    "remove",
    [
        lambda model: model.drop_edges([1]),
        lambda model: model.keep_edges([2, 0]),
        lambda model: model.keep_edges(np.array([True, True, False])).drop_edges([0]),
        lambda model: bpfix.prune(model),
        lambda model: bpfix.prune(model, bpfix.adaptive(lambda rest: rest.edges.sum(axis=1))),
        lambda model: bpfix.prune(model).tempered(3).condition({}),
    ],
    ids=["drop", "keep", "twice", "prune", "adaptive", "tempered"],
)
def test_a_model_without_an_edge_is_the_one_that_never_had_it(tmp_path, remove):
    rest = remove(hard_core(TRIANGLE, 3, tmp_path))
    assert_allclose(numbers(bpfix.exact(rest)), np.append(*counted(rest.edges, 3)), atol=1e-10)


def test_the_zeros_of_the_other_edges_stay_hard(tmp_path):
    rest = hard_core(TRIANGLE, 3, tmp_path).drop_edges([0])
    assert bpfix.infer(rest, evidence={0: 1, 1: 1}).marginals[2] == pytest.approx(0, abs=1e-12)
    with pytest.raises(bpfix.BpfixError, match="no state is possible"):
        rest.condition({1: 1, 2: 1})


@pytest.mark.parametrize("method", ["bethe_opt_tree", "chow_liu_tree", "mine"])
@pytest.mark.parametrize("observed", [[], [0]], ids=["free", "observed"])
def test_methods_that_prune_do_so_with_evidence_too(tmp_path, method, observed):
    edges = list(itertools.combinations(range(4), 2))
    model = hard_core(edges, 4, tmp_path).condition(dict.fromkeys(observed, -1))
    if method == "mine":
        result = bpfix.infer(model, lambda free: bpfix.exact(bpfix.prune(free)))
        kept = bpfix.prune(model).edges
    else:
        result = bpfix.infer(model, method)
        kept = np.delete(edges, result.removed_edges, axis=0)
    assert len(kept) < len(edges)
    assert_allclose(numbers(result), np.append(*counted(kept, 4, observed)), atol=1e-7)


@pytest.mark.parametrize("schedule", ["random_nodes", "residual"])
def test_a_sweep_and_an_explanation_reach_the_true_tree(cli, tmp_path, schedule):
    model = hard_core(TRIANGLE, 3, tmp_path)
    expected = l1_error(np.array([0.4, 0.4, 0.2]), 0.25)
    overrides = (
        "models.path=hard_core.uai",
        "kind=edge_removal",
        f"bp.schedule={schedule}",
        "metrics=max_error",
    )
    trees = run("experiment=benchmark", "parallel.n_jobs=1", *overrides).summary.query("removed == 1")
    assert_allclose(trees[["l1_error", "max_error"]], [[expected, 0.3]] * 2, atol=1e-5)
    assert bpfix.explain(model).errors["bethe_opt"][-1] == pytest.approx(expected, abs=1e-4)


def test_zeros_whose_couplings_cancel_still_rule_out_their_state():
    zeros = Constraints(np.array([0, 0]), np.array([[1, 1], [1, -1]]), np.zeros(2))
    model = IsingModel([(0, 1), (1, 2)], [0, 0], [0, 0, 0]).constrained(zeros)
    assert not model.couplings.any()
    for result in (bpfix.infer(model), bpfix.exact(model.keep_edges([]))):
        assert_allclose(numbers(result), [0, 0.5, 0.5, np.log(4)], atol=1e-10)


@pytest.mark.parametrize(
    ("method", "options"),
    [("auto", {}), ("repair", {"max_width": 0, "max_clamped": 7})],
    ids=["auto", "repair"],
)
@given(model=constrained_models())
def test_edge_marginals_may_condition_on_impossible_states(model, method, options):
    assert_allclose(
        bpfix.infer(model, method, **options).edge_marginals, enumerate_states(model)[2], atol=1e-9
    )
