import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import DATA, complete, models

from bpfix import BpfixError, IsingModel, exact, read_evidence, read_model, write_model

SUFFIXES = [".uai", ".csv", ".tsv", ".parquet"]
awkward = st.sampled_from(
    ["01", "1", "NA", "=A1", "'=A1", "Zürich", 'a,"b', "a;b", "x\ny", "#c", "# c", "source", "-1"]
)
labels = awkward | st.text(st.characters(categories="LNPS"), min_size=1, max_size=4)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    models(strength=2000),
    st.lists(labels, min_size=7, max_size=7, unique=True),
    st.floats(-5000, 5000),
    st.booleans(),
)
def test_write_then_read(tmp_path, suffix, model, names, constant, observe):
    model = IsingModel(*model.arrays, names[: model.n_nodes], constant).condition(
        {names[0]: -1} if observe else {}
    )
    write_model(model, tmp_path / f"m{suffix}")
    back = read_model(tmp_path / f"m{suffix}")
    assert tuple(map(str, back.labels)) == model.labels
    assert_array_equal(back.edges, model.edges)
    assert_array_equal(back.observed, model.observed)
    # A UAI file has no place for the field of an observed node, and keeps its effect in the constant.
    compared = [m.free_part().model if suffix == ".uai" else m for m in (back, model)]
    numbers = [np.r_[m.couplings, m.fields, m.constant] for m in compared]
    assert_allclose(*numbers, rtol=0, atol=1e-9 if suffix == ".uai" else 0)


@pytest.mark.parametrize("beta", [0, 1, -1])
def test_uai_keeps_zeros(tmp_path, beta):
    write_model(read_model(DATA / "cases" / "triangle_zeros.uai"), tmp_path / "m.uai")
    back = read_model(tmp_path / "m.uai", beta=beta)
    assert_allclose([*exact(back).marginals, exact(back).log_z], [0.25, 0.25, 0.25, np.log(4)])
    with pytest.raises(BpfixError, match="no state is possible"):
        back.condition({0: 1, 1: 1})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".parquet", ".json"])
def test_other_formats_refuse_zeros(tmp_path, suffix):
    with pytest.raises(BpfixError, match="no place for this model's zeros"):
        write_model(read_model(DATA / "cases" / "triangle_zeros.uai"), tmp_path / f"m{suffix}")
    assert not list(tmp_path.iterdir())


def test_json_refuses_evidence(tmp_path):
    with pytest.raises(BpfixError, match="no place for this model's evidence"):
        write_model(complete(3).condition({0: 1}), tmp_path / "m.json")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_that_read_alike_are_refused(tmp_path, suffix):
    with pytest.raises(BpfixError, match="the same as text"):
        write_model(IsingModel([], [], [0, 0], [1, "1"]), tmp_path / f"m{suffix}")


def mutations(original, count):
    rng = np.random.default_rng(0)
    pieces = [
        b"",
        b" ",
        b"\n",
        b",",
        b";",
        b'"',
        b"0",
        b"-1",
        b"1e999",
        b"nan",
        b"9" * 30,
        b"\x00",
        b"\xff",
        b"#",
        b"c",
        b".",
    ]
    for _ in range(count):
        data = original
        for _ in range(rng.integers(1, 4)):
            start = rng.integers(len(data) + 1)
            data = (
                data[:start]
                + pieces[rng.integers(len(pieces))]
                + data[start + rng.choice([0, 1, 3, 20, 10**6]) :]
            )
        yield data


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".evid"])
def test_damaged_files_give_a_model_or_a_clear_error(tmp_path, suffix):
    path, model, outcomes = tmp_path / f"m{suffix}", complete(3), set()
    if suffix == ".evid":
        path.write_text("2 0 1 2 0")
    else:
        write_model(model, path)
    for data in mutations(path.read_bytes(), 500):
        path.write_bytes(data)
        try:
            result = exact(model.condition(read_evidence(path)) if suffix == ".evid" else read_model(path))
            outcomes.add(bool(np.isfinite([*result.marginals, result.log_z]).all()))
        except BpfixError as error:
            outcomes.add("refused" if "\n" not in str(error) else str(error))
    assert outcomes == {True, "refused"}
