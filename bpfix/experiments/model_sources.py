"""Where a cell's models come from: an ensemble on a graph, or a file."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from bpfix import graphs
from bpfix.arrays import Array
from bpfix.errors import BpfixError, warn
from bpfix.formats import read_model
from bpfix.formats.solutions import KnownAnswer, read_known_answer
from bpfix.inference.routines import Routine, RoutineError, find_routine
from bpfix.model import IsingModel, Model

# The endings of files that are no models.
_BESIDE_MODELS = (".mar", ".pr", ".map", ".evid", ".evidence.csv", ".md")


def fingerprint(model: Model) -> int:
    """48 bits of a hash of its numbers, which survive pandas turning a row into floats."""
    if isinstance(model, IsingModel):
        arrays: tuple[Array, ...] = (*model.arrays, model.observed)
    else:
        arrays = (*model.structure.scopes, model.tables.logs_in_turn, model.log_likelihoods)
    numbers = b"".join(array.tobytes() for array in arrays)
    return int.from_bytes(hashlib.sha256(numbers).digest()[:6])


@dataclass(frozen=True, eq=False)
class Ensemble:
    graph: graphs.Graph
    coupling_class: Routine
    field_class: Routine
    field_max: float
    coupling_max: float
    known = KnownAnswer()

    @cached_property
    def columns(self) -> dict[str, Any]:
        return {
            "graph": self.graph.name,
            "coupling_class": self.coupling_class.name,
            "field_class": self.field_class.name,
            "field_max": self.field_max,
            "coupling_max": self.coupling_max,
        }

    @cached_property
    def point(self) -> dict[str, Any]:
        """What the models' seeds derive from. The paper's fields are not named, so its models keep theirs."""
        return {
            name: value for name, value in self.columns.items() if (name, value) != ("field_class", "uniform")
        }

    @property
    def routines(self) -> list[Routine]:
        return [self.coupling_class, self.field_class]

    @cached_property
    def content(self) -> Any:
        """What else determines the models."""
        return self.graph.n_nodes, hashlib.sha256(self.graph.edges.tobytes()).hexdigest()

    def model(self, seed: int) -> IsingModel:
        couplings, fields = (self._as_class(routine) for routine in self.routines)
        try:
            return graphs.random_model(self.graph, couplings, self.coupling_max, self.field_max, seed, fields)
        except RoutineError:
            raise
        except BpfixError as error:
            names = " or ".join(routine.name for routine in self.routines if not routine.built_in)
            raise RoutineError(names, self.graph.name, str(error)) from error

    @staticmethod
    def _as_class(routine: Routine) -> str | graphs.Draw:
        def draw(rng: Any, size: int, graph: graphs.Graph) -> Any:
            return routine.apply(
                graph.name, rng, size, **{"graph": graph} if "graph" in routine.parameters else {}
            )

        return routine.name if routine.built_in else draw


def find_class(name: str, key: str) -> Routine:
    classes = graphs.COUPLING_CLASSES if key.endswith("coupling_class") else graphs.FIELD_CLASSES
    routine = find_routine(key, name, classes)
    return Routine(name, None, built_in=True) if routine.built_in else routine  # a name is all that it needs


class ModelFile(NamedTuple):
    """A model from a file. It is sent to a worker whole, since that may have no such file."""

    name: str
    written: Model
    known: KnownAnswer

    @property
    def columns(self) -> dict[str, Any]:
        return {"file": self.name}

    @property
    def point(self) -> dict[str, Any]:
        return self.columns

    @property
    def routines(self) -> list[Routine]:
        return []

    @property
    def graph(self) -> graphs.Graph:
        return graphs.Graph(self.name, self.written.n_nodes, self.written.edges)

    @property
    def content(self) -> Any:
        marginals = b"" if self.known.marginals is None else self.known.marginals.tobytes()
        return (
            fingerprint(self.written),
            self.written.constant,
            hashlib.sha256(marginals).hexdigest(),
            self.known.log_z,
        )

    def model(self, _: int) -> Model:
        return self.written


ModelSource = Ensemble | ModelFile


def read_model_file(path: Path, convention: Mapping[str, Any]) -> ModelFile:
    """A model with the evidence and the answers that stand beside it, as NAME.uai.MAR or NAME.MAR."""

    def beside(suffix: str) -> Path | None:
        stems = (path.name.removesuffix(".gz"), Path(path.name.removesuffix(".gz")).stem)
        found = (path.with_name(stem + spelt) for stem in stems for spelt in (suffix, suffix.lower()))
        return next((other for other in found if other.is_file()), None)

    model = read_model(path, beside(".evid") or beside(".evidence.csv"), **convention)
    return ModelFile(path.name, model, read_known_answer(model, beside(".MAR"), beside(".PR")))


def model_files(
    folder: Path, convention: Mapping[str, Any], require_usable: Callable[[ModelFile], None]
) -> Iterator[ModelFile]:
    """The models in a folder. A file that cannot be read, or cannot be used, gets a warning."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else [folder]:
        if not (path.is_dir() or path.name.startswith(".") or path.name.lower().endswith(_BESIDE_MODELS)):
            try:
                file = read_model_file(path, convention)
                require_usable(file)
                yield file
            except (BpfixError, OSError) as error:
                warn(f"left out {path.name}: {error}")
