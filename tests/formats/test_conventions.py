"""Matrices, lists and other libraries' models, against sums over the states as their authors define them."""

import itertools
import sys

import dimod
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dimod.serialization import coo
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp, softmax
from support import complete, models

from bpfix import BpfixError, IsingModel, exact, read_model, write_model

WEIGHTS = np.array([[0, 1.5, 0.5, 0], [1.5, 0, 0, -2], [0.5, 0, 0, 0.25], [0, -2, 0.25, 0]])
FIELDS = np.array([-1, 0.5, 0, 2.5])
NAMED = pd.DataFrame(WEIGHTS, list("pqrs"), list("pqrs"))


def summary(model):
    result = exact(model)
    return np.append(result.marginals, result.log_z)


def by_definition(upper, fields, sign="energy", states="spin", beta=1.0):
    x = np.array(list(itertools.product([0 if states == "binary" else -1, 1], repeat=len(fields))))
    logs = (-beta if sign == "energy" else beta) * (np.einsum("si,ij,sj->s", x, upper, x) + x @ fields)
    return np.append(softmax(logs) @ (x == 1), logsumexp(logs))


@given(
    models(),
    st.sampled_from(["energy", "probability"]),
    st.sampled_from(["spin", "binary"]),
    st.floats(-2, 2),
)
def test_every_convention_and_kind_of_matrix(model, sign, states, beta):
    upper = np.zeros((model.n_nodes, model.n_nodes))
    upper[tuple(np.sort(model.edges).T)] = model.couplings
    expected, symmetric = by_definition(upper, model.fields, sign, states, beta), upper + upper.T
    for matrix, fields in (
        (symmetric, model.fields),
        (upper.T + np.diag(model.fields), None),
        (sparse.coo_array(upper), list(model.fields)),
        (pd.DataFrame(symmetric).iloc[::-1], pd.Series(model.fields).iloc[::-1]),
    ):
        read = IsingModel.from_matrix(matrix, fields, sign=sign, states=states, beta=beta)
        assert_allclose(summary(read), expected, atol=1e-10)


@pytest.mark.parametrize("states", ["spin", "binary"])
@pytest.mark.parametrize("shape", [np.array, np.triu, lambda q: q + q.T], ids=["full", "upper", "symmetric"])
def test_a_quadratic_form(states, shape):
    q = shape(np.random.default_rng(0).normal(size=(4, 4)))
    model = IsingModel.from_matrix(q, FIELDS, sign="energy", states=states, form="quadratic")
    assert_allclose(summary(model), by_definition(q, FIELDS, states=states))


def test_a_quadratic_form_is_what_dimod_reads():
    q = WEIGHTS + np.diag(FIELDS)
    ours = IsingModel.from_matrix(q, sign="energy", states="binary", beta=-1, form="quadratic")
    assert_allclose(summary(ours), summary(IsingModel.from_dimod(dimod.BQM(q, "BINARY"), beta=-1)))
    with pytest.raises(BpfixError, match="two readings"):
        IsingModel.from_matrix(q, sign="energy", states="binary")
    with pytest.raises(BpfixError, match="--states"):
        IsingModel.from_matrix(q, sign="energy", form="quadratic")


def test_a_form_says_that_three_rows_are_a_matrix(tmp_path):
    q = np.array([[1, 2, -3], [0, 1, 4], [2, 0, 1]])
    np.savetxt(tmp_path / "q.txt", q)
    model = read_model(tmp_path / "q.txt", sign="energy", states="binary", form="quadratic")
    assert_allclose(summary(model), by_definition(q, np.zeros(3), states="binary"))


