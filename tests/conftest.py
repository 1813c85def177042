import pytest
from hypothesis import HealthCheck, settings

from bpfix.cli import main
from bpfix.inference.effort import Effort

# Seeded and quick. No deadline, since a first call compiles.
settings.register_profile(
    "bpfix",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("bpfix")
LONGEST_ID = 32  # characters, for each parameter


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `bpfix` in an empty folder, and return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(cli):
    """Run a command that must fail with one line, and return that line."""

    def run(*arguments):
        status, out, err = cli(*arguments)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

    return run


@pytest.fixture
def share_spent(monkeypatch):
    """Returns the share of its effort that the test's first call has spent."""
    efforts, for_nodes = [], Effort.for_nodes

    def remembered(*arguments):
        efforts.append(for_nodes(*arguments))
        return efforts[-1]

    monkeypatch.setattr(Effort, "for_nodes", remembered)
    return lambda: efforts[0].spent / efforts[0].total


def pytest_make_parametrize_id(val, argname):
    """Contents make no ID: they are long, and gzip's hold the time, on which two workers may disagree."""
    is_name = isinstance(val, str) and val.isascii() and val.isprintable() and len(val) <= LONGEST_ID
    return argname if isinstance(val, (bytes, str)) and not is_name else None
