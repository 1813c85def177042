"""What a terminal shows while a command works."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5  # a quicker answer shows no progress
_TICK_SECONDS = 0.25
_CLOCK, _EFFORT = "working: {elapsed}", "effort spent: {percentage:3.0f}%|{bar}| {elapsed}"


@contextmanager
def compilation_notice() -> Iterator[None]:
    from bpfix.compiled.kernels import on_compilation

    def notify() -> None:
        if sys.stderr.isatty():
            print("\r\033[Kbpfix: compiling for this processor; that happens only once", file=sys.stderr)

    with on_compilation(notify):
        yield


@contextmanager
def showing_progress() -> Iterator[None]:
    """A clock and, once a method counts its effort, the share that is spent. It may need only a part."""
    if not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    from bpfix.inference.effort import reporting_to

    bar = tqdm(total=1, delay=_QUIET_SECONDS, leave=False, bar_format=_CLOCK, miniters=0)
    is_over = threading.Event()

    def note(share: float) -> None:
        bar.bar_format, bar.n = _EFFORT, share

    def tick() -> None:
        while not is_over.wait(_TICK_SECONDS):
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        with compilation_notice(), reporting_to(note):
            yield
    finally:
        is_over.set()
        clock.join()
        bar.close()
