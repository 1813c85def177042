"""Correlations of any pairs, and the mean energy and the entropy that those of the edges give."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.errors import BpfixError
from bpfix.inference.default.joining import joint_claims
from bpfix.inference.default.pieces import Limits, pieces_of, tables_plan
from bpfix.inference.effort import DEFAULT_ACCURACY, EffortOption
from bpfix.inference.exact.contraction.leaves import leaves_of
from bpfix.inference.exact.plans import probabilities
from bpfix.inference.interface import checked, with_evidence
from bpfix.inference.options import Count, NonNegative
from bpfix.inference.result import Answer
from bpfix.model import FactorGraph, IsingModel, Model
from bpfix.model.checks import pair_keys
from bpfix.model.constraints import unpenalised
from bpfix.model.evidence import Evidence
from bpfix.model.pairs import tables_from_moments
from bpfix.model.topology import components
from bpfix.queries.moments import solve_piece

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Thermodynamics(Answer):
    """The totals of p ∝ exp(-β E), where E is minus the log-weight at β = 1. The entropy is in nats."""

    beta: float
    log_z: float
    mean_energy: float
    entropy: float
    log_z_error: float
    mean_energy_error: float
    entropy_error: float


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(Answer):
    """`values` are E[x_i x_j] for the (pair, 2) node indices in `nodes`, and `means` are E[x] at both."""

    nodes: Ints
    values: Floats
    standard_errors: Floats
    means: Floats
    thermodynamics: Thermodynamics

    @property
    def pairs(self) -> list[tuple[Hashable, Hashable]]:
        return [(self.labels[i], self.labels[j]) for i, j in self.nodes.tolist()]

    @property
    def covariances(self) -> Floats:
        return self.values - self.means.prod(axis=1)

    @property
    def joint_marginals(self) -> Floats:
        """(pair, 2, 2) P(x_i, x_j); index 0 is x = -1."""
        return tables_from_moments(self.means, self.values)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.pairs, columns=["source", "target"])
        return frame.assign(
            correlation=self.values, standard_error=self.standard_errors, covariance=self.covariances
        )


@checked
def correlations(
    model: IsingModel,
    pairs: Iterable[Sequence[Any]] | None = None,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> Correlations:
    """E[x_i x_j] for pairs of labels; by default, for the edges.

    Args:
        accuracy: stop at this mean standard error.
        effort: or after this much work; 1 is about ten seconds on two cores, up to 25,000 nodes.
        max_width: nothing wider than this is solved exactly.
    """
    model = with_evidence(model, evidence)
    nodes = model.edges if pairs is None else _find_pairs(model, pairs)
    return _correlations(model, 1.0, nodes, seed, accuracy, effort, max_width)


@checked
def thermodynamics(
    model: Model,
    beta: NonNegative = 1.0,
    *,
    seed: Count = 0,
    evidence: Evidence = None,
    accuracy: NonNegative = DEFAULT_ACCURACY,
    effort: EffortOption = 1.0,
    max_width: Count | None = None,
) -> Thermodynamics:
    """log Z, the mean energy and the entropy of `model.tempered(beta)`; otherwise like `correlations`."""
    model = with_evidence(model, evidence)
    if isinstance(model, FactorGraph):
        return _of_tables(model, float(beta), Limits(effort, max_width))
    return _correlations(
        model, float(beta), model.edges[:0], seed, accuracy, effort, max_width
    ).thermodynamics


def _of_tables(model: FactorGraph, beta: float, limits: Limits) -> Thermodynamics:
    """The mean energy weighs each entry of each table with its probability."""
    tempered = model.tempered(beta)
    # At β = 0 all tables look constant, and would lose their axes.
    log_z, chances = probabilities(tables_plan(tempered, limits, np.full(model.n_factors, beta == 0)))
    is_possible = chances > 0
    energy = -float(chances[is_possible] @ leaves_of(model).logs[is_possible])
    entropy = max(log_z + beta * energy, 0.0)
    no_errors: Any = dict.fromkeys(["log_z_error", "mean_energy_error", "entropy_error"], 0.0)
    return Thermodynamics(tempered, "exact", True, True, beta, log_z, energy, entropy, **no_errors)


def _find_pairs(model: IsingModel, pairs: Any) -> Ints:
    try:
        nodes = [(model.node_of(i, "a pair"), model.node_of(j, "a pair")) for i, j in pairs]
    except BpfixError:
        raise
    except (TypeError, ValueError):
        raise BpfixError("pairs must be a list of pairs of labels, such as [('a', 'b')]") from None
    return np.array(nodes, np.int64).reshape(-1, 2)


def _correlations(
    original: IsingModel,
    beta: float,
    wanted: Ints,
    seed: int,
    accuracy: float,
    effort: float,
    max_width: int | None,
) -> Correlations:
    model = original if beta == 1 else original.tempered(beta)
    pairs, row = _with_edges(model, wanted)
    means, mean_errors = model.observed.astype(float), np.zeros(model.n_nodes)
    products, errors, is_solved = np.ones(len(pairs)), np.zeros(len(pairs)), pairs[:, 0] == pairs[:, 1]
    results, log_weight_error = [], 0.0
    for piece in pieces_of(model, Limits(effort, max_width), seed):
        position = np.full(model.n_nodes, -1)
        position[piece.nodes] = np.arange(len(piece.nodes))
        is_solved[piece.edges] = True
        others = np.flatnonzero(~is_solved & (position[pairs] >= 0).all(axis=1))
        if piece.plan:  # it has many components
            component = components(piece.model.edges, len(piece.nodes))
            others = others[np.equal(*component[position[pairs[others]]].T)]
        moments, result = solve_piece(piece, position[pairs[others]], accuracy)
        own = np.append(piece.edges, others)
        means[piece.nodes], mean_errors[piece.nodes] = moments.means, moments.mean_errors
        products[own], errors[own], is_solved[own] = moments.products, moments.product_errors, True
        log_weight_error += moments.log_weight_error
        results.append(result)
    independent = pairs[~is_solved]
    products[~is_solved] = means[independent].prod(axis=1)
    errors[~is_solved] = (mean_errors[independent] * np.abs(means[independent[:, ::-1]])).sum(axis=1)
    errors[~is_solved] += mean_errors[independent].prod(axis=1)

    _, couplings, fields, constant = unpenalised(original.potentials, original.constraints)
    energy = -float(couplings @ products[: model.n_edges] + fields @ means + constant)
    log_z = model.free_part().model.constant + sum(result.log_z for result in results)
    log_z_error = float(sum(result.log_z_error for result in results))
    claims: Any = {"model": model, **joint_claims(results)}
    totals = Thermodynamics(
        **claims,
        beta=beta,
        log_z=log_z,
        mean_energy=energy,
        entropy=max(log_z + beta * energy, 0.0),
        log_z_error=log_z_error,
        mean_energy_error=log_weight_error / beta
        if beta
        else _error_at_zero(couplings, fields, errors, mean_errors),
        entropy_error=log_z_error + log_weight_error,
    )
    values = np.clip(products[row], -1, 1)
    return Correlations(
        **claims,
        nodes=wanted,
        values=values,
        standard_errors=errors[row],
        means=means[wanted],
        thermodynamics=totals,
    )


def _error_at_zero(couplings: Floats, fields: Floats, errors: Floats, mean_errors: Floats) -> float:
    """The mean energy's error at β = 0, where only hard constraints can call for an approximation."""
    return float(np.abs(couplings) @ errors[: len(couplings)] + np.abs(fields) @ mean_errors)


def _with_edges(model: IsingModel, wanted: Ints) -> tuple[Ints, Ints]:
    """The edges, and then the other distinct pairs; and each wanted pair's row in that list."""
    both = np.concatenate([model.edges, wanted])
    _, first, copy_of = np.unique(pair_keys(both, model.n_nodes), return_index=True, return_inverse=True)
    distinct = np.sort(first)
    return both[distinct], np.searchsorted(distinct, first[copy_of[model.n_edges :]])
