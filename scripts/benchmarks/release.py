"""The paper's sweep and the small commands, beside release 2.0.0. It needs a clone with its history."""

import compileall
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import in_new_process, print_header, print_ratio

ROOT, RELEASE = Path(__file__).parents[2], "9c64cf9"
BATCH = """
import sys, timeit, bpfix
model = bpfix.graphs.random_model(bpfix.graphs.complete(10))
call = lambda: bpfix.belief_propagation(model, 100, int(sys.argv[1]), tol=0, schedule="random_nodes")
call(), print(min(timeit.repeat(call, number=200, repeat=20)) / 200)
"""


def install(folder: Path, commit: str | None) -> dict[str, str]:
    """As pip would leave it: with bytecode, and with no compiled kernel. Returns its environment."""
    source = folder / "source" if commit else ROOT
    if commit:
        archive = folder.with_suffix(".tar")
        subprocess.run(
            ["git", "-C", ROOT, "archive", "--output", archive, commit, "bpfix", "conf"], check=True
        )
        shutil.unpack_archive(archive, source)
    shutil.copytree(source / "bpfix", folder / "bpfix", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(source / "conf", folder / "bpfix" / "conf")
    compileall.compile_dir(folder / "bpfix", quiet=1)
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


def compare(name: str, versions: list[dict[str, str]], *arguments: str, repeats: int = 1) -> None:
    """`{}` in an argument stands for the version's own folder."""
    rounds = [
        [
            in_new_process(*(word.replace("{}", own["PYTHONPATH"]) for word in arguments), **own)[0]
            for own in versions
        ]
        for _ in range(repeats)
    ]
    print_ratio(name, "2.0.0", [min(times) for times in zip(*rounds, strict=True)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        versions = [install(Path(scratch, "new"), None), install(Path(scratch, "old"), RELEASE)]
        print_header("on two cores", "bpfix", "the last release", "ratio")
        infer = "-m", "bpfix", "infer", str(ROOT / "examples" / "weather.csv")
        compare("the first `bpfix infer` of a small file", versions, *infer)
        compare("a later one", versions, *infer, repeats=7)
        for n_sweeps in (1, 100):
            command = [sys.executable, "-c", BATCH, str(n_sweeps)]
            rounds = [
                [float(subprocess.check_output(command, env=own)) for own in versions] for _ in range(3)
            ]
            name = f"BP with 100 runs of {n_sweeps} sweep{'s' * (n_sweeps > 1)}, complete10"
            print_ratio(name, "2.0.0", [min(times) for times in zip(*rounds, strict=True)])

        run = "-m", "bpfix", "run", "cache_dir={}/cache", "parallel.n_jobs=2", "--out"
        for own in versions:  # compiles
            in_new_process(
                *(word.replace("{}", own["PYTHONPATH"]) for word in (*run, "{}/smoke")),
                "experiment=smoke",
                **own,
            )
        compare("the paper's sweep", versions, *run, "{}/paper")
        compare("the same again, from the cache", versions, *run, "{}/paper")
