"""bpfix as a guest in programs with signal handlers, threads and limits of their own."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from support import complete

import bpfix
from bpfix import graphs
from bpfix.compiled.threads import available_threads, run_together, using_threads
from bpfix.control_groups import cpu_quota

START = """
import asyncio, os, signal, threading, time
import bpfix
from bpfix import graphs

small, wide = (graphs.random_model(graphs.complete(n)) for n in (6, 60))
"""
PROGRAMS = {
    "time limit": """
def time_is_up(*_):
    raise TimeoutError

calls = [lambda: bpfix.most_probable(small), lambda: bpfix.infer(small, "tap"), lambda: bpfix.exact(small)]
for call in calls:
    call()
signal.signal(signal.SIGALRM, time_is_up)
for moment in range(300):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001 + moment * 1e-5)
        while True:
            calls[moment % 3]()
    except TimeoutError:
        pass
try:
    signal.alarm(1)
    bpfix.infer(small, "mean_field", max_iter=10**12, tol=0)
except TimeoutError:
    print("done")
""",
    "asyncio": """
def press_twice():
    for _ in range(2):
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

async def main():
    threading.Thread(target=press_twice).start()
    bpfix.infer(small, "mean_field", max_iter=10**12, tol=0)

bpfix.infer(small, "mean_field")
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    asyncio.run(main())
except KeyboardInterrupt:
    print("done")
""",
    "after the main thread": """
def late():
    threading.main_thread().join()
    print("done" if bpfix.tempering(wide, effort=0.001).marginals.shape == (60,) else "wrong")

threading.Thread(target=late).start()
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_ends_as_it_means_to(name):
    ended = subprocess.run([sys.executable, "-c", START + PROGRAMS[name]], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "done\n"), ended.stderr


def test_an_error_in_one_call_leaves_the_calls_of_other_threads_alone():
    model, answers = complete(60), []
    expected = bpfix.tempering(model, effort=0.01).marginals
    other = threading.Thread(target=lambda: answers.append(bpfix.tempering(model, effort=0.01).marginals))
    other.start()
    while other.is_alive():
        with pytest.raises(ZeroDivisionError):
            run_together([lambda: 1 / 0, lambda: 0])
    assert np.array_equal(answers, [expected])


def test_an_error_in_one_job_stops_the_others():
    def endless():
        with pytest.raises(KeyboardInterrupt):
            bpfix.infer(complete(4), "mean_field", max_iter=10**12, tol=0)
        has_stopped.set()

    def failing():
        raise ZeroDivisionError

    has_stopped = threading.Event()
    with pytest.raises(ZeroDivisionError), using_threads(2):
        run_together([endless, failing])
    assert has_stopped.wait(60)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "50000 100000"}),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_quota_limits_the_threads(tmp_path, monkeypatch, line, files):
    for name, text in ({"../../../proc/self/cgroup": line} | files).items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    monkeypatch.setattr("bpfix.control_groups._ROOT", tmp_path)
    monkeypatch.setattr("bpfix.compiled.threads.cpu_quota", cpu_quota.__wrapped__)
    assert available_threads() == 1


def test_threads_change_no_digit_of_a_large_run():
    model = graphs.random_model(graphs.grid(400, 400), coupling_max=0.3)
    alone, shared = (using_threads(count)(bpfix.belief_propagation)(model) for count in (1, 3))
    assert (alone.converged, alone.iterations) == (True, shared.iterations)
    assert np.array_equal(alone.messages, shared.messages)
