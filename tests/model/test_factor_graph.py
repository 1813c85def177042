import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from support import constrained_models
from tables import plain_models

from bpfix import BpfixError, FactorGraph, infer
from bpfix.errors import BpfixWarning

TABLE = np.arange(1.0, 7).reshape(2, 3)


def named():
    return FactorGraph(
        [2, 3], [(("a", "b"), TABLE)], "ab", {"a": ["True", "False"], "b": ["<5", "12+", "Mid"]}
    )


@given(plain_models())
def test_log_weights_and_copies(plain):
    states, logs = plain.enumerated()
    model = plain.model
    for same in (model, pickle.loads(pickle.dumps(model)), model.with_evidence_as_factors()):
        assert_allclose(same.log_weight(states), logs, atol=1e-12)
    assert_allclose(model.tempered(2).log_weight(states), 2 * logs, atol=1e-12)
    fewer = plain._replace(factors=plain.factors[1:])
    assert_allclose(
        model.drop_factors(np.arange(model.n_factors)[:1]).log_weight(states),
        fewer.enumerated()[1],
        atol=1e-12,
    )


@given(constrained_models())
def test_an_ising_model_as_tables(model):
    of_spins, of_tables = infer(model), infer(model.to_factor_graph())
    assert_allclose(of_tables.distributions, of_spins.distributions, atol=1e-9)
    assert of_tables.log_z == pytest.approx(of_spins.log_z, abs=1e-9)


@pytest.mark.parametrize("finding", ["Mid", "mid ", 2, np.int8(2), 2.0, "2", [0, 0, 1], {"Mid": 1}])
def test_ways_to_give_a_state(finding):
    assert infer(named(), evidence={"b": finding}).log_z == pytest.approx(np.log(9))


def test_truth_values_find_their_names():
    assert named().condition({"a": True}).observed.tolist() == [0, -1]


def test_names_that_are_numbers():
    def observed(names, finding):
        return FactorGraph([3], [], state_names=[names]).condition({0: finding}).observed[0]

    assert [observed([1, 2, 3], finding) for finding in (1, "1", 1.0)] == [0, 0, 0]
    assert [observed(["1", "2", "3"], finding) for finding in ("1", "1.0", 0, {1: 0.5})] == [0, 0, 0, 0]
    with pytest.warns(BpfixWarning, match="1 is the number of the state '2'"):
        assert observed(["1", "2", "3"], 1) == 1
    for names, finding, cause in (
        ([1, 2, 3], 0, "no state 0"),
        (list("123"), "0", "no state"),
        (list("123"), 3, 'give "3"'),
    ):
        with pytest.raises(BpfixError, match=cause):
            observed(names, finding)


def test_a_shared_table_is_stored_once():
    model = FactorGraph([2, 3] * 50, [((node, node + 1), TABLE) for node in range(0, 100, 2)])
    assert model.tables.logs.size == TABLE.size


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: FactorGraph([], []), "at least one variable"),
        (lambda: FactorGraph([2, 0], []), "variable 1 has 0 states"),
        (lambda: FactorGraph([2, 3], [((1, 0), TABLE)]), r"shape \(3, 2\), not \(2, 3\) .*variable 1"),
        (lambda: FactorGraph([2, 3], [((0, 2), TABLE)]), "names variable 2"),
        (lambda: FactorGraph([2, 3], [((0, 0), TABLE)]), "variable 0 twice"),
        (lambda: FactorGraph([2, 3], [((0, 1), -TABLE)]), "the entry -1"),
        (lambda: FactorGraph([2, 3], [((0, 1), TABLE * np.nan)]), "the entry nan"),
        (lambda: FactorGraph([2, 3], [TABLE[0]]), "pairs of a scope and a table"),
        (lambda: FactorGraph([2], [], state_names=[["a", "a"]]), "two states of one name"),
        (
            lambda: named().condition({"b": "old"}),
            r"variable 'b' has no state 'old'; its states are <5, 12\+, Mid",
        ),
        (
            lambda: FactorGraph([2], [(0, pd.Series({"y": 9, "x": 1}))], state_names=[["x", "y"]]),
            "order y, x",
        ),
        (lambda: named().condition({"b": 3}), "no state 3"),
        (lambda: named().condition({"b": [1, 2]}), "variable 'b' must be .* 3 likelihoods"),
        (lambda: named().condition({"b": 0}).condition({"b": 1}), "probability zero.*variable 'b'"),
        (lambda: named().log_weight([0, 3]), "variable 'b' has no state 3"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(BpfixError, match=cause):
        build()
