"""How much memory this process may take: the machine's, or less in a container, a job or under ulimit."""

import contextlib
import math
import os
from collections.abc import Iterator
from contextvars import ContextVar

from bpfix.control_groups import memory_limit
from bpfix.errors import TooLargeError

ALWAYS_THERE = 2**26  # bytes; a smaller job is not checked
_MEGABYTE = 2**20
_own_limit: ContextVar[float] = ContextVar("own_limit", default=math.inf)


@contextlib.contextmanager
def limited_to(n_bytes: float | None) -> Iterator[None]:
    """Keep to a limit that the system does not know of, such as a Dask worker's."""
    token = _own_limit.set(n_bytes or math.inf)
    try:
        yield
    finally:
        _own_limit.reset(token)


def require_memory(job: str, n_bytes: float) -> None:
    """Refuse a job that cannot fit, before the system starts to swap or kills the process."""
    if n_bytes >= ALWAYS_THERE and n_bytes > (spare := spare_memory()):
        raise TooLargeError(
            f"{job} needs {n_bytes / 1e9:,.2f} GB of memory; this process has {spare / 1e9:.2f} GB left"
        )


def spare_memory() -> float:
    """Bytes: the tightest limit, less what the process already has."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    spare = [
        min([psutil.virtual_memory().total, _own_limit.get(), memory_limit(), *_slurm_limits()]) - used.rss
    ]
    for kind, size in (("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")):
        if (
            hasattr(psutil, kind)
            and (limit := process.rlimit(getattr(psutil, kind))[0]) != psutil.RLIM_INFINITY
        ):
            spare.append(limit - getattr(used, size))
    return max(min(spare), 0)


def _slurm_limits() -> Iterator[int]:
    """Some clusters enforce them by polling, with no control group. 0 stands for all of the node."""
    for names in (["SLURM_MEM_PER_NODE"], ["SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"]):
        values = [os.environ.get(name, "") for name in names]
        if all(value.isdecimal() and int(value) for value in values):
            yield math.prod(map(int, values)) * _MEGABYTE
