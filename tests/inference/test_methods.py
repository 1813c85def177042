import numpy as np
import pytest
from hypothesis import given, note
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import BUDGETS, HARD_MODELS, complete, enumerate_states

from bpfix import BpfixError, IsingModel, TooWideError, exact, graphs, infer
from bpfix.inference.methods import METHODS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", HARD_MODELS)
@pytest.mark.parametrize("method", METHODS)
@given(data=st.data())
def test_every_method_gives_finite_probabilities_or_a_clear_refusal(data, method, kind):
    model = data.draw(HARD_MODELS[kind])
    note(f"{model.arrays}, observed {model.observed}")
    try:
        answer = infer(model, method, **BUDGETS.get(method, {}))
        pairs = answer.edge_marginals
    except BpfixError as refusal:
        assert "too strong" in str(refusal)
        assert kind == "extreme" or method == "compressed"
        return
    assert ((answer.marginals >= 0) & (answer.marginals <= 1)).all()
    assert np.isfinite([answer.log_z, *answer.diagnostics.values()]).all()
    if answer.error is not None:
        assert np.isfinite([answer.error, answer.log_z_error, *answer.standard_errors]).all()
    if pairs is not None:
        assert_allclose(pairs.sum(axis=(1, 2)), 1, atol=1e-5)
    if answer.exact:
        rounding = 1e-7 + 1e-14 * sum(np.abs(values).sum() for values in model.arrays[1:])
        assert_allclose(
            np.append(answer.marginals, answer.log_z), np.append(*enumerate_states(model)[:2]), atol=rounding
        )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_evidence_and_the_constant(method):
    model, options = complete(7, coupling_max=0.3), BUDGETS.get(method, {})
    answers = [
        infer(IsingModel(*model.arrays, constant=constant), method, evidence={0: 1, 3: -1}, **options)
        for constant in (0, 10)
    ]
    assert answers[0].marginals[[0, 3]].tolist() == [1, 0]
    assert answers[1].log_z - answers[0].log_z == pytest.approx(10)
    assert answers[0].log_z == pytest.approx(enumerate_states(model, {0: 1, 3: -1})[1], abs=1)


def test_auto_is_exact_in_the_components_that_fit():
    dense, chain = complete(9), graphs.random_model(graphs.grid(1, 5))
    place = np.random.default_rng(0).permutation(23)
    edges = place[np.r_[dense.edges, chain.edges + 9, dense.edges + 14]]
    fields = np.r_[dense.fields, chain.fields, dense.fields][np.argsort(place)]
    model = IsingModel(edges, np.r_[dense.couplings, chain.couplings, dense.couplings], fields, constant=2)
    answer, truth = infer(model, max_width=2, max_clamped=2), exact(model)
    assert not answer.exact
    assert_allclose(answer.marginals[place[9:14]], truth.marginals[place[9:14]], atol=1e-14)
    assert_allclose(
        np.append(answer.marginals, answer.log_z), np.append(truth.marginals, truth.log_z), atol=0.03
    )
    assert_allclose(answer.edge_marginals, truth.edge_marginals, atol=0.003)
    assert (answer.standard_errors[place[9:14]] == 0).all()
    assert (answer.standard_errors[place[:9]] > 0).all()
    assert (infer(model).method, infer(model).exact) == ("exact", True)


@pytest.mark.parametrize("method", ["exact", "chow_liu_tree"])
def test_max_width_bounds_the_methods_that_solve_exactly(method):
    with pytest.raises(TooWideError, match="width is 5, and the limit is 4"):
        infer(complete(6), method, max_width=4)


def test_removed_edges_index_the_model_before_the_evidence():
    model = IsingModel([(0, 1), (1, 2), (2, 3), (1, 3)], [1, 1, 1, 0.1], np.zeros(4))
    assert infer(model, "bethe_opt_tree", evidence={0: 1}).removed_edges.tolist() == [3]


def test_a_path_is_not_a_model():
    with pytest.raises(BpfixError, match="read_model"):
        infer("model.uai")
