"""Ctrl-C inside each kind of kernel. The calls would run for hours, so they end only if they hear it."""

import gc
import queue
import signal
import threading
import time
from functools import partial

import numpy as np
import pytest
from support import complete
from tables import dense

import bpfix
from bpfix import graphs

FOREVER = {"max_iter": 10**12, "tol": 0}
SHORT = {"max_iter": 2}
WIDE, LARGE = complete(60), graphs.random_model(graphs.grid(400, 400))
ENDLESS, BRIEF = {"effort": 1e5, "accuracy": 0}, {"effort": 0.001}
CALLS = {
    **{
        name: (partial(bpfix.infer, complete(6), name), SHORT, FOREVER)
        for name in ("bp", "residual_bp", "convex", "mean_field", "kikuchi")
    },
    "batches on threads": (partial(bpfix.belief_propagation, WIDE, 500), SHORT, FOREVER),
    "blocks on threads": (partial(bpfix.belief_propagation, LARGE), SHORT, FOREVER),
    "tempering": (partial(bpfix.tempering, WIDE), BRIEF, ENDLESS),
    "contraction": (
        lambda size: bpfix.exact(dense(size, 9).model, max_memory=1e8),
        {"size": 8},
        {"size": 13},
    ),
    "junction tree": (
        lambda length: bpfix.exact(graphs.random_model(graphs.grid(20, length))),
        {"length": 3},
        {"length": 1000},
    ),
}


@pytest.fixture
def press_ctrl_c():
    """After a while. A job in the background inherits Ctrl-C as ignored, so it is switched on first."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    delays = queue.SimpleQueue()

    def finger():
        for seconds in iter(delays.get, None):
            time.sleep(seconds)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=finger, daemon=True).start()
    gc.disable()  # Python would swallow an interrupt that lands in a finaliser
    yield delays.put
    gc.enable()
    delays.put(None)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_stops_and_the_next_one_works(press_ctrl_c, name):
    call, short, endless = CALLS[name]
    before = call(**short)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c(0.4)
        call(**endless)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert np.array_equal(call(**short).marginals, before.marginals)


def test_no_moment_of_a_short_call_is_unsafe(press_ctrl_c):
    model = complete(5)
    expected = bpfix.exact(model).log_z, bpfix.most_probable(model).log_weight
    for moment in np.linspace(0.001, 0.004, 150):
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c(moment)
            while True:
                assert (bpfix.exact(model).log_z, bpfix.most_probable(model).log_weight) == expected
