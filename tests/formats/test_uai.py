import itertools
from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bpfix import BpfixError, IsingModel, graphs, infer, read_evidence, read_model, write_model

T = "4 1 2 3 4"
PAIR = f"MARKOV 2 2 2 1 2 0 1 {T}"


@pytest.fixture
def read(tmp_path):
    def read(text, evidence=None):
        (tmp_path / "m.uai").write_bytes(text.encode())
        (tmp_path / "m.evid").write_text(evidence or "0")
        return read_model(tmp_path / "m.uai", tmp_path / "m.evid")

    return read


@pytest.mark.parametrize("method", ["exact", "bp"])
@pytest.mark.parametrize(
    ("text", "evidence", "z", "marginals"),
    [
        (f"MARKOV 2 2 2 1 2 1 0 {T}", None, 10, [0.6, 0.7]),
        (f"MARKOV 2 2 2 2 2 0 1 2 0 1 {T} {T}", None, 30, [5 / 6, 2 / 3]),
        (f"MARKOV 4 2 2 2 2 2 2 0 1 1 2 {T} 2 1 3", None, 80, [0.7, 0.6, 0.75, 0.5]),
        (PAIR, "1 0 1", 7, [1, 4 / 7]),
        (PAIR, "1\n1 0 1", 7, [1, 4 / 7]),
        (PAIR, "2 0 1 1 0", 3, [1, 0]),
        (PAIR, "0\n2 0", 10, [0.7, 0.6]),
        (PAIR, "1\n0", 10, [0.7, 0.6]),
        ("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1", None, 2, [0.5, 0.5]),
        ("MARKOV 2 2 2 1 2 0 1 4 0 5 1 4", None, 10, [0.5, 0.9]),
        (f"MARKOV 2 2 2 2 2 0 1 1 0 {T} 2 1 0", None, 3, [0, 2 / 3]),
        ("MARKOV 2 2 2 1 2 0 1 4 0 0 3 4", None, 7, [1, 4 / 7]),
        ("MARKOV 2 2 2 1 2 0 1 4 0 0 0 4", None, 4, [1, 1]),
        ("MARKOV 2 2 2 1 2 0 1 4 10 20 30 40", None, 100, [0.7, 0.6]),
        ("MARKOV 2 1 2 2 2 0 1 1 0 2 1 3 1 2", None, 8, [0, 0.75]),
        ("MARKOV 1 2 1 0 1 5", None, 10, [0.5]),
        ("MARKOV 1 2 0", None, 2, [0.5]),
        (
            "\ufeffc a comment\r\nbayes\r\n2\r\n2\t2 # more\r\n1\r\n2\t0\t1\r\n\r\n4\r\n1e0 +2 .3E+1 4.",
            None,
            10,
            [0.7, 0.6],
        ),
    ],
)
def test_small_cases(read, text, evidence, z, marginals, method):
    answer = infer(read(text, evidence), method)
    assert answer.log_z == pytest.approx(log(z), abs=1e-10)
    assert_allclose(answer.marginals, marginals, rtol=1e-10)


