"""Many runs of BP on each of several subgraphs of a model."""

import numpy as np

from bpfix.arrays import Floats, Mask
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import packs_for, store
from bpfix.compiled.packs import one_of, widen, width_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.bp.batch import run_batch
from bpfix.inference.bp.convergence import Outcome
from bpfix.inference.bp.memory import make_batch
from bpfix.inference.bp.readout import read_out
from bpfix.inference.bp.runs import Runs, Settings, Span
from bpfix.inference.factors import node_weights
from bpfix.model.potentials import Potentials


@long_kernel
def run_on_subgraphs(
    stop: Stop,
    arithmetic: Arithmetic,
    model: Potentials,
    kept: Mask,
    settings: Settings,
    given: Floats,
    span: Span,
    runs: Runs,
) -> None:
    """Do a span of the runs on each row of the edge mask `kept`."""
    one = one_of(arithmetic)
    end_of_pack = packs_for(one, span.stop) * width_of(one)
    for message in range(len(runs.messages) if span.stop < end_of_pack else 0):
        for spare in range(span.stop, end_of_pack):
            runs.messages[message, spare] = store(one, 1.0)
    priors = node_weights(widen(one), model.fields.reshape(1, len(model.fields)))
    batch_size = span.batch_size
    n_packs = packs_for(one, min(span.stop - span.start, batch_size))

    for index in range(len(kept)):
        subgraph = Potentials(
            model.edges[kept[index]], model.couplings[kept[index]], model.fields, model.constant
        )
        batch = make_batch(one, subgraph, n_packs, settings.schedule)
        outcome = Outcome(
            runs.messages, runs.converged[index], runs.iterations[index], runs.residual[index], runs.residuals
        )
        for first in range(span.start, span.stop, batch_size):
            if stopping(stop):
                return
            numbers = np.arange(first, min(first + batch_size, span.stop), dtype=np.uint32)
            run_batch(stop, one, batch, settings, given, numbers, outcome)
        read_out(stop, one, subgraph, priors, runs.messages, span, runs.marginals[index], runs.log_z[index])
