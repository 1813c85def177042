"""Factor graphs as plain lists, and their enumeration, which shares no code with bpfix."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy.special import logsumexp

from bpfix import FactorGraph


class Plain(NamedTuple):
    n_states: list
    factors: list
    evidence: dict

    @property
    def model(self):
        return FactorGraph(self.n_states, self.factors).condition(self.evidence)

    def enumerated(self):
        """All states, and their log-weights."""
        states = np.array(list(itertools.product(*map(range, self.n_states))))
        likelihoods = [
            ((node,), np.eye(self.n_states[node])[finding] if np.ndim(finding) == 0 else np.array(finding))
            for node, finding in self.evidence.items()
        ]
        logs = np.zeros(len(states))
        with np.errstate(divide="ignore"):
            for scope, table in self.factors + likelihoods:
                logs += np.log(table)[tuple(states[:, list(scope)].T)]
        return states, logs

    @property
    def log_z(self):
        return logsumexp(self.enumerated()[1])

    def joint(self, nodes):
        states, logs = self.enumerated()
        table = np.zeros([self.n_states[node] for node in nodes])
        for state, chance in zip(states, np.exp(logs - logsumexp(logs)), strict=True):
            table[tuple(state[list(nodes)])] += chance
        return table


@st.composite
def plain_models(draw, scales=(1,), is_possible=True):
    """With zeros, evidence, nodes of one state, repeated or empty scopes, idle axes and components."""
    n_states = draw(st.lists(st.integers(1, 4), min_size=1, max_size=6))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    spared = [int(rng.integers(count)) for count in n_states]
    scopes = draw(st.lists(st.lists(st.integers(0, len(n_states) - 1), max_size=4, unique=True), max_size=8))
    factors = []
    for scope in scopes + scopes[: draw(st.integers(0, 2))]:
        shape = [n_states[node] for node in scope]
        drawn = [1 if rng.random() < 0.15 else count for count in shape]
        table = rng.uniform(0.1, 3, drawn) * rng.choice(scales, drawn)
        table = np.broadcast_to(
            table * (rng.random(drawn) >= draw(st.sampled_from([0, 0.3, 0.6]))), shape
        ).copy()
        if is_possible and not table[tuple(spared[node] for node in scope)]:
            table[tuple(spared[node] for node in scope)] = 1
        factors.append((tuple(scope), table))
    evidence = {}
    for node in draw(st.lists(st.integers(0, len(n_states) - 1), max_size=3, unique=True)):
        soft = rng.uniform(0.1, 2, n_states[node]) * (rng.random(n_states[node]) < 0.7)
        soft[spared[node]] = 0.5
        evidence[node] = spared[node] if draw(st.booleans()) else soft.tolist()
    return Plain(n_states, factors, evidence)


def dense(n_nodes, n_states, seed=0, arity=2, zeros=0.0):
    """A factor over each `arity` of the nodes. The first state of all is possible."""
    rng, shape = np.random.default_rng(seed), (n_states,) * arity
    scopes = list(itertools.combinations(range(n_nodes), arity))
    tables = [rng.uniform(0.3, 2, shape) * (rng.random(shape) >= zeros) for _ in scopes]
    for table in tables:
        table.flat[0] = 1
    return Plain([n_states] * n_nodes, list(zip(scopes, tables, strict=True)), {})


def by_einsum(plain, nodes):
    """Unnormalised, for models that are too large to list."""
    operands = [part for scope, table in plain.factors for part in (table, list(scope))]
    return np.einsum(*operands, list(nodes), optimize=("greedy", 10**8))
