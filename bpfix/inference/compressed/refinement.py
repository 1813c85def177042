"""Contracting one connected model along two routes, with larger and larger bonds, and judging the error."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats
from bpfix.inference.compressed.frontier import Cut
from bpfix.inference.compressed.kernel import Contraction, contract
from bpfix.inference.compressed.routes import Route, find_routes
from bpfix.inference.effort import Effort
from bpfix.inference.exact.limits import memory_budget
from bpfix.inference.modes import lower_bound
from bpfix.inference.result import Result
from bpfix.inference.verdict import held_to
from bpfix.model import IsingModel, Potentials
from bpfix.model.pairs import correlations_of, tables_from_moments

LARGEST_BOND = 256
_BONDS = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, LARGEST_BOND)
# Far below rounding: on a strongly coupled model, a state of relative weight 1e-30 now can win later.
_CUTOFF = 1e-100
_STRONGEST = 25  # the penalties of a few stronger edges pass the cutoff, and both routes can lose one state
_LOSES_STATES_BELOW = 32  # with larger bonds, only couplings beyond the range of doubles do that
_TRUSTED_ERROR = 0.02  # beyond it, two routes may well be wrong alike
_WORK_GROWTH = 2.3  # between the square, for small bonds, and the cube
_SATURATED = 1.02  # if a larger bond adds less work than this, it was not needed, and no other will help
_SITES_PER_STEP = 4  # that the way back keeps, to undo the step
_SITE_BYTES = 16  # for each pair of bond indices
_LOG_Z_PER_ACCURACY = 30
_ROUNDING = 1e-14


class _Level(NamedTuple):
    bond: int
    work: float
    disagreement: float  # the mean ℓ₁ distance between the two routes
    result: Result
    correlation_errors: Floats  # (E,) of E[x_i x_j]


def _stretch(model: IsingModel, route: Route) -> int:
    """The steps between checkpoints for which these take as much memory as one stretch."""
    return int(np.sqrt(model.n_nodes * route.width / _SITES_PER_STEP)) + 1


class Refinement:
    def __init__(self, model: IsingModel, max_bond: int = LARGEST_BOND) -> None:
        self.model = model
        self.routes = find_routes(model)
        self.span = max(route.span for route in self.routes)
        n_kept = sum(2 * _SITES_PER_STEP * _stretch(model, route) for route in self.routes)
        max_bond = min(max_bond, max(int(np.sqrt(memory_budget() / _SITE_BYTES / n_kept)), 1))
        self.bonds = [bond for bond in _BONDS if bond < max_bond] + [max_bond]
        self.levels: list[_Level] = []  # the last two
        self.result: Result | None = None  # the best so far; where rounding sets the limit, not the last
        self.correlation_errors = np.empty(0)  # of that result

    def is_accurate(self, accuracy: float) -> bool:
        result = self.result
        if result is None or not result.converged:
            return False
        return bool(
            result.error <= accuracy and result.log_z_error <= _LOG_Z_PER_ACCURACY * accuracy * self._size
        )

    @cached_property
    def _floor(self) -> float:
        """A lower bound on log Z, which alone shows it if both routes lose the same heavy state."""
        return lower_bound(self.model)

    @property
    def _size(self) -> float:
        """The error of log Z adds up over the nodes, like a random walk."""
        return float(np.sqrt(max(self.model.n_nodes / 1000, 1)))

    def work_for(self, bond: int) -> float:
        """An estimate: a fixed part, and one that grows as a power of the bond, fitted to the last levels."""
        if len(self.levels) < 2:
            return sum(level.work for level in self.levels)
        before, last = self.levels
        slope = max(last.work - before.work, 0) / (last.bond**_WORK_GROWTH - before.bond**_WORK_GROWTH)
        return last.work + slope * (bond**_WORK_GROWTH - last.bond**_WORK_GROWTH)

    def error_within(self, work: float) -> float:
        """The error that this much more work should reach, if it goes on falling as a power of the bond."""
        if len(self.levels) < 2:
            return np.inf
        before, last = self.levels[-2:]
        affordable = np.cumsum([self.work_for(bond) for bond in self.bonds]) <= work
        bond = self.bonds[affordable.sum() - 1] if affordable.any() else last.bond
        power = np.log(before.disagreement / last.disagreement) / np.log(last.bond / before.bond)
        return float(last.result.error * (last.bond / bond) ** max(power, 0))

    def refine_to(self, accuracy: float, effort: Effort) -> None:
        """Try larger bonds until the answer is this accurate, or the effort is spent."""
        while not self.is_accurate(accuracy) and self.refine(effort, effort.left):
            pass

    def refine(self, effort: Effort, limit: float) -> bool:
        """Try the next bond, if that takes no more than `limit` work. Returns whether to go on."""
        if not self.bonds or self.work_for(self.bonds[0]) > limit:
            return False
        bond, spent = self.bonds.pop(0), effort.spent
        found = effort.run(
            [partial(self._contract, route, bond, limit / len(self.routes)) for route in self.routes]
        )
        work = effort.spent - spent
        if not all(np.isfinite(part).all() for contraction in found for part in contraction):
            # Too small a bond can lose every state, and a larger one may help. If it took too long, not so.
            if bond >= _LOSES_STATES_BELOW or any(contraction.gave_up for contraction in found):
                self.bonds.clear()
            return bool(self.bonds)
        if self.levels and work < _SATURATED * self.levels[-1].work and len(self.levels) > 1:
            self.bonds.clear()
        self.levels = [*self.levels[-1:], self._judge(bond, work, *found)]
        latest = held_to(self.levels[-1].result, self._floor)
        if self.result is None or not self.result.converged or latest.error < self.result.error:
            self.result, self.correlation_errors = latest, self.levels[-1].correlation_errors
        return True

    def _contract(self, route: Route, bond: int, max_work: float, meter: Floats) -> Contraction:
        model, place = self.model, route.place
        fields = np.empty(model.n_nodes)
        fields[place] = model.fields
        renumbered = Potentials(place[model.edges], model.couplings, fields, model.constant)
        stretch = _stretch(model, route)
        found = contract(renumbered, place[route.order], Cut(bond, _CUTOFF), stretch, max_work, meter)
        return found._replace(marginals=np.clip(found.marginals[place], 0, 1))

    def _judge(self, bond: int, work: float, first: Contraction, second: Contraction) -> _Level:
        """The routes' distance shows what they get wrong differently. For what they get wrong alike, the
        change since the last level is that level's error, and is taken to shrink as their distance did.
        """
        from scipy.special import softmax

        log_zs = np.array([[found.log_z, found.backward_log_z] for found in (first, second)])
        shares = softmax(log_zs.min(axis=1))  # a route that lost a heavy state has the smaller Z
        marginals = shares[0] * first.marginals + shares[1] * second.marginals
        tables = shares[0] * first.edge_marginals + shares[1] * second.edge_marginals
        log_z = float(softmax(log_zs.ravel()) @ log_zs.ravel())
        errors = np.abs(first.marginals - second.marginals) + _ROUNDING
        pair_errors = np.abs(correlations_of(first.edge_marginals - second.edge_marginals)) + _ROUNDING
        disagreement = 2 * float(errors.mean())
        log_z_error = float(np.ptp(log_zs)) + _ROUNDING * abs(log_z)
        if self.levels:
            previous = self.levels[-1]
            shrinkage = min(disagreement / previous.disagreement, 1)
            errors = errors + shrinkage * np.abs(marginals - previous.result.marginals)
            pair_errors += shrinkage * np.abs(correlations_of(tables - previous.result.edge_marginals))
            log_z_error += shrinkage * abs(log_z - previous.result.log_z)
        error = 2 * float(errors.mean())
        is_in_range = np.abs(self.model.couplings).max(initial=0) <= _STRONGEST
        result = Result(
            np.clip(marginals, 0, 1),
            log_z,
            bool(self.levels and is_in_range and error <= _TRUSTED_ERROR),
            edge_marginals=partial(
                tables_from_moments, 2 * marginals[self.model.edges] - 1, correlations_of(tables)
            ),
            error=error,
            standard_errors=errors,
            log_z_error=log_z_error,
            method="compressed",
            bond=bond,
        )
        return _Level(bond, work, disagreement, result, pair_errors)
