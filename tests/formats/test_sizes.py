"""Reading takes time and memory in proportion to the file."""

import contextlib
import gzip
import time
import tracemalloc

import pytest

from bpfix import BpfixError, IsingModel, files, read_evidence, read_model
from bpfix.formats.cases import read_cases

HEADER, COMMAS = "source,target,coupling", "," * 200_000
PAIR = IsingModel([(0, 1)], [1], [0, 0], "ab")


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_a_small_file_takes_little_memory(tmp_path, pack):
    (tmp_path / "m.csv").write_bytes(pack(f"{HEADER}\na,b,1".encode()))
    read_model(tmp_path / "m.csv")  # with its imports
    tracemalloc.start()
    read_model(tmp_path / "m.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(files, "LARGEST_FILE", 1000)
    (tmp_path / "m.csv").write_bytes(pack(b"\n" * 1001))
    with pytest.raises(BpfixError, match="larger than the limit"):
        read_model(tmp_path / "m.csv")


def as_model(path):
    return read_model(path, sign="energy")


LONG = {
    "row": (as_model, f"{HEADER}\na,b,1{COMMAS}"),
    "header": (as_model, f"{HEADER}{COMMAS}\na,b,1"),
    "quoted": (as_model, f'{HEADER}\n"a",b,1{COMMAS}'),
    "far cell": (as_model, f"{COMMAS}1"),
    "ragged matrix": (as_model, "1\n" * 20_000 + "1," * 20_000),
    "empty lines": (as_model, "#" + "\n" * 200_000 + "1 2 3"),
    "digits": (as_model, "1 2 " + "1" * 100_000 + "x"),
    "evidence": (read_evidence, f"node,state\na,1{COMMAS}"),
    "cases": (lambda path: read_cases(path, PAIR), f"id{COMMAS}a\nfirst{COMMAS}1"),
}


@pytest.mark.parametrize(("read", "text"), LONG.values(), ids=LONG)
def test_long_runs_are_read_or_refused_quickly(tmp_path, read, text):
    (tmp_path / "long.csv").write_text(text)
    start = time.process_time()
    with contextlib.suppress(BpfixError):
        read(tmp_path / "long.csv")
    assert time.process_time() - start < 3
