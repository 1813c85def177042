"""The Bethe free energy and the paper's theory of edge removal. Equation numbers are the paper's.

Beliefs are q_i = P(x_i = +1) and ξ_ij = P(x_i = x_j = +1). All functions broadcast.
"""

from bpfix.bethe.edge import (
    edge_difference,
    edge_difference_gradient,
    edge_difference_hessian,
    edge_difference_norm,
    edge_mutual_information,
    xi_star,
)
from bpfix.bethe.energy import free_energy, free_energy_gradient, free_energy_hessian, minimize_free_energy

__all__ = [
    "edge_difference",
    "edge_difference_gradient",
    "edge_difference_hessian",
    "edge_difference_norm",
    "edge_mutual_information",
    "free_energy",
    "free_energy_gradient",
    "free_energy_hessian",
    "minimize_free_energy",
    "xi_star",
]
