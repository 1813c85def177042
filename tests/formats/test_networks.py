"""Bayesian networks, against the posteriors of pgmpy and pyAgrum."""

import gzip
import re
import warnings

import numpy as np
import pyagrum as gum
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from support import DATA, ROOT
from tables import dense, plain_models

from bpfix import BpfixError, FactorGraph, infer, read_evidence, read_model, write_model
from bpfix.errors import BpfixWarning

with warnings.catch_warnings(action="ignore"):
    from pgmpy import readwrite
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

STATES = {
    "z": ["lo", "mid", "hi"],
    "b": ["yes", "no"],
    "m": ["p", "q", "r", "s"],
    "c": ["u", "v"],
    "a": ["on", "off", "x"],
}
PARENTS = {"z": [], "b": [], "m": ["z", "b"], "c": ["m", "b", "z"], "a": ["c", "z"]}
SEEN = {"a": "off"}
SUFFIXES = ["bif", "bifxml", "net"]


def conditional(label):
    """With an axis for each parent, and then the variable's."""
    rng = np.random.default_rng(ord(label))
    return rng.dirichlet(np.ones(len(STATES[label])), [len(STATES[parent]) for parent in PARENTS[label]])


def in_pgmpy():
    network = DiscreteBayesianNetwork([(parent, label) for label in STATES for parent in PARENTS[label]])
    for label, parents in PARENTS.items():
        names = {member: STATES[member] for member in (label, *parents)}
        columns = conditional(label).reshape(-1, len(STATES[label])).T
        network.add_cpds(
            TabularCPD(label, len(columns), columns, parents, [len(STATES[p]) for p in parents], names)
        )
    solver = VariableElimination(network)
    return network, {label: solver.query([label], SEEN).values for label in STATES.keys() - SEEN.keys()}


def in_pyagrum():
    network = gum.BayesNet()
    for label, names in STATES.items():
        network.add(gum.LabelizedVariable(label, label, names))
    for label, parents in PARENTS.items():
        for parent in reversed(parents):
            network.addArc(parent, label)
        network.cpt(label).fillWith(conditional(label).ravel().tolist())
    solver = gum.LazyPropagation(network)
    solver.setEvidence(SEEN)
    return network, {label: solver.posterior(label).toarray() for label in STATES}


def saved(library, suffix, folder):
    path = folder / f"network.{suffix}"
    network, posteriors = library()
    if library is in_pyagrum:
        gum.saveBN(network, str(path))
    else:
        writer = {"bif": readwrite.BIFWriter, "bifxml": readwrite.XMLBIFWriter, "net": readwrite.NETWriter}[
            suffix
        ]
        writer(network).write(str(path))
    return path, posteriors


def assert_posteriors(model, posteriors, atol=1e-12):
    result = infer(model, evidence=SEEN)
    for label, posterior in posteriors.items():
        assert list(model.state_names[model.node_of(label)]) == STATES[label]
        assert_allclose(result.distribution(label), posterior, atol=atol)


def as_people_save_it(text, suffix):
    remark = {
        "bif": "/* two\nlines { */ // it's \"odd\n",
        "bifxml": "<!-- <VARIABLE> -->\n",
        "net": "% it's \"odd {\n",
    }[suffix]
    first, rest = text.strip().split("\n", 1)
    yield text.replace("\n", "\r\n").encode()
    yield b"\xef\xbb\xbf" + text.encode()
    yield gzip.compress(text.encode())
    yield (
        f"{first}\n{remark}{rest}" if suffix == "bifxml" else remark + text.replace("\n", f"\n{remark}")
    ).encode()
    yield ("\n\n" + first + "\n" + re.sub(r" +", " \t ", rest).replace("\n", "\n\n  ")).encode()
    if suffix != "bifxml":
        yield re.sub(r"\s*([{}();,|=])\s*", r"\1", re.sub(r"(//|%).*", "", text)).encode()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("library", [in_pgmpy, in_pyagrum])
def test_files_give_their_writers_posteriors(library, suffix, tmp_path):
    path, posteriors = saved(library, suffix, tmp_path)
    rounding = 1e-3 if (library, suffix) == (in_pgmpy, "net") else 1e-5  # they write four or six digits
    assert_posteriors(read_model(path), posteriors, rounding)
    clean = infer(read_model(path)).marginals
    for content in as_people_save_it(path.read_text(), suffix):
        for name in (path, tmp_path / "no_suffix"):
            name.write_bytes(content)
            assert (infer(read_model(name)).marginals == clean).all()


