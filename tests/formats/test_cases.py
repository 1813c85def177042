"""Small files of every format, and their right results."""

import gzip
import io
import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from support import DATA

import bpfix

CASES = DATA / "cases"
SPIN, BITS = (0.109397, 0.864255, 0.784848), (0.751161, 0.150929)
REMARKED = (0.268941, 0.324027, 0.543099)
RIGHT = [
    ("spin.coo", [], 3.390716, SPIN),
    ("triples.txt", ["--sign", "energy"], 3.390716, SPIN),
    ("spin.dimod.json", [], 2.890716, SPIN),
    ("small.qubo", [], 1.865025, BITS),
    ("binary_coo_with_header.txt", [], 1.865025, BITS),
    ("counted.txt", ["--sign", "energy"], 3.490993, [0.5] * 4),
    (
        "weights.csv",
        ["--sign", "probability", "--states", "binary", "--fields", CASES / "thresholds.csv"],
        1.100600,
        (0.393224, 0.220787, 0.425695),
    ),
    ("small.fg", [], 2.708050, (0.8, 0.733333)),
    ("one_zero.uai", [], 2.302585, (0.5, 0.9)),
    ("from_to.csv", [], 1.506409, (0.5, 0.5)),
    ("map.uai", ["--observe", "1=0.2,0.8"], 2.028148, (0.684211, 0.631579)),
    ("pgmpy_bn.uai", [], 0, (0.7, 0.45, 0.4475)),
    ("signed.mtx", ["--sign", "probability"], 3.348734, [0.5] * 4),
    ("pattern.mtx", ["--sign", "energy"], 4.797714, [0.5] * 4),
    ("scaled.qubo", [], 0.151694, (0.094010, 0.905990, 0.599435)),
    ("remark_as_header.txt", ["--sign", "energy"], 2.664267, REMARKED),
    ("remark_sets_sign.txt", ["--sign", "energy"], 2.664267, REMARKED),
    ("exponent.gml", [], 1.506409, (0.500022, 0.731059)),
    ("default.graphml", [], 2.520053, [0.916471] * 2),
    ("triangle_zeros.uai", [], 1.386294, [0.25] * 3),
]


def answer(cli, *arguments):
    status, out, err = cli("infer", *arguments, "--format", "json")
    assert status == 0, err
    return json.loads(out)


def as_windows_saves(data):
    return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")


@pytest.mark.parametrize("form", ["as it is", "windows", "gzipped", "on standard input"])
@pytest.mark.parametrize(("name", "flags", "log_z", "marginals"), RIGHT, ids=[case[0] for case in RIGHT])
def test_right_results(cli, monkeypatch, name, flags, log_z, marginals, form):
    data = (CASES / name).read_bytes()
    path = {"gzipped": f"{name}.gz", "on standard input": "-"}.get(form, name)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    if path != "-":
        Path(path).write_bytes({"windows": as_windows_saves, "gzipped": gzip.compress}.get(form, bytes)(data))
    found = answer(cli, path, *flags)
    assert found["exact"]
    assert_allclose([found["log_z"], *found["marginals"].values()], [log_z, *marginals], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("node_bias.graphml", "attribute 'bias'"),
        ("sorted.csv", "line 1 looks like a row, but stands above the header on line 9"),
        ("commented.csv", "line 3 looks like a comment"),
        ("bias_column.csv", "bias column"),
        ("triples.txt", "--sign probability for p ∝ exp(+β·sum), or --sign energy for p ∝ exp(−β·sum)"),
        ("remark_sets_sign.txt", "a bare list does not state its sign"),
        ("signed.mtx", "a matrix does not state its sign"),
        ("weights.csv", "a matrix does not state its sign"),
    ],
)
def test_refusals(refusal, name, cause):
    assert cause in refusal("infer", CASES / name)


def test_a_matlab_file_holds_the_fields_too(cli):
    found = answer(cli, CASES / "couplings.mat", "--sign", "probability")
    expected = [3.476907, 0.664819, 0.496556, 0.540462, 0.726297]
    assert_allclose([found["log_z"], *found["marginals"].values()], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "sign", "form", "log_z"),
    [
        ("symmetric_q.csv", "probability", "quadratic", 3.630978),
        ("symmetric_q.csv", "probability", "pairs", 4.195448),
        ("full_q.csv", "energy", "quadratic", 4.133232),
    ],
)
def test_a_qubo_matrix_needs_its_form(cli, refusal, name, sign, form, log_z):
    arguments = [CASES / name, "--sign", sign, "--states", "binary"]
    assert "--form quadratic" in refusal("infer", *arguments)
    assert answer(cli, *arguments, "--form", form)["log_z"] == pytest.approx(log_z, abs=1e-6)


def test_a_form_is_only_for_matrices(refusal):
    assert "--form has no effect" in refusal("infer", CASES / "small.qubo", "--form", "quadratic")


def test_a_negative_beta_maximises(cli):
    found = answer(cli, CASES / "maximise.qubo", "--beta", -1, "--task", "map")
    assert found["columns"]["state"] == [1, 0]


