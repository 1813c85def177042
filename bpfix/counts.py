"""How many models are behind each mean of a summary. Tables and figures say so where some are missing.

A model is missing from a mean if the method refused it, or if it has no such value, as log Z has none where
no run converged.
"""

import pandas as pd

ASKED = "n_asked"  # the column with the number of models that were asked for
_IN_EVERY_ANSWER = ("converged", "iterations", "seconds", "node_errors")  # so they share a count


def count_column(measure: str) -> str:
    return f"{measure}_n"


def count_columns(summary: pd.DataFrame) -> list[str]:
    return [name for name in (ASKED, *map(count_column, summary)) if name in summary]


def counts_of(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """For each row, `n` and `asked`. They are NaN where unknown, as in an old summary without its models."""
    own = count_column("l1_error" if measure in _IN_EVERY_ANSWER else measure)
    return summary.reindex(columns=[own, ASKED]).set_axis(["n", "asked"], axis=1).astype(float)


def shortfall(n: float, asked: float) -> str:
    """Words for a mean over fewer models than were asked for, and else none."""
    return f"{n:.0f} of {asked:.0f} models" if n < asked else ""
