"""Reading text, and writing files so that no reader ever sees half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bpfix.errors import BpfixError

StrPath = str | os.PathLike[str]
LARGEST_FILE = 10**9  # bytes; a UAI file of a million variables has about a tenth of this


@contextmanager
def reading(path: StrPath) -> Iterator[Path]:
    """Put the file's name in front of every complaint about it."""
    try:
        if Path(path).stat().st_size > LARGEST_FILE:
            raise BpfixError(f"the file is larger than the limit of {LARGEST_FILE / 1e9:g} GB")
        yield Path(path)
    except UnicodeDecodeError:
        raise BpfixError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except BpfixError as error:
        raise BpfixError(f"{path}: {error}") from None


@contextmanager
def writing(path: StrPath) -> Iterator[Path]:
    """A temporary path that replaces `path` once the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must not be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OSError(error.errno, f"cannot write: {cause}", str(path)) from None


def write_text(path: StrPath, text: str) -> None:
    with writing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
