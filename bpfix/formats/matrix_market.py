"""Matrix Market files. SciPy reads them, after checks for what it would misread in silence."""

import io
import re
from typing import Any

import numpy as np

from bpfix.errors import BpfixError, first_true
from bpfix.formats.cells import without_comments
from bpfix.formats.parsing import parsing
from bpfix.formats.uai_tokens import parse_numbers

BANNER = re.compile(r"%MatrixMarket\W+matrix\W+(\w+)\W+(\w+)\W+([\w-]+).*", re.IGNORECASE)


def read_matrix(text: str) -> Any:
    from scipy.io import mminfo, mmread

    if not (banner := BANNER.search(text)):
        raise BpfixError("found no line such as `%%MatrixMarket matrix coordinate real general`")
    layout, field, symmetry = map(str.lower, banner.groups())
    if field == "complex" or symmetry not in ("general", "symmetric"):
        raise BpfixError(f"a matrix must be real, and general or symmetric, not {field} and {symmetry}")
    field = field if field == "pattern" else "real"  # SciPy would cut an "integer" 1.5 to 1
    lines_above = "\n" * text.count("\n", 0, banner.start())
    body = lines_above + without_comments(text[banner.end() :], "[%#]")
    n_numbers = len(parse_numbers(body, 0))  # SciPy would read 0,5 as 0
    clean = f"%%MatrixMarket matrix {layout} {field} {symmetry}{body}\n".encode()

    with parsing("Matrix Market"):
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(clean))
        if layout == "coordinate":
            expected = 3 + n_entries * (2 if field == "pattern" else 3)
        else:
            expected = 2 + (n_rows * (n_rows + 1) // 2 if symmetry == "symmetric" else n_rows * n_columns)
        if n_numbers != expected:
            raise BpfixError(
                f"the banner and the size line call for {expected} numbers, but there are {n_numbers}"
            )
        matrix = mmread(io.BytesIO(clean))
    if layout == "coordinate":
        _refuse_repeats(matrix)
    return matrix


def _refuse_repeats(matrix: Any) -> None:
    """SciPy would add them up, which doubles a symmetric matrix that lists both triangles."""
    order = np.lexsort((matrix.col, matrix.row))
    rows, columns = matrix.row[order], matrix.col[order]
    if (entry := first_true((np.diff(rows) == 0) & (np.diff(columns) == 0))) is not None:
        raise BpfixError(
            f"the entry ({rows[entry] + 1}, {columns[entry] + 1}) is given twice; "
            "a symmetric file lists only one triangle"
        )
