"""From the rows of all models to their means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from bpfix.arrays import Floats
from bpfix.counts import ASKED, count_column

_WITHOUT_STANDARD_ERROR = (
    "converged",
    "iterations",
    "seconds",
    "node_errors",
    "reference_error",
    "reference_log_z_error",
)
_BATCH_BYTES = 2**23  # pandas takes milliseconds per call, so it gets many cells at once


class Summary:
    """A row per cell, variant and step. Nulls are left out of a mean, and its count says so."""

    def __init__(self) -> None:
        self.waiting: list[pa.Table] = []
        self.n_bytes_waiting = 0
        self.done: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        """Take all rows of one cell and variant, with the columns that label them in front of `model`."""
        if self.n_bytes_waiting > _BATCH_BYTES:
            self._summarise_waiting()
        self.waiting.append(rows)
        self.n_bytes_waiting += rows.get_total_buffer_size()

    def table(self) -> pa.Table:
        self._summarise_waiting()
        return pa.concat_tables(self.done)

    def _summarise_waiting(self) -> None:
        table = pa.concat_tables(self.waiting)
        self.waiting, self.n_bytes_waiting = [], 0
        keys = keys_of(table.column_names)
        measures = table.drop_columns([*keys, "model", "model_seed", "fingerprint"]).column_names
        rows = table.to_pandas()
        groups = rows.groupby(keys, sort=False)
        columns = {}
        for name in measures:
            if name == "node_errors":
                columns[name] = groups[name].apply(_mean_by_node)
            elif name == "seconds":  # other processes hold up some calls
                columns[name] = groups[name].median()
            else:
                columns[name] = groups[name].mean()
            if name not in _WITHOUT_STANDARD_ERROR:
                columns[f"{name}_sem"] = groups[name].sem()
        means = pd.DataFrame(columns).reset_index()
        types = [(name, table.schema.field(name.removesuffix("_sem")).type) for name in means]
        counts = count_models(rows, [name for name in measures if name not in _WITHOUT_STANDARD_ERROR])
        means = means.join(counts, on=keys)
        types += [(name, pa.int64()) for name in counts]
        self.done.append(pa.Table.from_pandas(means, pa.schema(types)).replace_schema_metadata())


def keys_of(columns: Sequence[str]) -> list[str]:
    """The columns of the models' table that tell the summary's rows apart."""
    return [*columns[: columns.index("model")], *(["removed"] if "removed" in columns else [])]


def count_models(rows: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """For each row of the summary, how many models were asked for, and how many have each measure."""
    groups = rows.groupby(keys_of(list(rows)), sort=False)
    return pd.DataFrame(
        {ASKED: groups.size()} | {count_column(name): groups[name].count() for name in measures}
    )


def _mean_by_node(errors: pd.Series) -> Floats:
    by_model = np.array(list(errors))
    answered = by_model[~np.isnan(by_model).any(axis=1)]
    return answered.mean(axis=0) if len(answered) else by_model[0]
