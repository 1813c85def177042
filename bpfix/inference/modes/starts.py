"""Where mean field starts. The more the starts differ in kind, the more modes they reach."""

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.signed import N_LANES
from bpfix.inference.network import Network
from bpfix.model import IsingModel
from bpfix.model.topology import components, spanning_forest


def first_starts(model: IsingModel, rng: np.random.Generator) -> Floats:
    """(8, node) no leaning; all up, the fields' signs, a guess, and the reverse of each; and any state."""
    spins = np.array([np.ones(model.n_nodes), np.sign(model.fields), satisfying_spins(model, rng)])
    return np.vstack([np.zeros(model.n_nodes), spins, -spins, rng.choice([-1, 1], model.n_nodes)])


def satisfying_spins(model: IsingModel, rng: np.random.Generator) -> Floats:
    """Spins that satisfy a random spanning forest of strong edges: all alike in an attractive model."""
    by_strength = np.argsort(-np.abs(model.couplings) * rng.random(model.n_edges))
    in_forest = spanning_forest(model.edges, model.n_nodes, by_strength)
    # Node 2i stands for x_i = +1 and 2i + 1 for x_i = -1; join the states that an edge makes go together.
    together = 2 * model.edges[in_forest] + np.outer(model.couplings[in_forest] < 0, [0, 1])
    reversed_together = together ^ 1
    state = components(np.concatenate([together, reversed_together]), 2 * model.n_nodes)
    return np.where(state[::2] < state[1::2], 1.0, -1.0)


def random_starts(network: Network, rng: np.random.Generator) -> Array:
    """(16, node) spins, each row with its own share of +1.

    In half of them, each node instead agrees with a leader among its neighbours. That calls up a mode which
    only the leader knows of, such as the pattern that a hidden unit has learnt, in each part of a model.
    """
    from scipy.sparse import csr_array

    n_nodes, n_led = len(network.fields), N_LANES // 2
    is_up = rng.random((N_LANES, n_nodes), np.float32) < rng.random((N_LANES, 1))
    starts = np.where(is_up, np.float32(1), np.float32(-1))
    # The voices differ so widely that the loudest decides, and that is more often a node of high degree.
    loudness = np.diff(network.start) / rng.exponential(size=(n_led, n_nodes))
    voices = (starts[:n_led] * np.square(np.square(loudness))).T
    signs = csr_array((np.sign(network.couplings), network.neighbours, network.start), (n_nodes, n_nodes))
    starts[:n_led] = np.sign(voices + signs @ voices).T
    return starts
