"""From a cell's rows to their means over the models."""

import numpy as np
import pyarrow as pa

_WITH_STANDARD_ERROR = ("l1_error", "log_z_error")


def summarise(rows: pa.Table, n_models: int) -> pa.Table:
    """One row per step. Nulls are left out of a mean, and a mean or standard error of too few is null."""
    columns = {}
    for name in rows.drop_columns(["model", "model_seed"]).column_names:
        values = rows[name].to_numpy().reshape(n_models, -1)
        if name == "removed":
            columns[name] = pa.array(values[0])
        elif name == "node_errors":
            columns[name] = pa.array([np.stack(values[:, 0]).mean(axis=0)])
        elif name == "seconds":  # a worker's first call also loads the kernels
            columns[name] = pa.array(np.median(values, axis=0))
        else:
            count = np.isfinite(values).sum(axis=0)
            with np.errstate(invalid="ignore"):
                mean = np.nansum(values, axis=0) / count
                sem = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / (count * (count - 1)))
            columns[name] = pa.array(mean, from_pandas=True)
            if name in _WITH_STANDARD_ERROR:
                columns[f"{name}_sem"] = pa.array(sem, from_pandas=True)
    return pa.table(columns)
