"""Compile the kernels of exact inference. The command line would solve a small example without them."""

import itertools

import numpy as np

import bpfix

spins = bpfix.graphs.random_model(bpfix.graphs.grid(3, 3))
# This one is large enough to be simplified, and to have its tree annealed.
tables = bpfix.FactorGraph([6] * 11, [(pair, 1 + np.eye(6)) for pair in itertools.combinations(range(11), 2)])
for model in (spins, tables):
    for question in (bpfix.infer, bpfix.sample, bpfix.most_probable):
        question(model)
