"""Files of arrays: NumPy's .npy and .npz, SciPy's sparse .npz, MATLAB's .mat and Matrix Market."""

import io
import math
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from bpfix.arrays import Array
from bpfix.errors import BpfixError, warn
from bpfix.files import Content, require_within_limit
from bpfix.formats import matrix_market
from bpfix.formats.bare_list import MOST_DECLARED_NODES
from bpfix.formats.parsing import parsing
from bpfix.model.interop import FIELD_NAMES, SUM_NAMES, matrix_terms
from bpfix.model.terms import Terms, with_fields

Arrays = dict[str, Any]  # dense or sparse, by name
_NPY, _ZIP, _MATLAB, _MATLAB_HDF5 = b"\x93NUMPY", b"PK\x03\x04", b"MATLAB", b"MATLAB 7.3"  # first bytes
_MATLAB_HEADER = 128  # bytes; unlike text, they include a zero
_HEAD = 10_000  # bytes in which Matrix Market's banner is looked for
_ONLY = "matrix"  # the name of an array that has none
_MATRIX_NAMES = ("j", "q", "w", "coupling", "weight")
_VECTOR_NAMES = ("field", *FIELD_NAMES)


def find_arrays(content: Content) -> Arrays | None:
    """None for a file of another kind."""
    data = content.data
    if data.startswith(_NPY):
        with parsing("a NumPy array"):
            arrays = {_ONLY: np.load(io.BytesIO(data))}
    elif data.startswith(_ZIP):
        arrays = _read_npz(data)
    elif (data.startswith(_MATLAB) or content.suffix == ".mat") and b"\0" in data[:_MATLAB_HEADER]:
        arrays = _read_matlab(data)
    elif content.suffix == ".mtx" or matrix_market.BANNER.search(data[:_HEAD].decode("latin-1")):
        arrays = {_ONLY: matrix_market.read_matrix(content.text)}
    else:
        return None
    for name, array in arrays.items():
        if (size := max(array.shape, default=0)) > MOST_DECLARED_NODES:
            raise BpfixError(
                f"the array {name!r} declares {size:,} nodes; the limit is {MOST_DECLARED_NODES:,}"
            )
        if hasattr(array, "check_format"):  # SciPy's compiled code trusts the indices
            with parsing("a sparse matrix"):
                array.check_format()
    return arrays


def _read_npz(data: bytes) -> Arrays:
    from scipy import sparse

    with parsing("a .npz archive (save an Excel workbook as CSV)"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise BpfixError("this is a zip archive, such as an Excel workbook, and no .npz; save it as CSV")
        require_within_limit(sum(member.file_size for member in members))
        archive = np.load(io.BytesIO(data))
        if {"format", "shape", "data"} <= set(archive):
            return {_ONLY: sparse.load_npz(io.BytesIO(data))}
        return dict(archive)


def _read_matlab(data: bytes) -> Arrays:
    from scipy.io import loadmat, whosmat

    if data.startswith(_MATLAB_HDF5):
        raise BpfixError("MATLAB's format 7.3 is not read; save the file with the option -v7")
    with parsing("a MATLAB file"):
        listed = whosmat(io.BytesIO(data))
        n_numbers = sum(math.prod(shape) for _, shape, kind in listed if kind != "sparse")
        require_within_limit(n_numbers * np.dtype(float).itemsize)
        variables = loadmat(io.BytesIO(data))
        return {name: variables[name] for name, *_ in listed}


def as_vector(array: Any) -> Array:
    """MATLAB and Matrix Market have only rows and columns, which may be sparse."""
    if not _is_numeric(array) or math.prod(array.shape) != max(array.shape, default=1):
        raise BpfixError(
            f"the fields must be a vector of real numbers, not {array.dtype} of shape {array.shape}"
        )
    return np.ravel(array.toarray() if hasattr(array, "toarray") else array)


def terms_of(arrays: Arrays, form: str | None) -> Terms:
    """The model in several arrays, of which one is the matrix, and one may hold the fields."""
    matrix = _matrix_name(arrays)
    terms = matrix_terms(arrays[matrix], form)
    others = [name for name in arrays if name != matrix]
    fields = _named(others, _VECTOR_NAMES)
    if len(fields) > 1:
        raise BpfixError(f"both {fields[0]!r} and {fields[1]!r} could be the fields; keep one of them")
    ignored = [name for name in others if name not in fields]
    if meaningful := _named(ignored, ("constant", *SUM_NAMES)):
        raise BpfixError(f"the array {meaningful[0]!r} is not read; leave it out, and see --sign and --beta")
    for name in ignored if not fields else []:
        if _is_numeric(arrays[name]) and math.prod(arrays[name].shape) == terms.written.n_nodes:
            raise BpfixError(
                f"the array {name!r} is not read; name it 'h' if it holds the fields, or leave it out"
            )
    if ignored:
        warn(f"the array {matrix} holds the couplings; not read: {', '.join(ignored)}")
    return with_fields(terms, as_vector(arrays[fields[0]]), f"the array {fields[0]!r}") if fields else terms


def _matrix_name(arrays: Arrays) -> str:
    if len(arrays) == 1:
        return next(iter(arrays))
    squares = [
        name for name, array in arrays.items() if array.ndim == 2 and array.shape[0] == array.shape[1] > 1
    ]
    candidates = _named(squares, _MATRIX_NAMES) or squares
    if len(candidates) != 1:
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())[:200] or "nothing"
        raise BpfixError(
            f"it must hold one square matrix, or only one that is named J, Q or W, but has {found}"
        )
    return candidates[0]


def _named(names: Iterable[str], wanted: tuple[str, ...]) -> list[str]:
    """The names that are wanted, in any case, and in the singular or the plural."""
    spellings = {name + ending for name in wanted for ending in ("", "s", "es")}
    return [name for name in names if name.lower() in spellings]


def _is_numeric(array: Any) -> bool:
    return array.dtype.kind in "biuf"
