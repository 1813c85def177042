"""The Ising model, its evidence, and what follows from its graph alone."""

from bpfix.model.common import Model, Part, SomeModel
from bpfix.model.ising import IsingModel, require_model
from bpfix.model.potentials import Potentials

__all__ = ["IsingModel", "Model", "Part", "Potentials", "SomeModel", "require_model"]
