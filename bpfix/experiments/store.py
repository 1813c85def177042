"""A run's folder: config.yaml, models.parquet and summary.parquet. docs/tables.md describes the format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bpfix import graphs
from bpfix.errors import BpfixError
from bpfix.experiments.model_sources import Ensemble, find_class, fingerprint, read_model_file
from bpfix.experiments.summary import count_models, keys_of
from bpfix.files import StrPath, writing
from bpfix.model import Model

FORMAT_VERSION = 3
CONFIG, MODELS, SUMMARY = "config.yaml", "models.parquet", "summary.parquet"
_METADATA = b"bpfix"


@dataclass(frozen=True, eq=False)
class Results:
    """A finished run. `provenance` holds the resolved config, the graphs and the versions."""

    folder: Path
    summary: pd.DataFrame
    provenance: dict[str, Any]

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.provenance["config"])

    @property
    def varying(self) -> list[str]:
        """The config keys that vary, as in a `Collection`: in one run, none does."""
        return []

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row per model and step (or method)."""
        return _read(self.folder / MODELS)[0]

    def model(self, row: Mapping[str, Any] | pd.Series) -> Model:
        """The original model behind a row of `models`, before any edge was removed."""
        if convention := dict(self.config["models"] or {}):
            path = Path(convention.pop("path")).expanduser()
            model = read_model_file(path / row["file"] if path.is_dir() else path, convention).written
        else:
            stored = self.provenance["graphs"][row["graph"]]
            edges = np.array(stored["edges"], np.int64).reshape(-1, 2)
            graph = graphs.Graph(row["graph"], stored["n_nodes"], edges)
            couplings, fields = (find_class(row[axis], axis) for axis in ("coupling_class", "field_class"))
            ensemble = Ensemble(graph, couplings, fields, row["field_max"], row["coupling_max"])
            model = ensemble.model(int(row["model_seed"]))
        if not pd.isna(row.get("fingerprint")) and fingerprint(model) != row["fingerprint"]:
            raise BpfixError(
                "the rebuilt model is not the one of this row: its file or your function has changed, "
                f"or NumPy's random numbers have (the run used NumPy {self.provenance['versions']['numpy']})"
            )
        return model


def load_run(folder: StrPath) -> Results:
    summary, provenance = _read(Path(folder) / SUMMARY)
    if provenance["format_version"] < 3:
        summary = _with_counts(summary, Path(folder) / MODELS)
    return Results(Path(folder), summary, provenance)


def _with_counts(summary: pd.DataFrame, models: Path) -> pd.DataFrame:
    """Add to a summary from before version 3 how many models are behind each mean."""
    try:
        rows, _ = _read(models)
    except BpfixError:  # a summary opens without it
        return summary
    measures = [name for name in summary if f"{name}_sem" in summary]
    return summary.join(count_models(rows, measures), on=keys_of(list(rows)))


def write_table(path: Path, parts: Iterable[pa.Table], provenance: Mapping[str, Any]) -> None:
    """Write the parts one by one, so that memory does not grow with the table."""
    metadata, parts = {_METADATA: json.dumps({"format_version": FORMAT_VERSION, **provenance})}, iter(parts)
    first = next(parts)
    schema = first.schema.with_metadata(metadata)
    repeated = [f.name for f in first.schema if f.type != pa.float64()]
    with (
        writing(path) as temporary,
        pq.ParquetWriter(temporary, schema, use_dictionary=repeated, write_page_checksum=True) as writer,
    ):
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def _read(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    if not path.is_file():
        raise BpfixError(f"{path.parent} has no {path.name}; `bpfix run` writes it")
    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
        provenance = json.loads(table.schema.metadata[_METADATA])
        version = provenance["format_version"]
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise BpfixError(f"{path} is damaged, or was not written by bpfix") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise BpfixError(
            f"{path} has format version {version}, but this bpfix reads up to {FORMAT_VERSION}; upgrade bpfix"
        )
    frame = table.to_pandas()
    if version == 1:
        _upgrade_from_1(frame, provenance["config"])
    return frame, provenance


def _upgrade_from_1(frame: pd.DataFrame, config: dict[str, Any]) -> None:
    """Version 1 had only uniform fields and exact references, and no fingerprints."""
    frame.insert(list(frame).index("coupling_class") + 1, "field_class", "uniform")
    config |= {"reference": "exact", "metrics": [], "models": None}
    config["sweep"] |= {"field_class": ["uniform"], "n_steps": None}
