import dataclasses
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import enumerate_states, models

from bpfix import BpfixError, IsingModel, graphs


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([(0, 0)], [1], [0]), "itself"),
        (([(0, 1), (1, 0)], [1, 1], [0, 0]), "twice"),
        (([(0, 2)], [1], [0, 0]), "node 2"),
        (([(0, -1)], [1], [0, 0]), "node -1"),
        (([(0, 0.5)], [1], [0, 0]), "whole"),
        (([(0, 1)], [1, 2], [0, 0]), "2 couplings"),
        (([(0, 1)], [np.nan], [0, 0]), "couplings must be finite"),
        (([(0, 1)], [1], [0, np.inf]), "fields must be finite"),
        (([0, 1], [1], [0, 0]), "shape"),
        (([], [], []), "at least one node"),
        (([], [], [0, 0], ["a", "a"]), "label 'a'"),
    ],
)
def test_bad_models_are_refused(arguments, cause):
    with pytest.raises(BpfixError, match=cause):
        IsingModel(*arguments)


def test_a_model_is_frozen_and_owns_its_arrays():
    couplings = np.ones(1)
    model = pickle.loads(pickle.dumps(IsingModel([(0, 1)], couplings, [0, 0])))
    couplings[0] = 2
    assert model.couplings[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        model.couplings[0] = 3
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.constant = 1


@given(models())
def test_networkx_round_trip(model):
    named = IsingModel(*model.arrays, [f"n{i}" for i in range(model.n_nodes)], constant=1.5).condition(
        {"n0": -1}
    )
    back = IsingModel.from_networkx(named.to_networkx())
    assert back.labels == named.labels
    assert_allclose(
        np.append(*enumerate_states(back)[:2]), np.append(*enumerate_states(named)[:2]), atol=1e-12
    )


def test_networkx_weights_are_couplings_and_are_required():
    assert IsingModel.from_networkx(nx.Graph([("a", "b", {"weight": -2})])).couplings.tolist() == [-2]
    with pytest.raises(BpfixError, match="no 'coupling'"):
        IsingModel.from_networkx(nx.path_graph(2))


@given(models(), st.data())
def test_conditioning_sums_over_the_agreeing_states(model, data):
    evidence = data.draw(st.dictionaries(st.integers(0, model.n_nodes - 1), st.sampled_from([-1, 1])))
    free = model.condition(evidence).condition(evidence).free_part()
    marginals, log_z, _ = enumerate_states(model, evidence)
    assert_allclose(
        np.append(*enumerate_states(free.model)[:2]), np.append(marginals[free.nodes], log_z), atol=1e-10
    )


@pytest.mark.parametrize(
    ("evidence", "cause"), [({0: -1}, "probability zero"), ({1: 0}, "-1 or"), ({5: 1}, "node 5")]
)
def test_bad_evidence_is_refused(evidence, cause):
    with pytest.raises(BpfixError, match=cause):
        IsingModel([(0, 1)], [1], [0, 0]).condition({0: 1}).condition(evidence)


def test_graph_families():
    assert nx.is_isomorphic(nx.Graph(graphs.grid(3, 4).edges.tolist()), nx.grid_2d_graph(3, 4))
    assert nx.is_isomorphic(nx.Graph(graphs.complete(5).edges.tolist()), nx.complete_graph(5))
    assert_array_equal(np.bincount(graphs.random_regular(12, 3).edges.ravel()), 3)
    assert len(graphs.erdos_renyi(200, 0.1).edges) == pytest.approx(1990, abs=200)


@pytest.mark.parametrize(("coupling_class", "lowest"), [("attractive", 0), ("general", -2)])
def test_random_models_fill_their_ranges(coupling_class, lowest):
    model = graphs.random_model(graphs.grid(40, 40), coupling_class, 2, 0.5)
    assert_allclose(np.quantile(model.couplings, [0, 0.5, 1]), [lowest, 1 + lowest / 2, 2], atol=0.1)
    assert_allclose(np.quantile(model.fields, [0, 0.5, 1]), [-0.5, 0, 0.5], atol=0.03)


def test_the_library_loads_no_heavy_modules():
    heavy = {"pandas", "matplotlib", "hydra", "joblib"}
    code = f"import sys; from bpfix import *; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_log_weight_takes_zeros_for_what_they_are():
    q = np.array([[1.0, 2.0], [0.0, -0.5]])
    binary = IsingModel.from_matrix(q, sign="probability", states="binary")
    data = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    expected = np.einsum("si,ij,sj->s", data, q, data)
    assert binary.log_weight(data) == pytest.approx(expected)
    assert binary.log_weight(2 * data - 1) == pytest.approx(expected)

    spin = IsingModel([(0, 1)], [1.0], [0.5, 0.0])
    assert spin.log_weight(data == 1).tolist() == [0.5, -1.5, -0.5, 1.5]
    with pytest.raises(BpfixError, match="not 0 or 1"):
        spin.log_weight(data)


@pytest.mark.parametrize(
    "spins",
    [[-1, 0], [0.5, 1], [np.nan, 1], [1, 1, 1], ["a", "b"]],
    ids=["mixed", "half", "nan", "long", "text"],
)
def test_log_weight_refuses_what_is_no_state(spins):
    with pytest.raises(BpfixError, match="spins must"):
        IsingModel.from_matrix(np.eye(2), sign="probability", states="binary").log_weight(spins)