def test_the_libraries_own_models():
    assert_posteriors(FactorGraph.from_pgmpy(in_pgmpy()[0]), in_pgmpy()[1])
    assert_posteriors(FactorGraph.from_pyagrum(in_pyagrum()[0]), in_pyagrum()[1])
    table = np.arange(1.0, 7).reshape(2, 3)
    markov = DiscreteMarkovNetwork([("a", "b")])
    markov.add_factors(DiscreteFactor(["a", "b"], [2, 3], table))
    assert_allclose(infer(FactorGraph.from_pgmpy(markov)).distribution("b"), table.sum(axis=0) / 21)
    field = gum.fastMRF("a[2]--b[3]--c[4];c--d[3]")
    assert_allclose(
        infer(FactorGraph.from_pyagrum(field)).distribution("b"),
        gum.getPosterior(field, target="b").toarray(),
    )
    with pytest.raises(BpfixError, match="not a list"):
        FactorGraph.from_pgmpy([])
    with pytest.raises(BpfixError, match="not a InfluenceDiagram"):
        FactorGraph.from_pyagrum(gum.fastID("a->*d->$u"))


def test_pyagrums_uai_files(tmp_path):
    path, _ = saved(in_pyagrum, "uai", tmp_path)
    with pytest.warns(BpfixWarning, match="first parent changes fastest"):
        model = read_model(path)
    assert_allclose(
        infer(model).marginals, infer(FactorGraph.from_pyagrum(in_pyagrum()[0])).marginals, atol=1e-5
    )
    gum.saveMRF(gum.fastMRF("a[2]--b[3]--c[4]"), str(path))
    with pytest.raises(BpfixError, match="from_pyagrum"):
        read_model(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_libraries_read_our_files(suffix, tmp_path):
    network, posteriors = in_pgmpy()
    path = str(tmp_path / f"ours.{suffix}")
    write_model(FactorGraph.from_pgmpy(network), path)
    reader = {"bif": readwrite.BIFReader, "bifxml": readwrite.XMLBIFReader, "net": readwrite.NETReader}[
        suffix
    ]
    assert_posteriors(FactorGraph.from_pgmpy(reader(path).get_model()), posteriors)
    assert_posteriors(FactorGraph.from_pyagrum(gum.loadBN(path)), posteriors, 1e-6)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "bif.gz", "xml", "uai", "fg.gz"])
def test_odd_names_survive(suffix, tmp_path):
    names = [["<5", ">=7.5", "Asy/Patch"], ["a, b", 'say "x"', "{;} % // &"]]
    table = np.random.default_rng(0).dirichlet(np.ones(3), 3)
    model = FactorGraph([3, 3], [((0,), table[0]), ((0, 1), table)], ["wet grass", "property"], names)
    write_model(model, tmp_path / f"m.{suffix}")
    again = read_model(tmp_path / f"m.{suffix}")
    assert (again.labels, again.state_names) == (model.labels, model.state_names)
    assert (again.factors[1][1] == table).all()


@pytest.mark.parametrize("suffix", ["uai", "fg", "uai.gz"])
@given(plain_models(scales=(1, 1e-300, 1e200)))
def test_any_tables_survive(suffix, tmp_path, plain):
    write_model(plain.model.tempered(3), tmp_path / f"m.{suffix}")
    again, wanted = infer(read_model(tmp_path / f"m.{suffix}")), infer(plain.model.tempered(3))
    assert again.log_z == pytest.approx(wanted.log_z, abs=1e-8)
    for node in range(len(plain.n_states)):
        assert_allclose(again.distribution(node), wanted.distribution(node), atol=1e-9)


def test_only_a_network_is_written_as_one(tmp_path):
    for name in ("m.bif", "m.net", "m.xmlbif", "m.csv"):
        with pytest.raises(BpfixError, match=r"write a \.uai file"):
            write_model(dense(3, 3).model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_small_cases(tmp_path):
    assert infer(read_model(DATA / "cases/ternary.uai")).log_z == pytest.approx(np.log(21))
    assert infer(read_model(DATA / "cases/two_parents.uai")).distribution(2)[1] == pytest.approx(0.481)
    tree = read_model(DATA / "cases/tree.bif")
    assert_allclose(
        [infer(tree, evidence={label: "yes"}).log_z for label in tree.labels], np.log([0.3, 0.31])
    )
    (tmp_path / "m.fg").write_text("1\n\n2\n7 4\n3 2\n3\n1 1\n3 2\n5 7\n")  # variable 7 changes fastest
    assert_allclose(infer(read_model(tmp_path / "m.fg")).distribution(7), [0.2, 0.1, 0.7])


A, B = "variable a { type discrete [ 2 ] { y, n }; }\n", "variable b { type discrete [ 3 ] { p, q, r }; }\n"
PRIOR, ROWS = (
    "probability ( a ) { table 0.25, 0.75; }\n",
    "probability ( b | a ) { (n) 0 0 1; (y) 0.5 0.3 0.2; }\n",
)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        "probability ( b | a ) { default 0 0 1; (y) 0.5, 0.3, 0.2; property url = http://x.org/{a} ; }",
        "probability ( b | a ) { table 0.5 0 0.3 0 0.2 1; }",
        'PROBABILITY ( "b" "a" ) { TABLE 0.5 0 0.3 0 0.2 1 }',
    ],
)
def test_ways_to_write_a_table(rows, tmp_path):
    (tmp_path / "m.bif").write_text(rows + PRIOR + A + B)
    assert_allclose(infer(read_model(tmp_path / "m.bif")).distribution("b"), [0.125, 0.075, 0.8])


