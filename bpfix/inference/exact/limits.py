"""What exact inference may take."""

from typing import NamedTuple

from bpfix.memory import spare_memory

MEMORY_BUDGET = 3 * 2**30  # bytes of tables
MOST_WORK = 5e12  # which takes about two hours
_SPARE_SHARE = 0.7  # of the memory that is left, which it may take


class Budget(NamedTuple):
    most_work: float = MOST_WORK
    max_width: int | None = None
    max_memory: float = MEMORY_BUDGET

    def allows_width(self, width: int) -> bool:
        return self.max_width is None or width <= self.max_width


def memory_budget(wanted: float = MEMORY_BUDGET) -> float:
    """The bytes that are wanted, or fewer if the process has less to spare."""
    return min(wanted, _SPARE_SHARE * spare_memory())