@pytest.mark.parametrize(
    "text",
    [
        NAMED.to_csv(),
        NAMED.to_csv(index=False),
        NAMED.rename(columns=str.upper).to_csv(),
        NAMED.to_csv(header=False),
        NAMED.to_csv(index_label=False, sep=" "),  # as R's write.table
        NAMED.to_csv(index_label="node", sep=";", decimal=","),
        NAMED.iloc[::-1].to_csv(),
        "Weights of May\n\n" + NAMED.to_csv(sep="\t"),
        NAMED.set_axis(range(1, 5)).to_csv(),
        pd.DataFrame(WEIGHTS).to_csv(),
        pd.DataFrame(WEIGHTS).to_csv(index=False),
        pd.DataFrame(WEIGHTS).to_csv(index=False, header=False, float_format="%.6e", sep=" "),
        "0\n1.5,0\n0.5,0,0\n0,-2,0.25,0",
        "0,1.5,0.5,0\n,0,0,-2\n,,0,0.25\n,,,0",
    ],
)
def test_matrices_as_people_save_them(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    model = read_model(tmp_path / "m.csv", sign="energy", fields=FIELDS)
    assert_allclose(summary(model), by_definition(np.triu(WEIGHTS), FIELDS))


@pytest.mark.parametrize(
    "text",
    [
        "-1\n0.5\n0\n2.5",
        "threshold\n-1\n0.5\n0\n2.5\n",
        "-1 0.5 0 2.5",
        "p;-1\nr;0\ns;2,5\nq;0,5",
        "s;p;q;r\n2,5;-1;0,5;0",
        "node,field\ns,2.5\np,-1\nq,0.5",
        pd.Series(FIELDS).to_csv(),
        '"","x"\n"1",-1\n"2",0.5\n"3",0\n"4",2.5',
    ],
)
def test_fields_as_people_save_them(tmp_path, text):
    NAMED.to_csv(tmp_path / "m.csv")
    (tmp_path / "f.csv").write_text(text)
    assert read_model(tmp_path / "m.csv", sign="probability", fields=tmp_path / "f.csv").fields.tolist() == [
        *FIELDS
    ]


def test_a_bad_first_field_is_no_title(tmp_path):
    NAMED.to_csv(tmp_path / "m.csv")
    (tmp_path / "f.csv").write_text("node,field\np,n/a\nq,1\nr,1\ns,1")
    with pytest.raises(BpfixError, match="line 2: the field of 'p' must be a number"):
        read_model(tmp_path / "m.csv", sign="energy", fields=tmp_path / "f.csv")


def test_arrays_on_disk(tmp_path):
    np.save(tmp_path / "m.npy", WEIGHTS)
    np.save(tmp_path / "f.npy", FIELDS[:, None])
    sparse.save_npz(tmp_path / "m.npz", sparse.csr_array(WEIGHTS))
    for name in ("m.npy", "m.npz"):
        model = read_model(tmp_path / name, sign="energy", states="binary", fields=tmp_path / "f.npy")
        assert_allclose(summary(model), by_definition(np.triu(WEIGHTS), FIELDS, states="binary"))


@pytest.mark.parametrize(
    ("matrix", "fields", "cause"),
    [
        (np.ones((2, 3)), None, "square"),
        ([[0, 1], [2]], None, "numbers"),
        ([[0, np.nan], [np.nan, 0]], None, "finite"),
        (np.eye(2), [1, 1], "fields of its own"),
        (WEIGHTS, [1, 2], "2 fields for 4 nodes"),
        (NAMED, {"z": 1}, "node 'z'"),
        (NAMED.rename(index={"p": "z"}), None, "row 'z'"),
    ],
)
def test_bad_matrices_are_named(matrix, fields, cause):
    with pytest.raises(BpfixError, match=cause):
        IsingModel.from_matrix(matrix, fields, sign="energy")


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_both_ways(tmp_path, vartype):
    bqm = dimod.generators.gnp_random_bqm(6, 0.7, vartype, random_state=1)
    states = dimod.ExactSolver().sample(bqm)
    logs, columns = -0.7 * states.record.energy, [states.variables.index(node) for node in bqm.variables]
    expected = np.append(softmax(logs) @ (states.record.sample[:, columns] == 1), logsumexp(logs))
    model = IsingModel.from_dimod(bqm, beta=0.7)
    write_model(model, tmp_path / "m.json")
    for read in (model, IsingModel.from_dimod(model.to_dimod()), read_model(tmp_path / "m.json")):
        assert_allclose(summary(read), expected)
    assert IsingModel.from_dimod(bqm).to_dimod().change_vartype(vartype, inplace=False).is_almost_equal(bqm)

    (tmp_path / "m.coo").write_text(coo.dumps(bqm, vartype_header=True) + "\n0 1 1e-1\n1 0 -1E-1")
    assert_allclose(summary(read_model(tmp_path / "m.coo", beta=0.7))[:-1], expected[:-1], atol=1e-5)
    with pytest.raises(BpfixError, match="--sign probability cannot be right"):
        read_model(tmp_path / "m.json", sign="probability")


def test_without_dimod_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dimod", None)
    with pytest.raises(BpfixError, match=r"\.\[dimod\]"):
        complete(2).to_dimod()


@pytest.mark.filterwarnings("ignore")
def test_pgmpy_reads_what_we_write_and_back(tmp_path):
    from pgmpy.readwrite import UAIReader, UAIWriter

    model = IsingModel(*complete(3, coupling_max=45).arrays, labels="abc", constant=-30)
    write_model(model, tmp_path / "ours.uai")
    network = UAIReader(str(tmp_path / "ours.uai")).get_model()
    assert np.log(network.get_partition_function()) == pytest.approx(exact(model).log_z)
    (tmp_path / "theirs.uai").write_text(str(UAIWriter(network)))
    assert_allclose(summary(read_model(tmp_path / "theirs.uai")), summary(model), atol=1e-9)


@pytest.mark.parametrize(("suffix", "write"), [(".graphml", nx.write_graphml), (".gml", nx.write_gml)])
def test_what_networkx_writes(tmp_path, suffix, write):
    model = IsingModel(*complete(4).arrays, labels="abcd", constant=2).condition({"b": -1})
    for name in (f"m{suffix}", "no suffix"):
        write(model.to_networkx(), tmp_path / name)
        assert read_model(tmp_path / name).labels == model.labels
        assert_allclose(summary(read_model(tmp_path / name)), summary(model))


@pytest.mark.parametrize("name", ["bias", "weight"])
def test_a_field_under_another_name_is_not_dropped(name):
    graph = nx.Graph([(0, 1, {"weight": 1})])
    graph.nodes[1][name] = 0.5
    with pytest.raises(BpfixError, match=name):
        IsingModel.from_networkx(graph)


def test_an_offset_is_not_dropped():
    with pytest.raises(BpfixError, match="offset"):
        IsingModel.from_networkx(nx.Graph([(0, 1, {"weight": 1})], offset=2))


def test_gml_as_igraph_writes_it(tmp_path):
    (tmp_path / "m.gml").write_text(
        """Creator "igraph"
        graph [ constant -1e+01
          node [ id 0 label "1e5" field -2E-05 observedspin 1 ]
          node [ id 1 label "b" field 1.5e-3 x1e5 3 ]
          edge [ source 1 target 0 weight 5e-05 ]
        ]"""
    )
    model = read_model(tmp_path / "m.gml")
    assert (model.labels, model.constant, model.observed.tolist()) == (("1e5", "b"), -10, [1, 0])
    assert (model.fields.tolist(), model.couplings.tolist()) == ([-2e-05, 1.5e-3], [5e-05])


@pytest.mark.parametrize("domain", ['for="{}"', 'for="all"', ""], ids=["own", "all", "unstated"])
def test_graphml_defaults(tmp_path, domain):
    keys = "".join(
        f'<key id="{name}" {domain.format(kind)} attr.name="{name}" attr.type="double">'
        f"<default>{value}</default></key>"
        for name, kind, value in [("field", "node", 0.7), ("coupling", "edge", -1), ("constant", "graph", 2)]
    )
    (tmp_path / "m.graphml").write_text(
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}<graph edgedefault="undirected">'
        '<node id="a"/><node id="b"><data key="field">0</data></node><edge source="a" target="b"/>'
        "</graph></graphml>"
    )
    model = read_model(tmp_path / "m.graphml")
    assert (model.fields.tolist(), model.couplings.tolist(), model.constant) == ([0.7, 0], [-1], 2)
