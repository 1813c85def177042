import ast
import os
import runpy
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

from support import DATA, ROOT

LAYERS = [
    {"arrays", "control_groups", "counts", "errors", "sources"},
    {"files", "memory"},
    {"compiled"},
    {"model"},
    {"graphs", "inference"},
    {"queries"},
    {"diagnosis"},
    {"bethe", "formats", "figures"},
    {"experiments"},
    {"cli"},
]


def test_imports_run_one_way():
    level = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    for path in (ROOT / "bpfix").rglob("*.py"):
        home = path.relative_to(ROOT / "bpfix").parts[0].removesuffix(".py")
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8")))) if home in level else []
        names = [
            f"{node.module}.{alias.name}"
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        ]
        names += [f"{alias.name}." for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        for package, module, *_ in (name.split(".") for name in names):
            assert package != "bpfix" or module in (home, "") or level[module] < level[home], (
                f"{path} imports {module}"
            )
            assert package not in ("hydra", "joblib") or home == "experiments", path
            assert package not in ("numba", "llvmlite") or home == "compiled", path


def test_no_import_runs_in_a_circle_within_the_model():
    imports = {}
    for path in (ROOT / "bpfix" / "model").glob("[!_]*.py"):
        nodes = [
            node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)
        ]
        names = {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}
        imports[path.stem] = {name.split(".")[2] for name in names if name.startswith("bpfix.model.")}
    assert set(TopologicalSorter(imports).static_order()) == set(imports)


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    folders = [path.parent.relative_to(ROOT) for path in (ROOT / "bpfix").rglob("__init__.py")]
    assert set(listed) == {".".join(folder.parts) for folder in folders} | {"bpfix.conf"}


def test_the_table_of_options_is_that_of_the_signatures():
    table = subprocess.check_output([sys.executable, ROOT / "scripts" / "options_table.py"], encoding="utf-8")
    assert table in (ROOT / "docs" / "methods.md").read_text("utf-8"), (
        "paste in scripts/options_table.py's output"
    )


def test_the_restyling_script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["restyle", str(DATA / "format1"), str(tmp_path)])
    runpy.run_path(str(ROOT / "scripts" / "restyle_example.py"))
    assert len(list(tmp_path.iterdir())) == 4


def test_make_clean_keeps_what_was_computed(tmp_path):
    kept = [Path("results/x/models.parquet"), Path("figures/x/a.png"), Path("cache/key/0-1.parquet")]
    for path in [
        *kept,
        Path(".venv/installed"),
        *(Path(f, "x") for f in ("bpfix", "conf", "scripts", "tests")),
    ]:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch()
    subprocess.run(["make", "-f", ROOT / "Makefile", "clean"], cwd=tmp_path, check=True, capture_output=True)
    assert all((tmp_path / path).exists() for path in kept)
    assert not (tmp_path / ".venv").exists()


def test_the_ids_of_the_tests_are_short_and_the_same_each_time():
    def collect(hash_seed):
        command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        lines = subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8").splitlines()
        return [line for line in lines if "::" in line]

    ids = collect("1")
    assert ids == collect("2")
    assert max(len(line.partition("[")[2]) for line in ids) < 120
