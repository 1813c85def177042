"""Several runs as one table, with a column for each config key in which they differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bpfix.errors import BpfixError
from bpfix.experiments.store import SUMMARY, Results, load_run
from bpfix.files import StrPath
from bpfix.model import Model

# These change no number, or are columns already.
_NO_COLUMN = ("name", "cache_dir", "parallel", "graphs", "metrics", "sweep")


@dataclass(frozen=True, eq=False)
class Collection:
    """Like `Results`. The column `run` has each row's folder, and `varying` names the other new columns."""

    runs: Sequence[Results]

    @cached_property
    def _settings(self) -> pd.DataFrame:
        settings = pd.json_normalize(
            [{k: v for k, v in run.config.items() if k not in _NO_COLUMN} for run in self.runs]
        )
        settings["sweep.n_steps"] = [run.config["sweep"]["n_steps"] for run in self.runs]
        settings = settings.drop(columns=["graph", "graph._target_"], errors="ignore")
        settings = settings.map(lambda value: str(value) if isinstance(value, list) else value)
        return settings.loc[:, [name for name in settings if _differs(settings[name], name, self.runs)]]

    @property
    def varying(self) -> list[str]:
        return list(self._settings)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._joined([run.summary for run in self.runs])

    @cached_property
    def models(self) -> pd.DataFrame:
        return self._joined([run.models for run in self.runs])

    def model(self, row: Mapping[str, Any] | pd.Series) -> Model:
        return next(run for run in self.runs if str(run.folder) == row["run"]).model(row)

    def _joined(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        labels = self._settings.assign(run=[str(run.folder) for run in self.runs])
        repeated = labels.loc[labels.index.repeat([len(table) for table in tables])]
        return pd.concat([repeated.reset_index(drop=True), pd.concat(tables, ignore_index=True)], axis=1)


def _differs(values: pd.Series, key: str, runs: Sequence[Results]) -> bool:
    """A method's option does not differ just because one run lacks that method."""
    group = key.rpartition(".")[0]
    has_group = [not group or isinstance(run.config.get(group), dict) for run in runs]
    return bool(values[has_group].nunique(dropna=False) > 1)


def load_results(*folders: StrPath | Iterable[StrPath]) -> Results | Collection:
    """One run's folder gives its `Results`. Several, or the folder that holds them, give a `Collection`."""
    given = [Path(path) for item in folders for path in (item if isinstance(item, (list, tuple)) else [item])]  # type: ignore[arg-type]
    found: list[Path] = []
    for folder in given:
        children = (
            [] if (folder / SUMMARY).exists() else sorted(path.parent for path in folder.glob(f"*/{SUMMARY}"))
        )
        found += children or [folder]
    runs = [load_run(folder) for folder in dict.fromkeys(found)]
    if not runs:
        raise BpfixError("name at least one folder that `bpfix run` wrote")
    for run in runs:
        if (run.config["kind"], "file" in run.summary) != (runs[0].config["kind"], "file" in runs[0].summary):
            raise BpfixError(
                f"{runs[0].folder} and {run.folder} are different kinds of run; name only folders of one"
            )
    return runs[0] if len(runs) == 1 else Collection(runs)
