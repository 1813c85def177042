"""From what the chains measured to a result, with errors that allow for what they may have missed."""

import math
from functools import partial

import numpy as np

from bpfix.arrays import Floats
from bpfix.compiled.signed import N_LANES
from bpfix.inference.result import Result
from bpfix.inference.sampling.estimates import (
    Means,
    edge_products,
    effective_chains,
    mean_spins,
    pooled_over,
    stuck_share,
    stuck_shares,
)
from bpfix.inference.sampling.runs import Problem, Run
from bpfix.model import IsingModel
from bpfix.model.pairs import correlations_of, tables_from_moments

_LARGEST_R_HAT = 1.2
_LARGEST_WEIGHT_ERROR, _MOST_UNSEEN = 0.25, 0.03  # where the modes are weighed: in log Z, and in probability
_SAFETY = 1.1  # where one slow mode makes all of the error, it passes three times the estimate more rarely
_ROUNDING = 1e-7  # of float32
_RESOLVED = 1e-3  # a field that rounding moves by more than this is not to be trusted
_MOSTLY = 0.9  # if the chains have a larger share in the answer, the guess is not worth naming
_OUTLIER = 4  # standard deviations, beyond which a guess is wrong at that node


def answer_from(problem: Problem, run: Run, guess: Result | None) -> Result:
    """`guess` is an answer without noise, such as BP's. It is used as far as the chains bear it out."""
    model, (position, _, slots) = problem.model, problem.numbering
    estimate = mean_spins(run.ensemble, run.sums)
    means, noise = np.clip(estimate.values[position], -1, 1), estimate.errors[position]
    products = edge_products(run.sums, slots)
    raw = pooled_over(run.ensemble, run.sums, (pack.spins for pack in run.sums))
    log_weight = pooled_over(run.ensemble, run.sums, (pack.log_weights for pack in run.sums))
    rounding = _ROUNDING * (model.sum_at_nodes(np.abs(model.couplings)) + np.abs(model.fields))
    r_hat = 1 / math.sqrt(1 - stuck_share(raw, log_weight, effective_chains(run.sums)))
    converged = bool(_has_settled(run, r_hat) and rounding.max() < _RESOLVED)

    shares = np.ones(model.n_nodes)  # of the chains in each mean
    pairs = partial(tables_from_moments, means[model.edges], products)
    if guess is not None and converged:
        guessed = 2 * guess.marginals - 1
        variance = _variance_of_guess(guessed - means, noise, estimate.n_independent)
        total = variance + noise**2
        shares = np.where((guessed - means) ** 2 > _OUTLIER**2 * total, 1, variance / total)
        means = guessed + shares * (means - guessed)
        pair_share = variance / (variance + np.square(raw.errors).mean())
        pairs = partial(_blended_tables, model, means, products, guess, pair_share)

    unresolved = np.where(rounding < _RESOLVED, rounding * (1 - means**2), np.minimum(rounding, 1))
    errors = np.sqrt(shares * noise**2 + bias_of(run, raw)[position] ** 2 + unresolved**2).clip(_ROUNDING, 1)
    return Result(
        (1 + means) / 2,
        run.log_z.value + model.constant,
        converged,
        edge_marginals=pairs,
        error=_SAFETY * float(errors.mean()),
        standard_errors=errors / 2,
        log_z_error=math.hypot(
            run.log_z.error, 2 * run.unseen, rounding.sum() / 4 + _ROUNDING * model.n_nodes
        ),
        method=f"{guess.method} + tempering" if guess and shares.mean() < _MOSTLY else "tempering",
        rungs=len(np.unique(run.ensemble.ladder.betas)),
        effective_samples=float((1 - means**2).sum() / np.square(errors).sum()),
        r_hat=None if run.weighing else r_hat,
    )


def bias_of(run: Run, raw: Means) -> Floats:
    """The part of the errors of `raw` means that all chains share, and so cannot show.

    Chains that remember their start are all off alike, by up to one standard deviation if they are stuck.
    Weighted chains show no disagreement at all once a single one has all the weight.
    """
    if run.weighing:
        bias = np.full(len(raw.values), 1 / run.effective_weights**2)
    else:
        bias = stuck_shares(raw, effective_chains(run.sums)) ** 2 * np.sqrt(np.maximum(1 - raw.values**2, 0))
    return np.hypot(bias, run.unseen)


def _has_settled(run: Run, r_hat: float) -> bool:
    """Weighted chains need not mix, but their weights must be precise, and their modes complete."""
    if run.weighing:
        return run.log_z.error <= _LARGEST_WEIGHT_ERROR and run.unseen <= _MOST_UNSEEN
    return r_hat <= _LARGEST_R_HAT and effective_chains(run.sums) >= N_LANES * len(run.sums) / 2


def _variance_of_guess(differences: Floats, errors: Floats, n_independent: float) -> float:
    """The guess's mean squared error: what the chains' noise does not explain, and what it could hide."""
    noise = np.square(errors).mean()
    excess = np.square(differences).mean() - noise
    return float(max(excess, 0) + 3 * noise * np.sqrt(2 / n_independent)) + _ROUNDING**2


def _blended_tables(model: IsingModel, means: Floats, sampled: Floats, guess: Result, share: float) -> Floats:
    guessed = correlations_of(guess.edge_marginals)
    return tables_from_moments(means[model.edges], guessed + share * (sampled - guessed))