@pytest.mark.parametrize("method", ["exact", "bp"])
def test_a_chain_of_1000_spins(read, method):
    scopes = " ".join(f"2 {i} {i + 1}" for i in range(999))
    text = f"MARKOV 1000 {'2 ' * 1000} 999 {scopes} " + f"4 {np.e} {1 / np.e} {1 / np.e} {np.e} " * 999
    assert infer(read(text), method).log_z == pytest.approx(1126.494230, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "evidence", "cause"),
    [
        ("MARKOV 1 2 1 1 0 2 1 0", "1 0 1", "probability zero"),
        ("MARKOV 1 2 2 1 0 1 0 2 1 0 2 0 1", None, "every state of variable 0"),
        ("MARKOV 2 2 2 2 2 0 1 2 1 0 4 1 0 0 1 4 0 1 1 0", None, "no state is possible"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1", "2 0 1 1 0", "zeros in its tables and the evidence"),
        (PAIR, "0 1\n1 0", "the count is missing"),
        (PAIR, "1 1\n0 1", "1=1, 0=1 without its count, or 0=1 in the form of 2010"),
        (PAIR, "1 0", "1=0 without its count, or no evidence"),
        ("MARKOV 1 2 1 1 0 2 0 0", None, "factor 0 is zero everywhere"),
        ("MARKOV 2 2 0 0", None, "variable 1 has 0 states"),
        ("MARKOV 2 2 2.5 0", None, "variable 1 has 2.5 states"),
        ("MARKOV 1 1e12 0", None, "states of variable 0, the marginals would have 1e\\+12 entries"),
        ("MARKOV 3 9999 9999 9999 1 3 0 1 2 1 1", None, "over variable 0, .* would have 1e\\+12 entries"),
        ("MARKOV 2 2 3 1 2 0 1 4 1 2 3 4", None, "its size, 6, not 4 .*variable 1"),
        ("MARKOV 2 2 3 0", "1 1 3", "variable 1 is observed in state 3, but the states are 0 to 2"),
        (f"BAYES 2 2 2 2 2 0 1 2 1 0 {T} {T}", None, "variable . is its own ancestor"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 -2 3 4", None, "factor 0 has the entry -2"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 nan 3 4", None, "factor 0 has the entry nan"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 2 3", None, "ends before the table of factor 0"),
        ("MARKOV 2 2 2 1 2 0 1 3 1 2 3", None, "table of factor 0 should start with its size, 4"),
        ("MARKOV 2 2 2 1 2 0", None, "within the scope of factor 0"),
        (f"MARKOV 2 2 2 1 2 0 2 {T}", None, "factor 0 names variable 2"),
        (f"MARKOV 2 2 2 1 2 1 1 {T}", None, "variable 1 twice"),
        (PAIR + " 5", None, "more numbers follow"),
        ("MARKOV\n2\n2 2\n1\n2 0 1\n4 1,5 2 3 4", None, "line 6: '1,5' is not a number"),
        ("MARKOV 99999999999999 2", None, "declares 99999999999999 variables"),
        ("MARKOV 1 2 99999999999999", None, "declares 99999999999999 factors"),
        ("2 2 2", None, "starts with MARKOV"),
        (" ", None, "empty"),
        (PAIR, "1 2 0", "variable 2, which is not in the model"),
        (PAIR, "1 0 2", "state 2"),
        (PAIR, " ", "empty"),
        (PAIR, "2 0 1 0 0", "both states"),
        (PAIR, "2 0 1", "2 tokens follow the count 2"),
    ],
)
def test_refusals_name_the_cause(read, text, evidence, cause):
    with pytest.raises(BpfixError, match=cause):
        read(text, evidence)


@given(
    st.lists(
        st.permutations(range(4)).map(lambda p: p[:2]) | st.lists(st.integers(0, 3), max_size=1), max_size=8
    ),
    st.integers(0, 99),
)
def test_the_model_is_the_product_of_the_tables(read, scopes, seed):
    tables = [
        np.random.default_rng([seed, k]).uniform(0.1, 5, (2,) * len(scope)) for k, scope in enumerate(scopes)
    ]
    parts = [[len(scope), *scope] for scope in scopes] + [[table.size, *table.flat] for table in tables]
    answer = infer(
        read(f"MARKOV 4 2 2 2 2 {len(scopes)} " + " ".join(str(token) for part in parts for token in part))
    )
    states = np.array(list(itertools.product([0, 1], repeat=4)))
    weights = np.array(
        [np.prod([t[tuple(x[s])] for s, t in zip(scopes, tables, strict=True)]) for x in states]
    )
    assert_allclose(
        [*answer.marginals, answer.log_z],
        [*(weights @ states / weights.sum()), log(weights.sum())],
        atol=1e-12,
    )


scopes = st.permutations(range(5)).map(lambda nodes: nodes[:2])
entries = st.lists(st.sampled_from([0, 1e-6, 0.5, 1, 2, 3, 1e6]), min_size=4, max_size=4)
findings = st.sampled_from([-1, 1, (0.2, 0.8), (1e-30, 1), (0, 0.5)])


@settings(max_examples=150)
@given(
    st.lists(st.tuples(scopes, entries), max_size=6), st.dictionaries(st.integers(0, 4), findings, max_size=2)
)
def test_zeros_and_evidence_are_solved_or_impossible(read, tmp_path, factors, evidence):
    parts = [[2, *scope] for scope, _ in factors] + [[4, *table] for _, table in factors]
    text = f"MARKOV 5 2 2 2 2 2 {len(factors)} " + " ".join(str(token) for part in parts for token in part)
    states, weights = np.array(list(itertools.product([0, 1], repeat=5))), np.ones(32)
    for (i, j), table in factors:
        weights *= np.array(table)[2 * states[:, i] + states[:, j]]
    for node, finding in evidence.items():
        weights *= np.array({-1: (1, 0), 1: (0, 1)}.get(finding, finding))[states[:, node]]
    if not weights.any():
        with pytest.raises(BpfixError, match=r"no state|rule out|probability zero"):
            read(text).condition(evidence)
        return
    write_model(read(text).condition(evidence), tmp_path / "again.uai")
    for answer in (infer(read(text), evidence=evidence), infer(read_model(tmp_path / "again.uai"))):
        assert answer.log_z == pytest.approx(log(weights.sum()), abs=1e-9)
        assert_allclose(answer.marginals, weights @ states / weights.sum(), atol=1e-9)


def test_the_hard_core_gas_on_a_grid_counts_its_independent_sets(read):
    edges = graphs.grid(7, 7).edges.tolist()
    text = (
        f"MARKOV 49 {'2 ' * 49} {len(edges)} " + "".join(f"2 {i} {j} " for i, j in edges) + "4 1 1 1 0 " * 84
    )
    for method, options in (("exact", {}), ("compressed", {}), ("tempering", {"effort": 0.02})):
        answer = infer(read(text), method, **options)
        assert abs(answer.log_z - log(1_280_128_950)) < 3 * answer.log_z_error + 1e-9 < 0.3  # OEIS A006506


def test_uai_evidence_is_by_position_whatever_the_labels(tmp_path):
    write_model(IsingModel([], [], [0, 0, 0], ["2", "0", "x"]), tmp_path / "m.uai")
    (tmp_path / "e").write_text("2 0 1 x 0")
    assert read_evidence(tmp_path / "e", read_model(tmp_path / "m.uai")) == {"2": 1, "x": -1}


def test_evidence_for_an_edge_table_names_labels(tmp_path):
    (tmp_path / "e").write_text("1 1 1")
    assert read_evidence(tmp_path / "e") == {1: 1}
    (tmp_path / "m.csv").write_text("source,target,coupling\nb,c,1")
    (tmp_path / "c").write_text("1\nc 0")
    assert read_evidence(tmp_path / "c", read_model(tmp_path / "m.csv")) == {"c": -1}
    for labels, observed in (("1,2", "1"), ("a,b", "b")):
        (tmp_path / "m.csv").write_text(f"source,target,coupling\n{labels},1")
        assert read_evidence(tmp_path / "e", read_model(tmp_path / "m.csv")) == {observed: 1}
