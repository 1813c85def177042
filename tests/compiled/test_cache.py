import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bpfix.sources import sources_behind

KERNEL = """
from bpfix.compiled.kernels import kernel
from toy.inner import term

@kernel
def outer(x):
    return x + term()
"""
INNER = "from bpfix.compiled.jit import leaf\n\n@leaf\ndef term():\n    return {}\n"
CALL = """
from bpfix.compiled.kernels import on_compilation
from toy.outer import outer

compiled = []
with on_compilation(lambda: compiled.append(True)):
    print(outer(1), int(not compiled))
"""


@pytest.fixture
def call(tmp_path):
    """Call a toy kernel in a new process; returns its value, and whether it came from the disk."""
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "__init__.py").touch()
    (tmp_path / "toy" / "outer.py").write_text(KERNEL)
    (tmp_path / "toy" / "inner.py").write_text(INNER.format(1))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "home"), "HOME": str(tmp_path / "home")}
    command = [sys.executable, "-B", "-c", CALL]
    return lambda: subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()


@pytest.mark.parametrize("writable", [True, False])
def test_an_edit_to_a_called_file_is_compiled_again(call, tmp_path, writable):
    if not writable:
        (tmp_path / "toy" / "__pycache__").touch()  # a file in the folder's place stops root too
    assert [call(), call()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "toy" / "inner.py").write_text(INNER.format(5))
    assert call() == ["6", "0"]
    (kept,) = tmp_path.rglob("*.nbc")
    assert kept.is_relative_to(tmp_path / ("toy" if writable else "home"))


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[:200],
    "zeroed block": lambda content: (
        content[:150] + bytes(len(content) // 2) + content[150 + len(content) // 2 :]
    ),
}


@pytest.mark.parametrize(("suffix", "damage"), [*(("nbc", name) for name in DAMAGE), ("nbi", "cut")])
def test_a_damaged_file_is_compiled_again(call, tmp_path, suffix, damage):
    call()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [call(), call()] == [["2", "0"], ["2", "1"]]


def test_a_full_disk_costs_only_time(call, tmp_path):
    with (tmp_path / "toy" / "__init__.py").open("w") as start:
        start.write("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))")
    assert [call(), call()] == [["2", "0"], ["2", "0"]]


def test_libraries_in_the_folder_of_a_target_install_are_no_source(tmp_path, monkeypatch):
    for name, text in {
        "mine.py": "import beside, theirs.inner",
        "beside.py": "",
        "theirs/__init__.py": "",
        "theirs/inner.py": "from .... import this is no Python",
        "theirs-1.0.dist-info/RECORD": "theirs/__init__.py,,\ntheirs/inner.py,,\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(sources_behind("mine")) == {"mine", "beside"}


def test_processes_that_compile_at_once_leave_one_sound_file(call, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert [answer for answer, _ in pool.map(lambda _: call(), range(3))] == ["2"] * 3
    assert ([call(), call()][1], len(list(tmp_path.rglob("*.nbc")))) == (["2", "1"], 1)
