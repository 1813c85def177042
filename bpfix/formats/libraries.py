"""The formats that other libraries read for us: dimod's JSON, and networkx's GraphML and GML."""

import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

from bpfix.errors import BpfixError
from bpfix.files import Content, write_text
from bpfix.formats.parsing import parsing
from bpfix.model import IsingModel
from bpfix.model.interop import dimod_terms, import_dimod, networkx_terms
from bpfix.model.terms import Terms

# A string or a comment, or else the digits of a number such as 5e-05.
_GML_MANTISSA = re.compile(r'("[^"]*"|#.*)|(?<![\w.])(\d+)(?=[eE][+-]?\d)')


def json_terms(content: Content) -> Terms:
    with parsing("JSON"):
        document = json.loads(content.text)
    kind = document.get("type") if isinstance(document, dict) else None
    if kind != "BinaryQuadraticModel":
        found = f"of the type {str(kind)[:60]}" if kind else "without a type"
        raise BpfixError(
            f"this is JSON {found}; bpfix reads what dimod's BinaryQuadraticModel.to_serializable gives"
        )
    with parsing("a dimod model"):
        _require_whole(document)
        return dimod_terms(import_dimod().BinaryQuadraticModel.from_serializable(document))


def _require_whole(document: dict) -> None:
    """dimod invents the variables that a damaged file lacks, and allocates for whatever index it names."""
    n_nodes = len(document["variable_labels"])
    ends = [*document["quadratic_head"], *document["quadratic_tail"]]
    if len(document["linear_biases"]) != n_nodes or not all(0 <= end < n_nodes for end in ends):
        raise BpfixError(f"the biases of this dimod model do not fit its {n_nodes} variables")


def write_json(model: IsingModel, path: Path) -> None:
    if model.n_observed:
        raise BpfixError(
            f"{path}: a .json file has no place for this model's evidence; write a .csv or .uai file"
        )
    with parsing("a dimod model"):
        text = json.dumps(model.to_dimod().to_serializable())
    write_text(path, text + "\n")


def graphml_terms(content: Content) -> Terms:
    import networkx as nx

    with parsing("GraphML"):
        return networkx_terms(nx.read_graphml(io.BytesIO(_with_defaults(content.data))))


def _with_defaults(graphml: bytes) -> bytes:
    """Put each key's default before the elements' own values. networkx drops those for `all` or `graph`."""
    root = ElementTree.fromstring(graphml)
    for key in root.findall("{*}key[{*}default]"):
        value = ElementTree.Element(key.tag.removesuffix("key") + "data", key=key.attrib["id"])
        value.text = key.findtext("{*}default")
        domain = key.get("for", "all")
        for kind in ("graph", "node", "edge") if domain == "all" else (domain,):
            for element in root.findall(f".//{{*}}{kind}"):
                element.insert(0, value)
    return ElementTree.tostring(root)


def gml_terms(content: Content) -> Terms:
    import networkx as nx

    with parsing("GML"):
        # networkx ends a number without a point before its exponent.
        text = _GML_MANTISSA.sub(lambda match: match[1] or f"{match[2]}.0", content.text)
        return networkx_terms(
            nx.parse_gml(text, label="label" if " label " in text.replace("\t", " ") else "id")
        )
