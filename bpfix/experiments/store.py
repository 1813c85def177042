"""A run's folder: config.yaml, models.parquet and summary.parquet. docs/tables.md describes the format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bpfix import graphs
from bpfix.errors import BpfixError
from bpfix.files import StrPath, writing
from bpfix.model import IsingModel

FORMAT_VERSION = 1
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

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row per model and step (or method)."""
        return _read(self.folder / MODELS)[0]

    def model(self, row: Mapping[str, Any] | pd.Series) -> IsingModel:
        """The original model behind a row of `models`, before any edge was removed."""
        stored = self.provenance["graphs"][row["graph"]]
        graph = graphs.Graph(row["graph"], stored["n_nodes"], stored["edges"])
        axes = row["coupling_class"], row["coupling_max"], row["field_max"]
        return graphs.random_model(graph, *axes, seed=int(row["model_seed"]))


def load_results(folder: StrPath) -> Results:
    return Results(Path(folder), *_read(Path(folder) / SUMMARY))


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
    if version != FORMAT_VERSION:
        raise BpfixError(
            f"{path} has format version {version}, but this bpfix reads only {FORMAT_VERSION}; upgrade bpfix"
        )
    return table.to_pandas(), provenance
