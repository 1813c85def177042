"""The limits that Linux's control groups, of version 1 or 2, set for this process, as in a container."""

import contextlib
import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

_ROOT = Path("/")


def memory_limit() -> float:
    """In bytes. Past memory.high, a process is not killed but hardly moves."""
    limits = _numbers_in("memory", "memory.max", "memory.high", "memory.limit_in_bytes")
    return min((numbers[0] for numbers in limits), default=math.inf)


@cache
def cpu_quota() -> float:
    """In cores. Version 2 has the quota and its period in one file, and version 1 in two."""
    quotas, periods = _numbers_in("cpu", "cpu.cfs_quota_us"), _numbers_in("cpu", "cpu.cfs_period_us")
    pairs = [*_numbers_in("cpu", "cpu.max"), *map(list.__add__, quotas, periods)]
    return min((quota / period for quota, period in pairs if quota > 0), default=math.inf)


def _numbers_in(controller: str, *names: str) -> Iterator[list[int]]:
    """The contents of these files in the process's own group, and in all above it."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            group = Path(path.lstrip("/"))
            for folder, name in product((group, *group.parents), names):
                file = _ROOT / "sys/fs/cgroup" / controllers / folder / name
                with contextlib.suppress(FileNotFoundError, PermissionError, ValueError):  # or it says "max"
                    yield list(map(int, file.read_text().split()))
