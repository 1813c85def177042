"""The distributions that lead from independent spins with the fields h, at β = 0, to the model, at β = 1:

p_β(x) ∝ exp(h·x + β U(x)),      U(x) = Σ J_ij x_i x_j + Σ (θ_i - h_i) x_i.

U is called the energy, though it is high where the probability is.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.inference.network import Network


class Path(NamedTuple):
    network: Network
    reference_fields: Array  # h
    tempered_fields: Array  # θ - h


def path_from(network: Network, reference_fields: Array | float = 0.0) -> Path:
    """The path to a model from independent spins with these fields; by default from fair coins."""
    fields = np.full(len(network.fields), reference_fields, np.float32)
    return Path(network, fields, network.fields - fields)


def reference_log_z(fields: Array) -> Array:
    """The log Z of independent spins with these (..., N) fields."""
    return np.logaddexp(fields, -fields, dtype=float).sum(axis=-1)
