"""Model files: UAI and edge tables. The file's suffix picks the format."""

from pathlib import Path

from bpfix import graphs
from bpfix.errors import BpfixError
from bpfix.files import StrPath, reading
from bpfix.formats import edge_table, uai
from bpfix.formats.evidence import read_evidence
from bpfix.model import IsingModel

__all__ = ["is_uai", "read_evidence", "read_graph", "read_model", "write_model"]


def is_uai(path: StrPath) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix not in (".uai", *edge_table.SUFFIXES):
        raise BpfixError(f"{path}: a model file must end in .uai, {', '.join(edge_table.SUFFIXES)}")
    return suffix == ".uai"


def read_model(path: StrPath, evidence: StrPath | None = None) -> IsingModel:
    """Read a UAI file or an edge table, and condition it on a UAI evidence file if one is given."""
    reader = uai.read if is_uai(path) else edge_table.read
    with reading(path) as file:
        model = reader(file)
    return model if evidence is None else model.condition(read_evidence(evidence, model))


def read_graph(path: StrPath) -> graphs.Graph:
    """The graph of a model file, named after the file. An edge table needs no coupling column for this."""
    path = Path(path).expanduser()
    if is_uai(path):
        model = read_model(path)
        return graphs.from_pairs(path.stem, model.n_nodes, model.edges)
    with reading(path) as file:
        labels, pairs = edge_table.read_pairs(file)
    return graphs.from_pairs(file.stem, len(labels), pairs)


def write_model(model: IsingModel, path: StrPath) -> None:
    """Write a model so that `read_model` gives it back, with its labels (as text) and its constant."""
    (uai.write if is_uai(path) else edge_table.write)(model, Path(path))
