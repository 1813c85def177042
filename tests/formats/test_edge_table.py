import networkx as nx
import pandas as pd
import pytest

from bpfix import BpfixError, IsingModel, read_model, write_model
from bpfix.errors import BpfixWarning
from bpfix.formats import read_graph
from bpfix.formats.cases import read_cases

CLEAN = "source,target,coupling\n01,1,0.5\n1,NA,-1.25\nNA,NA,0.125\n=A1,Zürich,2\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="m.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_model(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("source,target,coupling", " Source ,TARGET, Weight"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Couplings, measured twice\n\n" + CLEAN,
        "sep=,\n" + CLEAN.replace("0.5", '"0.5"').replace("-", "\N{MINUS SIGN}"),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("source,target", "from,to") + "# measured in May\n",
        CLEAN.replace("source,target,coupling", "i,j,J"),
        "# " + CLEAN.replace(",", "   "),
        "```csv\n" + CLEAN + "```\n",
        "Edges from one node to another with their weight\n" + CLEAN,
        "# a row i j w is a pair, and i i w a field\n" + CLEAN,
        "# from,to,weight\n" + CLEAN,
        CLEAN.replace("NA,NA", "source,target,coupling\nNA,NA"),
    ],
)
def test_tables_as_people_save_them(read, text):
    model = read(text, "M.CSV")
    assert model.labels == ("01", "1", "NA", "=A1", "Zürich")
    assert [array.tolist() for array in model.arrays] == [
        [[0, 1], [1, 2], [3, 4]],
        [0.5, -1.25, 2],
        [0, 0, 0.125, 0, 0],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1,01,0.5", r"pair \('01', '1'\) is listed twice, on line 2 and line 6"),
        (CLEAN + "NA,NA,1", "field of 'NA' is listed twice"),
        (CLEAN + "a,b,0,5", "line 6 has 4 cells"),
        (CLEAN + "a,b", "line 6: coupling is empty"),
        (CLEAN + ",b,1", "line 6: source is empty"),
        (CLEAN + 'a,"b,1\nc,d,2', "check the quotes from line 6"),
        (CLEAN + 'a,"b,1\nc,"d,2', "check the quotes from line 6"),
        (CLEAN + "#a,b,1", "line 6 looks like a comment"),
        ("a,b,1\n" + CLEAN, "line 1 looks like a row"),
        (CLEAN + "2,a,1\n2.0,b,1", "like 2 and like 2.0"),
        (CLEAN + "1e+05,a,1\n100000,b,1", r"like 100000 and like 1e\+05"),
        (CLEAN + "1.20E+05,a,1\n120000.0,b,1", r"like 1.20E\+05 and like 120000.0"),
        ("# from to weight\na b 1", "does not state its sign"),
        ("source,target,coupling,Bias\na,b,1,2", "bias column"),
        ("i,j,w\n1,2,1", "does not state its sign"),
        (CLEAN + "# a,b,1", "line 6 looks like a comment"),
        ("source,target,coupling,field\na,b,1,0.5", "field column"),
        ("source,target,coupling\n1,2.0,1\n2,3.0,1", "like 2.0"),
        (CLEAN + "a,b,nan", "line 6: coupling must be a finite number"),
        (CLEAN + "a,b,strong", "not 'strong'"),
        ('source,target,coupling\na,b,"1,234"', "decimals or thousands"),
        ("source;target;coupling\na;b;1.234\nb;c;0,5", "decimals or thousands"),
        ("source,target,coupling,Coupling\na,b,1,2", "two columns"),
        ("source,target,coupling\n", "no rows"),
        ("a,b,1", "no header line"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(BpfixError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (CLEAN + "na,b,1", "'NA' and 'na' differ only in case"),
        ("i,j,weight,colour\na,b,1,red", "not read: colour"),
    ],
)
def test_what_may_be_a_mistake_gets_a_warning(read, text, remark):
    with pytest.warns(BpfixWarning, match=remark):
        read(text)


def test_parquet_from_networkx_and_pandas(tmp_path):
    nx.to_pandas_edgelist(nx.Graph([(7, 3, {"weight": 0.1})])).to_parquet(tmp_path / "m.parquet")
    model = read_model(tmp_path / "m.parquet")
    assert (model.labels, model.couplings.tolist()) == (("7", "3"), [0.1])


def test_formulas_are_written_as_text(tmp_path):
    write_model(IsingModel([], [], [0] * 5, ["=A1", "+x", "@y", "-z", "-1"]), tmp_path / "m.csv")
    assert pd.read_csv(tmp_path / "m.csv")["source"].tolist() == ["'=A1", "'+x", "'@y", "'-z", "-1"]


def test_a_graph_needs_no_couplings(tmp_path):
    (tmp_path / "roads.csv").write_text("source,target\na,b\nb,a\nb,c\nd,d")
    graph = read_graph(tmp_path / "roads.csv")
    assert (graph.name, graph.n_nodes, graph.edges.tolist()) == ("roads", 4, [[0, 1], [1, 2]])


def test_names_that_only_resemble_one_number_stay_apart(read):
    assert read("source,target,coupling\n1e1,10,1\n1.1,1.10,1\n1e+05,7,1").n_nodes == 6


def test_labels_that_would_be_refused_are_not_written(tmp_path):
    with pytest.raises(BpfixError, match=r"like 2 and like 2\.0"):
        write_model(IsingModel([], [], [0, 0], ["2", "2.0"]), tmp_path / "m.csv")


@pytest.mark.parametrize("remark", ["# i j J", "# i, j, w", "# a row i j w is a pair", "# i j w or i i w"])
def test_a_remark_changes_nothing_in_a_list(tmp_path, remark):
    (tmp_path / "m.txt").write_text(f"{remark}\n3 2 0.5\n1 2 -1\n")
    assert read_model(tmp_path / "m.txt", sign="energy").labels == (1, 2, 3)
    with pytest.raises(BpfixError, match="a bare list does not state its sign"):
        read_model(tmp_path / "m.txt")


@pytest.mark.parametrize(
    "text", ["id,a\nx,1\ny,0\n", "a\n1\n0\n", "a b\n1 NA\n0 NA\n"], ids=["named", "one column", "blanks"]
)
def test_a_markdown_fence_is_no_case(tmp_path, text):
    (tmp_path / "cases.csv").write_text(f"```csv\n{text}```\n")
    cases = read_cases(tmp_path / "cases.csv", IsingModel([], [], [0, 0], "ab"))
    assert cases["a"].tolist() == [1, -1]


@pytest.mark.parametrize("border", ["|", ""], ids=["with borders", "without"])
def test_markdown_tables_are_read(tmp_path, border):
    def table(*rows):
        (tmp_path / "table.md").write_text("".join(f"{border} {row} {border}\n" for row in rows))
        return tmp_path / "table.md"

    model = read_model(table("source | target | coupling", ":--- | --- | --:", "a | b | -0.5"))
    assert (model.labels, model.couplings.tolist()) == (("a", "b"), [-0.5])
    assert read_cases(table("a | b", "--- | ---", "1 | 0", "0 | 0"), model)["a"].tolist() == [1, -1]
