"""Other libraries' objects: matrices, networkx graphs and dimod models."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError, first_true
from bpfix.model.quadratic import QuadraticForm
from bpfix.model.terms import Terms

if TYPE_CHECKING:
    import networkx as nx

# Names under which other tools keep a field. Their sign is not ours, or not known.
FIELD_NAMES = ("bias", "weight", "h", "theta", "threshold", "linear")
SUM_NAMES = ("offset", "scale", "sign", "beta")  # of what changes the whole sum
_ASYMMETRY = 1e-9  # relative; rounding, where a matrix was estimated or saved


def matrix_terms(matrix: Any, form: str | None = None) -> Terms:
    """A symmetric or triangular matrix of couplings with the fields on its diagonal, or any Q in xᵀQx."""
    from scipy import sparse

    labels = list(matrix.columns) if hasattr(matrix, "columns") else None
    square = _as_square(matrix if labels is None else _aligned(matrix))
    upper, lower = sparse.triu(square, 1, "csr"), sparse.triu(square.T, 1, "csr")
    diagonal = square.diagonal()
    if form == "quadratic":
        written = _from_triangle(upper + lower, np.zeros_like(diagonal), labels)
        return Terms("matrix", written, form=form, squares=diagonal, needs_states=diagonal.any())

    has_both_triangles = bool(upper.nnz and lower.nnz)
    if has_both_triangles:
        _require_symmetric(square, labels or range(len(diagonal)))
    written = _from_triangle(upper if upper.nnz else lower, diagonal, labels)
    return Terms("matrix", written, form=form, needs_form=not form and has_both_triangles and diagonal.any())


def _as_square(matrix: Any) -> Any:
    """A sparse array of finite numbers that stores no zeros."""
    from scipy import sparse

    try:
        values = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if values.dtype.kind == "c" or values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise BpfixError(f"a matrix must be real and square, not {values.dtype} of shape {values.shape}")
        square = sparse.csr_array(values.astype(float))
    except BpfixError:
        raise
    except (TypeError, ValueError):
        raise BpfixError("a matrix must hold numbers, in rows of equal length") from None
    square.eliminate_zeros()
    if not np.isfinite(square.data).all():
        raise BpfixError("a matrix must hold finite numbers; write 0 where there is no coupling or field")
    return square


def _require_symmetric(square: Any, names: Sequence[Hashable]) -> None:
    rows, columns = (abs(square - square.T) > _ASYMMETRY * abs(square).max()).nonzero()
    if len(rows):
        i, j = rows[0], columns[0]
        raise BpfixError(
            f"the matrix is neither symmetric nor triangular: ({names[i]}, {names[j]}) is {square[i, j]:g}, "
            f"but ({names[j]}, {names[i]}) is {square[j, i]:g}; if it is Q in xᵀQx, give --form quadratic"
        )


def _from_triangle(triangle: Any, fields: Floats, labels: Sequence[Hashable] | None) -> QuadraticForm:
    pairs = triangle.tocoo()
    return QuadraticForm(np.column_stack([pairs.row, pairs.col]), pairs.data, fields, labels)


def _aligned(frame: Any) -> Any:
    """A DataFrame's values, with the rows in the order of the columns."""
    rows, columns = [str(name) for name in frame.index], [str(name) for name in frame.columns]
    if sorted(rows) != sorted(columns) and len({name.lower() for name in rows}) == len(rows):
        spelt = {name.lower(): name for name in rows}
        columns = [spelt.get(name.lower(), name) for name in columns]
    if sorted(rows) == sorted(columns):
        position = {name: row for row, name in enumerate(rows)}
        return frame.to_numpy()[[position[name] for name in columns]]
    is_numbered = rows in ([str(row + first) for row in range(len(rows))] for first in (0, 1))
    if len(rows) == len(columns) and not is_numbered:
        stray = first_true(~np.isin(rows, columns)) or 0
        raise BpfixError(f"the matrix has a row {rows[stray]!r}, but no such column")
    return frame.to_numpy()


def networkx_terms(graph: "nx.Graph") -> Terms:
    index = {label: node for node, label in enumerate(graph)}
    edges, couplings = [], []
    for source, target, own in graph.edges(data=True):
        data = _attributes(own, graph.graph.get("edge_default", {}))
        coupling = data.get("coupling", data.get("weight"))
        if coupling is None:
            raise BpfixError(f"edge ({source!r}, {target!r}) has no 'coupling' or 'weight' attribute")
        edges.append((index[source], index[target]))
        couplings.append(coupling)
    fields, observed = [], []
    for label, own in graph.nodes(data=True):
        data = _attributes(own, graph.graph.get("node_default", {}))
        for name in data if "field" not in data else []:
            if name in FIELD_NAMES:
                raise BpfixError(
                    f"node {label!r} has the attribute {name!r}, which is not read; name it 'field' if it is "
                    "one, and mind the sign: that of a dimod model is energy"
                )
        fields.append(data.get("field", 0.0))
        observed.append(data.get("observedspin", 0))
    whole = _attributes(graph.graph, {})
    if "offset" in whole and "constant" not in whole:
        raise BpfixError(
            "the graph has the attribute 'offset', which is not read; name it 'constant' if it is one"
        )
    written = QuadraticForm(edges, couplings, fields, list(index), whole.get("constant", 0.0), observed)
    return Terms("graph", written, usual_sign="probability")


def _attributes(own: Mapping[Any, Any], defaults: Mapping[Any, Any]) -> dict[str, Any]:
    """Attributes, also by their names in lower case and without underscores, which igraph drops.

    networkx keeps a GraphML file's defaults apart, and igraph marks a missing value with None.
    """
    given = {name: value for name, value in (*defaults.items(), *own.items()) if value is not None}
    respelt = {str(name).lower().replace("_", ""): value for name, value in given.items()}
    return respelt | given


def to_networkx(model: QuadraticForm) -> "nx.Graph":
    import networkx as nx

    graph = nx.Graph(constant=model.constant)
    for label, field in zip(model.labels, model.fields.tolist(), strict=True):
        graph.add_node(label, field=field)
    for node in np.flatnonzero(model.observed).tolist():
        graph.add_node(model.labels[node], observed_spin=int(model.observed[node]))
    for (i, j), coupling in zip(model.edges.tolist(), model.couplings.tolist(), strict=True):
        graph.add_edge(model.labels[i], model.labels[j], coupling=coupling)
    return graph


def import_dimod() -> Any:
    try:
        import dimod
    except ImportError:
        raise BpfixError('dimod models need the dimod extra: pip install ".[dimod]"') from None
    return dimod


def dimod_terms(bqm: Any) -> Terms:
    if not isinstance(bqm, import_dimod().BinaryQuadraticModel):
        raise BpfixError(f"expected a dimod BinaryQuadraticModel, not a {type(bqm).__name__}")
    labels = list(bqm.variables)
    fields, (heads, tails, couplings), offset = bqm.to_numpy_vectors(variable_order=labels)
    written = QuadraticForm(np.column_stack([heads, tails]), couplings, fields, labels, float(offset))
    return Terms("dimod model", written, "energy", bqm.vartype.name.lower())


def to_dimod(free: QuadraticForm) -> Any:
    quadratic = (free.edges[:, 0], free.edges[:, 1], -free.couplings)
    return import_dimod().BinaryQuadraticModel.from_numpy_vectors(
        -free.fields, quadratic, -free.constant, "SPIN", variable_order=list(free.labels)
    )
