"""The paper's sweep from a cold cache: wall time, and how it scales with cores and models."""

import tempfile

from timing import in_new_process, print_header, print_row, readable, verdict


def run(*overrides: str, repeat: bool = False) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        command = "-m", "bpfix", "run", f"cache_dir={folder}/cache", "--out", f"{folder}/out", *overrides
        return [in_new_process(*command) for _ in range(1 + repeat)]


if __name__ == "__main__":
    run("experiment=smoke")  # compiles the kernels
    print_header("the paper's sweep", "measured", "target", "")
    (two_cores, peak), (cached, _) = run("parallel.n_jobs=2", repeat=True)
    print_row("cold cache, two cores", readable(two_cores), "75 s", verdict(two_cores <= 75))
    print_row("peak memory per process", f"{peak:.0f} MB", "1000 MB", verdict(peak <= 1000))
    print_row("repeat run", readable(cached), "5 s", verdict(cached <= 5))
    speed_up = run("parallel.n_jobs=1")[0][0] / two_cores
    print_row("two cores against one", f"{speed_up:.2f}×", "1.85×", verdict(speed_up >= 1.85))
    growth = two_cores / run("parallel.n_jobs=2", "n_models=20")[0][0]
    print_row("200 models against 20", f"{growth:.1f}× the time", "11×", verdict(growth <= 11))
