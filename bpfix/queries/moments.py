"""E[x_i] and E[x_i x_j] within one piece of a model, by whichever method suits it."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.inference.default.approximation import approximate
from bpfix.inference.default.joining import joint_claims
from bpfix.inference.default.marginals import DEFAULT_CLAMPS
from bpfix.inference.default.pieces import Piece
from bpfix.inference.effort import Effort
from bpfix.inference.exact.contraction.planning import Contraction
from bpfix.inference.exact.junction_tree.planning import Plan
from bpfix.inference.exact.junction_tree.variations import solve_variations
from bpfix.inference.exact.plans import follow_plan
from bpfix.inference.methods import infer
from bpfix.inference.result import Result
from bpfix.inference.sampling.attempts import best_attempt
from bpfix.inference.sampling.pairs import PairMoments, pair_moments
from bpfix.inference.sampling.sampler import continued, start_sampling
from bpfix.model import IsingModel
from bpfix.model.pairs import correlations_of

_FOR_MARGINALS = 0.5  # of the effort
_FLOATS_AT_ONCE = 10**7  # of conditional marginals


class Solved(NamedTuple):
    moments: PairMoments  # of the piece's edges, and then of the other pairs
    result: Result  # for its method, its claims and its log Z


def solve_piece(piece: Piece[IsingModel], others: Ints, accuracy: float) -> Solved:
    """`others` are pairs of its nodes that are no edges."""
    model, others = piece.model, _anchor_first(others)
    if isinstance(piece.plan, Plan):
        result = follow_plan(model, piece.plan)
        products = np.append(
            correlations_of(result.edge_marginals), _exact_products(model, piece.plan, result, others)
        )
        zeros = np.zeros(model.n_nodes), np.zeros(len(products))
        return Solved(PairMoments(2 * result.marginals - 1, zeros[0], products, zeros[1], 0.0), result)

    if piece.plan:
        return _by_conditioning(
            piece, follow_plan(model, piece.plan), np.zeros(model.n_edges), others, accuracy
        )

    for_marginals = piece._replace(effort=piece.effort.share(_FOR_MARGINALS))
    result, refinement, sampling = approximate(for_marginals, accuracy, DEFAULT_CLAMPS)
    is_affordable = len(set(others[:, 0])) * piece.effort.spent <= piece.effort.left
    if result.exact and is_affordable:
        return _by_conditioning(piece, result, np.zeros(model.n_edges), others, accuracy)
    if refinement and result.method == "compressed" and result.converged and is_affordable:
        return _by_conditioning(piece, result, refinement.correlation_errors, others, accuracy)
    if sampling is None or result.method == "compressed":
        sampling = continued(
            sampling or start_sampling(model, piece.seed), piece.effort.share(_FOR_MARGINALS), accuracy
        )
    run, result = best_attempt(sampling)
    pairs, rng = np.concatenate([model.edges, others]), np.random.default_rng(piece.seed)
    moments = pair_moments(sampling.problem, run, pairs, accuracy, rng, piece.effort)
    if not result.converged:  # what the chains have missed, no longer run of theirs can show
        mean_errors = np.maximum(moments.mean_errors, 2 * result.standard_errors)
        product_errors = np.maximum(moments.product_errors, 2 * result.standard_errors[pairs].max(axis=1))
        moments = moments._replace(mean_errors=mean_errors, product_errors=product_errors)
    return Solved(moments, result.updated(method="tempering"))


def _anchor_first(pairs: Ints) -> Ints:
    """In each pair, the node that is in more pairs comes first. Each such anchor costs one more solution."""
    counts = np.bincount(pairs.ravel())[pairs]
    return np.where(counts[:, :1] >= counts[:, 1:], pairs, pairs[:, ::-1])


def _likelier_spins(result: Result) -> Floats:
    return np.where(result.marginals >= 0.5, 1.0, -1.0)


def _products(result: Result, pairs: Ints, conditional: Floats) -> Floats:
    """E[x_i x_j] = s (2 P(x_i = s) E[x_j | x_i = s] - E[x_j]), from P(x_j = +1 | x_i = s), s likelier."""
    anchors, partners = pairs.T
    chances = np.maximum(result.marginals, 1 - result.marginals)[anchors]
    joint = 2 * chances * (2 * conditional - 1) - (2 * result.marginals[partners] - 1)
    return _likelier_spins(result)[anchors] * joint


def _exact_products(model: IsingModel, plan: Plan, result: Result, pairs: Ints) -> Floats:
    anchors, row = np.unique(pairs[:, 0], return_inverse=True)
    conditional, n_at_once = np.empty(len(pairs)), max(_FLOATS_AT_ONCE // model.n_nodes, 1)
    for first in range(0, len(anchors), n_at_once):
        some = anchors[first : first + n_at_once]
        fields = np.tile(model.fields, (len(some), 1))
        fields[np.arange(len(some)), some] = np.inf * _likelier_spins(result)[some]
        marginals = solve_variations(plan, model.couplings, fields).marginals
        is_here = (first <= row) & (row < first + n_at_once)
        conditional[is_here] = marginals[row[is_here] - first, pairs[is_here, 1]]
    return _products(result, pairs, conditional)


def _by_conditioning(
    piece: Piece[IsingModel], result: Result, edge_errors: Floats, pairs: Ints, accuracy: float
) -> Solved:
    """From the edge marginals of a method that does not sample, and the default answer given each anchor."""
    model, mean_errors = piece.model, 2 * result.standard_errors
    conditional, errors, answers = np.empty(len(pairs)), np.empty(len(pairs)), []
    anchors = np.unique(pairs[:, 0]).tolist()
    effort = piece.effort.left / Effort.for_nodes(model.n_nodes, 1).total / max(len(anchors), 1)
    if isinstance(piece.plan, Contraction):  # with one node fewer, it is affordable all the more
        effort = 2 * piece.plan.budget.most_work / Effort.for_nodes(model.n_nodes, 1).total
    for anchor in anchors:
        evidence = {model.labels[anchor]: _likelier_spins(result)[anchor]}
        answer = infer(
            model,
            seed=piece.seed,
            evidence=evidence,
            accuracy=accuracy,
            effort=effort,
            max_width=piece.max_width,
        )
        is_here = pairs[:, 0] == anchor
        conditional[is_here] = answer.marginals[pairs[is_here, 1]]
        errors[is_here] = 4 * answer.standard_errors[pairs[is_here, 1]] + mean_errors[pairs[is_here]].sum(
            axis=1
        )
        answers.append(answer.updated(edge_marginals=None))
    moments = PairMoments(
        2 * result.marginals - 1,
        mean_errors,
        np.append(correlations_of(result.edge_marginals), _products(result, pairs, conditional)),
        np.append(edge_errors, errors),
        float(np.abs(model.couplings) @ edge_errors + np.abs(model.fields) @ mean_errors),
    )
    return Solved(moments, result.updated(**joint_claims([result, *answers])))