def test_zeros_stay_forbidden_at_a_negative_beta(cli):
    found = answer(cli, CASES / "triangle_zeros.uai", "--beta", -2)
    assert_allclose(list(found["marginals"].values()), 0.25)


def test_evidence_without_its_count_is_refused(refusal):
    assert "the count is missing" in refusal(
        "infer", CASES / "map.uai", "--evidence", CASES / "no_count.evid"
    )


def test_mar_lists_numbered_nodes_by_their_numbers(cli):
    assert float(cli("infer", CASES / "numbered.csv", "--format", "mar")[1].split()[7]) == pytest.approx(
        0.220420, abs=1e-6
    )


def test_zero_couplings_and_a_missed_mode(cli):
    assert answer(cli, CASES / "zero_couplings.csv")["log_z"] == pytest.approx(45.255925)
    assert not bpfix.repair(bpfix.read_model(CASES / "antiferromagnet21.csv")).converged


def test_the_answer_states_the_model_that_was_read(cli):
    lines = cli("infer", CASES / "small.qubo", "--beta", 2)[1].splitlines()
    assert lines[2] == "model: 2 nodes, 1 edges; QUBO file, sign energy, p ∝ exp(−β·sum), β = 2, states 0/1"
    assert lines[4].split() == ["node", "P(1)"]
    assert "as pgmpy writes them" in cli("infer", CASES / "pgmpy_bn.uai")[2]


@pytest.mark.parametrize(
    ("name", "data", "found"),
    [
        ("a.txt", b"Dear diary,\nnothing happened.", "'nothing happened.'; bpfix reads edge tables"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0", "binary file of no known kind; bpfix reads"),
        ("a.xlsx", b"PK\x03\x04\0\0", "Excel workbook"),
        ("a.json", b'{"type": "ConstrainedQuadraticModel"}', "JSON of the type ConstrainedQuadraticModel"),
        ("a.fg", b"1\n3\n0 1 2\n9999 9999 9999\n0", "variables [0, 1, 2], the tables would have 1e+12"),
        ("a.fg", b"1\n1\n0\n3\n0", "--sign has no effect"),
        ("a.qubo", b"p qubo 0 2 2 1\n0 0 1\n0 1 1", "declares 2 nodes and 1 couplers"),
        ("a.qubo", b"c scale : 2\nc scale : 3\np qubo 0 1 1 0\n0 0 1", "the scale is given twice"),
        ("a.qubo", b"c offset : 2 or so\np qubo 0 1 1 0\n0 0 1", "the offset must be a finite number"),
        ("a.txt", b"# offset : 1.5\n2 1\n1 2 1", "a remark gives the offset 1.5"),
        ("a.txt", b"% a ring\n4 4 3\n2 1 1\n3 2 1\n4 3 1", "line 2 could be a field or the size"),
        ("a.coo", b"0 1 1", "does not state its vartype"),
        ("a.coo", b"# vartype=INTEGER\n0 1 1", "SPIN or BINARY, not INTEGER"),
        ("G1", b"3 3\n1 2 1\n2 3 1", "declares 3 edges, but 2 rows follow"),
        ("G1", b"3 2\n1 2 1\n2 4 1", "names node 4"),
        ("a.txt", b"1 2 1\n1 2 3 1\n2 3 1\n3 4 1\n4 5 1", "line 2 has 4 cells"),
        (
            "a.csv",
            b"1,2,2\n2,0,3\n2,3,0",
            "could be a list of `i j w` or a square matrix",
        ),
        ("a.csv", b"0,.5\n.7,0", "neither symmetric nor triangular"),
        ("a.csv.gz", gzip.compress(b"source,target,coupling\na,b,1")[:-9], "damaged or cut short"),
        ("a.csv", "source,target,coupling\na,b,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_other_files_get_one_line_that_says_what_was_found(refusal, name, data, found):
    Path(name).write_bytes(data)
    assert found in refusal("infer", name, "--sign", "energy")


@pytest.mark.parametrize(
    "given",
    [
        ["--observe", "wet grass=1", "--observe", "2 = 0.2,0.8"],
        ["--evidence", "hard.csv", "--observe", "2=0.2,0.8"],
        ["--evidence", "both.txt"],
    ],
)
def test_evidence_as_people_type_it(cli, given):
    Path("m.csv").write_text("source,target,coupling\nwet grass,2,1\n2,sun,-0.5")
    Path("hard.csv").write_text("Seen today\nNode;State\nwet grass;TRUE\nsun;\n")
    Path("both.txt").write_text("node,state,likelihood_0,likelihood_1\nwet grass,+1,,\n2,,0.2,0.8")
    expected = bpfix.infer(bpfix.read_model("m.csv"), evidence={"wet grass": 1, 2: (0.2, 0.8)})
    assert expected.marginals[1] == pytest.approx(1 / (1 + 0.25 * 2.718281828**-2))
    found = answer(cli, "m.csv", *given)
    assert_allclose([found["log_z"], *found["marginals"].values()], [expected.log_z, *expected.marginals])
