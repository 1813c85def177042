"""Compiling a kernel, and keeping Numba's files of its machine code fit to be loaded.

Numba notices an edit to a kernel's own file, but not to one that it calls into, and it runs a damaged file.
So a kernel is cached under a name that holds the hash of all its sources, and each file ends in its checksum.
"""

import contextlib
import hashlib
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from bpfix.sources import digest, digest_of, sources_behind

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class MachineCode:
    """A kernel in one arithmetic, with files of its own: workers may compile others at the same time."""

    n_loaded = 0  # how often this process has had to compile or load some

    def __init__(self, function: Any, arithmetic: Any) -> None:
        self.name = f"{function.__name__}_{digest(function.__module__, str(arithmetic))[:8]}_"
        self.n_signatures = 0
        renamed = FunctionType(function.__code__, function.__globals__)
        renamed.__qualname__ = self.name + _source_version(function.__module__)  # this names the files
        compile_it: Any = partial(numba.njit, renamed, nogil=True, error_model="numpy")
        try:
            self.dispatcher = compile_it(cache=True)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            self.dispatcher = compile_it()
        self._discard_unsound_files(renamed.__qualname__)

    def run(self, arguments: tuple[Any, ...]) -> Any:
        try:
            return self.dispatcher(*arguments)
        except OSError as error:
            if error.errno is None:  # not the system's, but such as a signal handler's TimeoutError
                raise
            return self.dispatcher(*arguments)  # the disk has no room for the code, which is compiled anyway
        finally:
            if self.n_signatures < len(self.dispatcher.overloads):
                self.n_signatures = len(self.dispatcher.overloads)
                MachineCode.n_loaded += 1
                self._seal_files()

    def _discard_unsound_files(self, current_name: str) -> None:
        """An index and its code belong together, so one outdated or damaged file takes all with it."""
        with contextlib.suppress(OSError):  # another process is at it too
            if not all(current_name in path.name and _is_sealed(path.read_bytes()) for path in self._files()):
                for path in self._files():
                    path.unlink(missing_ok=True)

    def _seal_files(self) -> None:
        """Add the checksums to new files. They are pickles, whose readers ignore what follows."""
        for path in self._files():
            with contextlib.suppress(OSError), path.open("r+b") as file:
                if not _is_sealed(content := file.read()):
                    file.write(hashlib.sha256(content).digest())

    def _files(self) -> list[Path]:
        folder = self.dispatcher.stats.cache_path
        return list(Path(folder).glob(f"*.{self.name}*.nb[ic]")) if folder else []


@cache
def _source_version(module: str) -> str:
    return digest_of(sources_behind(module))


def _is_sealed(content: bytes) -> bool:
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() == content[-_CHECKSUM_BYTES:]