def test_a_flat_table_with_the_child_fastest(tmp_path):
    (tmp_path / "m.bif").write_text(A + B + PRIOR + "probability ( b | a ) { table 0.5 0.3 0.2 0 0 1; }")
    with pytest.warns(BpfixWarning, match="own state changes fastest"):
        assert_allclose(infer(read_model(tmp_path / "m.bif")).distribution("b"), [0.125, 0.075, 0.8])


def test_a_hugin_class_with_numbered_and_interval_states(tmp_path):
    (tmp_path / "m.net").write_text(
        'class m\n{\n inputs = ();\n HR_Desc = "a; {b}";\n'
        'node a { subtype = number; states = ("" ""); state_values = (5 10); }\n'
        'node b { subtype = interval; states = ("" ""); state_values = (0 1 infinity); }\n'
        "potential (a) { data = (0.5 0.5); } potential (b | a) { data = ((1 0) (0.2 0.8)); }\n} % class m\n"
    )
    model = read_model(tmp_path / "m.net")
    assert model.state_names == (("5", "10"), ("0 to 1", "1 to infinity"))
    assert_allclose(infer(model).distribution("b"), [0.6, 0.4])


MANY = [f"v{index}" for index in range(40)]


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        ("bif", A + B + PRIOR, "variable 'b' has no table"),
        ("bif", A + A + PRIOR, "variable 'a' is declared twice"),
        ("bif", A + PRIOR + PRIOR, "variable 'a' has two tables"),
        ("bif", B + ROWS, "'b' has the parent 'a', which is not declared"),
        ("bif", A.replace("2", "3") + PRIOR, "'a' declares 3 states, but names 2"),
        (
            "bif",
            A + B + PRIOR + ROWS.replace("0 0 1", "0 1"),
            r"row \(n\) of variable 'b' has 2 numbers, but needs 3",
        ),
        (
            "bif",
            A + B + PRIOR + ROWS.replace("(n)", "(maybe)"),
            "variable 'b': variable 'a' has no state 'maybe'",
        ),
        ("bif", A + B + PRIOR + ROWS.replace("(n) 0 0 1;", ""), r"'b' has no row for \(n\)"),
        ("bif", A + B + PRIOR + ROWS.replace("0 0 1", "0 1 1"), "'b' given a=n sum to 2"),
        ("bif", A + PRIOR.replace("0.25", "x"), "variable 'a' has 'x', which is not a number"),
        ("bif", A + B + ROWS + "probability (a | b) { default 1 0; }", "variable '.' is its own ancestor"),
        ("bif", A + PRIOR[:-3], "line 2: .* no whole block"),
        (
            "bif",
            "".join(A.replace(" a ", f" {v} ") for v in ["a", *MANY])
            + f"probability (a | {','.join(MANY)}) {{ default 1 0; }}",
            r"variable 'a', the tables would have 2.2e\+12 entries",
        ),
        (
            "net",
            "node a { states = (y n); } potential (a) { data = (1 0 0); }",
            "'a' has 3 numbers, but needs 2",
        ),
        ("net", "continuous node a { }", "only discrete chance nodes .*node a"),
        ("net", 'node a { label = "states = (x)"; }', "variable 'a' has no `states"),
        ("xmlbif", "<BIF><VARIABLE TYPE='utility'><NAME>a</NAME></VARIABLE></BIF>", "'a' is a utility node"),
        ("xdsl", "<smile/>", "cannot read GeNIe's files; save the network as .net"),
        ("xmlbif", "<BIF><VARIABLE>", "cannot read it as XML"),
    ],
)
def test_refusals_name_the_variable(suffix, text, cause, tmp_path):
    (tmp_path / f"m.{suffix}").write_text(text)
    with pytest.raises(BpfixError, match=cause):
        read_model(tmp_path / f"m.{suffix}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.csv", "Variable;State\r\nrain;NO\r\n\r\nsky;grey\r\nlawn;\r\n"),
        ("e.csv", "node,state,likelihood_0,likelihood_1,likelihood_2\nrain,,0,1,\nsky,,0,1,0\n"),
        ("e.evid", "2 3 1 1 1"),
    ],
)
def test_evidence_files(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    model = read_model(ROOT / "examples/garden.bif")
    wanted = infer(model, evidence={"rain": "no", "sky": "grey"}).log_z
    assert infer(read_model(ROOT / "examples/garden.bif", tmp_path / name)).log_z == pytest.approx(wanted)
    if name.endswith(".csv"):  # where "no" is not the spin -1
        assert infer(model, evidence=read_evidence(tmp_path / name)).log_z == pytest.approx(wanted)
