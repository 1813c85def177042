"""The examples in the docs run, in order and without a warning, with sweeps at small sizes."""

import logging
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GRIDS = ",".join(f"{{_target_:bpfix.graphs.grid,rows:{side},cols:{side}}}" for side in (2, 3))
# test_cluster.py has the cluster, and the suite cannot run itself.
ELSEWHERE = re.compile(r"dask|make test")


def examples(page, language):
    return "".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    )


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if examples(page, language)], ids=lambda p: p.name
    )


def smaller(arguments):
    text, overrides = " ".join(arguments), ["n_models=2", "parallel.n_jobs=1"]
    if "experiment=benchmark" not in text:
        overrides += ["sweep.coupling_max=[0.5,1.5]", "sweep.field_max=0.2", "bp.n_runs=4", "bp.max_iter=30"]
    if re.search("experiment=(large|methods)", text):
        overrides += [f"graphs=[{GRIDS}]"]
    if not re.search("sweep.coupling_class|experiment=benchmark|--config-dir", text):
        overrides += ["sweep.coupling_class=general"]
    return [*(word.replace("rows=30", "rows=4") for word in arguments), *overrides]


def make(target, arguments=""):
    options = "-s", "-f", ROOT / "Makefile", "-o", ".venv/installed", f"RUN={sys.executable}"
    small = shlex.join(smaller(shlex.split(arguments.removeprefix("ARGS="))))
    ended = subprocess.run(["make", *options, target, f"ARGS={small}"], capture_output=True, text=True)
    return ended.returncode, ended.stdout, ended.stderr


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    """Matplotlib and Hydra warn through `logging`."""
    yield
    assert not [record.message for record in caplog.get_records("call") if record.levelno >= logging.WARNING]


@pytest.mark.filterwarnings("error")
@pages_with("python")
def test_the_python_examples_run(page, cli, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    assert cli("run", "experiment=smoke", "parallel.n_jobs=1")[0] == 0
    exec(examples(page, "python"), {})
    assert not capsys.readouterr().err


@pages_with("sh")
def test_the_shell_examples_run(page, cli, monkeypatch):
    run_commands(examples(page, "sh"), cli, monkeypatch)


@pytest.mark.parametrize("file", ["my_ideas.py", "conf/experiment/glass.yaml"])
def test_the_commands_in_the_example_files_run(file, cli, monkeypatch):
    text = (ROOT / "examples" / file).read_text("utf-8")
    commands = re.findall(r"^(?:# )?(bpfix (?:run|infer) [^:\n]*)", text, re.MULTILINE)
    assert commands
    run_commands("\n".join(["cd examples", *commands]), cli, monkeypatch)


def run_commands(script, cli, monkeypatch):
    monkeypatch.setattr("bpfix.figures.save", lambda *_: None)  # rendering is slow, and has its own tests
    shutil.copytree(ROOT / "examples", "examples")
    Path("scripts").symlink_to(ROOT / "scripts")
    for line in re.split(r"\n|&&", script):
        program, *arguments = shlex.split(line, comments=True) or [""]
        if not program or ELSEWHERE.search(line):
            continue
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        assert program in ("bpfix", "make"), line
        run = make if program == "make" else cli
        status, out, err = run(*smaller(arguments) if arguments[0] == "run" else arguments)
        assert (status, bool(out or err)) == (0, True), f"{line}: {err}"
        assert "warning" not in err.lower(), f"{line}: {err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
