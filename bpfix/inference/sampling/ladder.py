"""Choosing the temperatures of simulated tempering, and reading log Z off the chains' steps between them.

Rungs at equal distances in thermodynamic length have equal rejection rates (Syed, Bouchard-Côté,
Deligiannidis and Doucet 2022). `steps` is (link between two rungs, up or down, TRIED or ACCEPTED, chain).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats

TRIED, ACCEPTED = 0, 1  # the number of tries, and the sum of their chances
_SPACING = 1.2  # between rungs, at which about half of the steps are taken
_SWEEPS_PER_SQUARED_LENGTH = 300  # a chain diffuses, and needs about this many for some dozen round trips
_WORTHWHILE = 0.15  # of the way to β = 0; a ladder that cannot go as far melts nothing
_HOLD = 0.3  # copies of the target rung, for each other rung
_HOT_DISCOUNT = 3.0  # in the logarithm of the visits to β = 0: hot chains forget quickly, and need less time
_PRIOR_TRIES = 20  # what is known of a link counts as much as this many tries, of which half succeed


class Ladder(NamedTuple):
    """Rungs from hot to cold. The last several have β = 1, so that a chain stays there for a while."""

    betas: Floats
    log_z: Floats  # an estimate of each rung's, less the first's
    log_visits: Floats  # how often each is to be visited; that comes true as far as `log_z` is right


class Estimate(NamedTuple):
    value: float
    error: float


ONE_RUNG = Ladder(np.ones(1), np.zeros(1), np.zeros(1))


def ladder_for(betas: Floats, distances: Floats, energies: Floats, n_sweeps: float) -> Ladder:
    """The longest ladder that chains cross often in `n_sweeps`. It starts at one of the `betas`.

    `distances` is the thermodynamic length up to each of these, and `energies` the mean U between them.
    """
    reach = np.sqrt(n_sweeps / _SWEEPS_PER_SQUARED_LENGTH)
    hottest = np.searchsorted(distances, distances[-1] - reach)
    length = distances[-1] - distances[hottest]
    if length < _WORTHWHILE * distances[-1]:
        return ONE_RUNG
    n_links = int(np.ceil(length / _SPACING))
    places = np.linspace(distances[hottest], distances[-1], n_links + 1)[:-1]
    n_targets = int(np.ceil(_HOLD * n_links))
    rungs = np.append(np.interp(places, distances, betas), np.ones(n_targets))
    means = np.interp((rungs[1:] + rungs[:-1]) / 2, (betas[1:] + betas[:-1]) / 2, energies)
    log_visits = np.append(-_HOT_DISCOUNT * (1 - places / distances[-1]) ** 2, np.zeros(n_targets))
    return Ladder(rungs, np.append(0, np.cumsum(np.diff(rungs) * means)), log_visits)


def tuned(ladder: Ladder, steps: Floats) -> Ladder:
    """The ladder with better log Z: a link's rates up and down have the ratio of its rungs' visits."""
    tried, accepted = np.moveaxis(steps.sum(axis=-1), -1, 0)
    up, down = ((accepted + _PRIOR_TRIES / 2) / (tried + _PRIOR_TRIES)).T
    corrections = (np.log(up / down) - np.diff(ladder.log_visits)) * (np.diff(ladder.betas) > 0)
    return ladder._replace(log_z=ladder.log_z + np.append(0, corrections.cumsum()))


def log_z_across(ladder: Ladder, steps: Floats) -> Estimate:
    """log Z at β = 1 less that at the hottest rung, with the error that the chains' disagreement shows."""
    tried, accepted = steps[:, :, TRIED], steps[:, :, ACCEPTED]
    if not len(steps) or accepted.sum(axis=-1).min() < _PRIOR_TRIES:
        return Estimate(0.0, np.inf)
    up, down = (accepted.sum(axis=-1) / tried.sum(axis=-1)).T
    influences = accepted / accepted.sum(axis=-1, keepdims=True) - tried / tried.sum(axis=-1, keepdims=True)
    by_chain = (influences[:, 0] - influences[:, 1]).sum(axis=0)
    correction = (np.log(up / down) - np.diff(ladder.log_visits)).sum()
    return Estimate(float(ladder.log_z[-1] + correction), float(np.linalg.norm(by_chain)))
