"""Matrices as NumPy and SciPy write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite, savemat

from bpfix import BpfixError, files, read_model
from bpfix.errors import BpfixWarning

J = np.array([[0, 1.5, 0.5], [1.5, 0, 0], [0.5, 0, 0]])
H = np.array([-1, 0, 2.5])
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"


def assert_is_the_model(path, **options):
    model = read_model(path, sign="probability", **options)
    assert (model.edges.tolist(), model.couplings.tolist()) == ([[0, 1], [0, 2]], [1.5, 0.5])
    assert_array_equal(model.fields, H)


WRITERS = {
    "coordinate.mtx": lambda path: mmwrite(path, sparse.coo_array(J + np.diag(H)), symmetry="symmetric"),
    "general.mtx": lambda path: mmwrite(path, sparse.coo_array(J + np.diag(H)), symmetry="general"),
    "dense.mtx": lambda path: mmwrite(path, np.triu(J) + np.diag(H)),
    "dense_symmetric.mtx": lambda path: mmwrite(path, J + np.diag(H), symmetry="symmetric"),
    "one.mat": lambda path: savemat(path, {"anything": J + np.diag(H)}),
    "sparse.mat": lambda path: savemat(path, {"A": sparse.csc_array(J), "h": sparse.csc_array(H[:, None])}),
    "compressed.mat": lambda path: savemat(path, {"W": J, "thresholds": H}, do_compression=True),
    "one.npz": lambda path: np.savez(path, J + np.diag(H)),
    "two.npz": lambda path: np.savez_compressed(path, Fields=H, couplings=J),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_the_libraries_write_with_any_suffix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_model(tmp_path / name)
    assert_is_the_model((tmp_path / name).rename(tmp_path / "m.txt"))


def test_fields_in_a_file_of_their_own(tmp_path):
    savemat(tmp_path / "m.mat", {"J": J}, format="4")
    savemat(tmp_path / "h.mat", {"b": H})
    mmwrite(tmp_path / "h.mtx", H[:, None])
    for name in ("h.mat", "h.mtx"):
        assert_is_the_model(tmp_path / "m.mat", fields=tmp_path / name)


def test_other_arrays_are_named(tmp_path):
    savemat(tmp_path / "m.mat", {"C": np.eye(3), "J": J, "h": H, "means": H, "note": "May"})
    with pytest.warns(BpfixWarning, match="not read: C, means, note"):
        assert_is_the_model(tmp_path / "m.mat")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"A": J, "B": J}, "one square matrix"),
        ({"J": J, "b": H}, "'b' is not read"),
        ({"J": J, "h": H, "beta": 2}, "'beta' is not read"),
        ({"J": J, "h": H, "bias": H}, "could be the fields"),
        ({"J": J + np.eye(3), "h": H}, "'h' gives them a second time"),
        ({"J": J, "h": H[:2]}, "2 fields for 3 nodes"),
        ({"J": J, "h": H * 1j}, "real numbers"),
    ],
)
@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_archives_with_two_readings(tmp_path, suffix, arrays, cause):
    path = tmp_path / f"m{suffix}"
    savemat(path, arrays) if suffix == ".mat" else np.savez(path, **arrays)
    with pytest.raises(BpfixError, match=cause):
        read_model(path, sign="energy")


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 10_000)
    savemat(tmp_path / "m.mat", {"J": np.zeros((99, 99))}, do_compression=True)
    np.savez_compressed(tmp_path / "m.npz", J=np.zeros((99, 99)))
    for name in ("m.mat", "m.npz"):
        with pytest.raises(BpfixError, match="larger than the limit"):
            read_model(tmp_path / name, sign="energy")


def test_matrix_market_as_people_type_it(tmp_path):
    banner = BANNER.replace("real", "integer").upper()
    (tmp_path / "m.txt").write_text(f"May\n{banner}\n3 3 4\n1 1 -1\n% next\n2\t1 1.5\n\n3 1 5e-1\n3 3 2.5")
    assert_is_the_model(tmp_path / "m.txt")


REFUSED = {
    "no banner": ("2 2 1\n2 1 1", "found no line"),
    "decimal comma": (BANNER + "2 2 1\n2 1 0,5", "line 3: '0,5' is not a number"),
    "both triangles": (BANNER + "2 2 2\n2 1 1\n1 2 1", r"entry \(1, 2\) is given twice"),
    "pattern with values": (BANNER.replace("real", "pattern") + "2 2 1\n2 1 5", "call for 5 numbers"),
    "many entries": (BANNER + f"2 2 {10**12}\n2 1 1", "but there are 6"),
    "many nodes": (BANNER + f"{10**12} {10**12} 1\n2 1 1", "the limit is"),
    "outside": (BANNER + "2 2 1\n3 1 1", "Line 3"),
    "skew": (BANNER.replace("symm", "skew-symm") + "2 2 1\n2 1 1", "skew-symmetric"),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_bad_matrix_market_files(tmp_path, text, cause):
    (tmp_path / "m.mtx").write_text(text)
    with pytest.raises(BpfixError, match=cause):
        read_model(tmp_path / "m.mtx", sign="energy")


def test_matlabs_newest_format_gets_a_way_out(tmp_path):
    (tmp_path / "m.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with pytest.raises(BpfixError, match="-v7"):
        read_model(tmp_path / "m.mat", sign="energy")


def test_a_sparse_matrix_with_a_stray_index(tmp_path):
    np.savez(tmp_path / "m.npz", format="csc", shape=[2, 2], data=[1.0], indices=[10**9], indptr=[0, 1, 1])
    with pytest.raises(BpfixError, match="cannot read it as a sparse matrix"):
        read_model(tmp_path / "m.npz", sign="energy")
