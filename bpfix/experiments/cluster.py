"""Running tasks on a Dask cluster whose workers come and go, as those of a SLURM queue do.

Tasks go to Dask directly: joblib's backend neither waits for workers nor notices new ones.
"""

import logging
import pickle
import queue
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from bpfix.errors import BpfixError
from bpfix.experiments.schema import Parallel
from bpfix.experiments.tasks import ALGORITHM, Outcome, Task

_CONNECT_SECONDS, _SILENT_SECONDS = 5, 60  # a scheduler that does not answer for so long counts as lost
_LOOK_SECONDS = 0.5  # between two looks at the cluster
_RESTART_SECONDS = 20  # in which dead workers are back, if anything restarts them
_DEADLY_STARTS, _DEADLY_STARTS_IF_NONE_LEFT = 4, 2  # of a task that has not finished
_TASKS_PER_THREAD = 2  # so that none waits for its next


def on_cluster(tasks: Sequence[Task], parallel: Parallel) -> Generator[tuple[Task, Outcome], None, None]:
    """Keeps each worker busy, but at most `parallel.n_jobs` at once. Nothing is computed here."""
    with _connected(parallel.address) as client:
        import cloudpickle
        from distributed import KilledWorker

        waiting, running = deque(range(len(tasks))), dict[Any, int]()
        watch = _Watch(client, parallel.address, tasks)
        compute = _worker_function(watch.topic)
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while waiting or running:
            n_threads = max(watch.count_threads(running.values()), 1)  # an adaptive cluster grows on demand
            room = _TASKS_PER_THREAD * n_threads if parallel.n_jobs == -1 else parallel.n_jobs
            while waiting and len(running) < room:
                future = client.submit(compute, waiting[0], cloudpickle.dumps(tasks[waiting[0]]), pure=False)
                running[future] = waiting.popleft()
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=_LOOK_SECONDS)
                index = running.pop(future)
                answer = future.result()
            except queue.Empty:
                continue
            except KilledWorker:
                watch.refuse_deadly([index], _DEADLY_STARTS)
                waiting.appendleft(index)
                continue
            if isinstance(answer, str):
                raise BpfixError(answer)
            yield tasks[index], pickle.loads(answer)


class _Watch:
    """Asks the scheduler for its workers now and then, and says so when there are none."""

    def __init__(self, client: Any, address: str | None, tasks: Sequence[Task]) -> None:
        self.client, self.address, self.tasks = client, address, tasks
        self.topic = f"bpfix-{client.id}"  # under which workers log each task that they start
        self.n_threads, self.next_look = 0, 0.0
        self.empty_since: float | None = None

    def count_threads(self, running: Iterable[int]) -> int:
        if (now := time.monotonic()) < self.next_look:
            return self.n_threads
        if self.client.status != "running":
            raise ConnectionError
        self.n_threads = sum(self.client.nthreads(callback_timeout=_SILENT_SECONDS).values())
        self.next_look = now + _LOOK_SECONDS
        if self.n_threads:
            self.empty_since = None
        elif self.empty_since is None:
            self.empty_since = now
            notice = f"bpfix: waiting for workers to join {self.address}"
            print("\r\033[K" * sys.stderr.isatty() + notice, file=sys.stderr)  # over a progress bar
        elif now > self.empty_since + _RESTART_SECONDS:
            self.refuse_deadly(running, _DEADLY_STARTS_IF_NONE_LEFT)
        return self.n_threads

    def refuse_deadly(self, unfinished: Iterable[int], n_starts: int) -> None:
        """Dask blames a task for each worker that dies while holding it. But the end of a SLURM job takes
        many at once, and the task passes from one dead worker to the next. So only its starts count here.
        """
        starts = Counter(index for _, index in self.client.get_events(self.topic))
        for index in unfinished:
            if starts[index] >= n_starts:
                place = ", ".join(
                    f"{key}={value}" for key, value in self.tasks[index].cell.source.columns.items()
                )
                raise BpfixError(f"workers keep dying on one task ({place}), perhaps for lack of memory")


def _worker_function(topic: str) -> Callable[[int, bytes], bytes | str]:
    """The function that runs a task on a worker, and returns any error as text.

    It is sent whole, so that even a worker without bpfix can run it, and say so.
    """
    algorithm = ALGORITHM

    def compute(index: int, packed: bytes) -> bytes | str:
        import pickle
        import socket

        from distributed import get_client, get_worker

        host = socket.gethostname()
        try:
            from bpfix import errors, memory
            from bpfix.experiments import tasks
        except Exception as error:
            return f"a worker on {host} cannot import bpfix ({error}); install it on all workers"
        if algorithm != tasks.ALGORITHM:
            return f"a worker on {host} runs another version of bpfix; install the same everywhere"
        get_client().log_event(topic, index)
        try:
            with memory.limited_to(get_worker().memory_manager.memory_limit):
                return pickle.dumps(pickle.loads(packed).compute())
        except Exception as error:
            kind = "" if isinstance(error, errors.BpfixError) else f"{type(error).__name__}: "
            return f"{kind}{error} (on {host})"

    return compute


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.client import ClosedClientError
    except ImportError:
        raise BpfixError('parallel=dask needs the dask extra: pip install ".[dask]"') from None
    disabled = logging.root.manager.disable
    logging.disable()  # Dask logs a traceback for each broken connection
    try:
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise BpfixError(f"cannot reach a Dask scheduler at parallel.address={address}") from None
        try:
            yield client
        except (OSError, CancelledError, ClosedClientError):
            raise BpfixError(f"lost the Dask scheduler at {address}; what was finished is kept") from None
        finally:
            with suppress(OSError):
                client.close(_LOOK_SECONDS)
    finally:
        logging.disable(disabled)
