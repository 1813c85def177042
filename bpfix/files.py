"""Reading files, and writing files so that no reader ever sees half of one."""

import errno
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from bpfix.errors import BpfixError

StrPath = str | os.PathLike[str]
LARGEST_FILE = 10**9  # bytes, unpacked; a UAI file of a million variables has about a tenth of this
STANDARD_STREAM = "-"
_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 20  # bytes; `read` reserves as many as it is asked for
_FENCE = re.compile(r"^[ \t]*```+[ \t]*\w*[ \t]*$", re.MULTILINE)
_TABLE_RULE = re.compile(r"^(?=[ \t|:-]+$)(?=.*\|).*--.*", re.MULTILINE)  # such as |---|:--|


class Content(NamedTuple):
    """A file's bytes, unpacked."""

    data: bytes
    suffix: str  # in lower case, and without .gz

    @property
    def text(self) -> str:
        """Markdown's fences and the rules of its tables come along with pasted text, and are left empty."""
        text = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8-sig").read()
        text = _FENCE.sub("", text) if "```" in text else text
        return _TABLE_RULE.sub("", text) if "|" in text else text


def suffix_of(path: StrPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def reading(path: StrPath) -> Iterator[Content]:
    """Read a file, or standard input for "-", and put its name in front of every complaint about it."""
    is_standard = os.fspath(path) == STANDARD_STREAM
    name = "standard input" if is_standard else path
    try:
        if not is_standard:
            require_within_limit(Path(path).stat().st_size)
        with nullcontext(sys.stdin.buffer) if is_standard else Path(path).open("rb") as file:
            data = _read_within_limit(file)
        if data.startswith(_GZIP):
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
        yield Content(data, suffix_of(path))
    except UnicodeDecodeError:
        raise BpfixError(f"{name}: this is not UTF-8 text; save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BpfixError(f"{name}: the gzip file is damaged or cut short") from None
    except BpfixError as error:
        raise BpfixError(f"{name}: {error}") from None


def require_within_limit(n_bytes: int) -> None:
    if n_bytes > LARGEST_FILE:
        raise BpfixError(f"the file, unpacked, is larger than the limit of {LARGEST_FILE / 1e9:g} GB")


def _read_within_limit(file: Any) -> bytes:
    data = io.BytesIO()
    while chunk := file.read(_CHUNK):
        data.write(chunk)
        require_within_limit(data.tell())
    return data.getvalue()


@contextmanager
def writing(path: StrPath) -> Iterator[Path]:
    """A temporary path, whose content goes to `path` once the block ends without an error.

    A file is replaced, and keeps its owner and permissions. A stream, such as /dev/stdout, is written to.
    """
    try:
        stream = _stream_behind(Path(path))
        with _replacing(Path(path).resolve()) if stream is None else _appending(stream) as temporary:
            yield temporary
    except TimeoutError:  # a time limit of the caller's
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OSError(error.errno, f"cannot write: {cause}", str(path)) from None


def _stream_behind(path: Path) -> int | Path | None:
    """The descriptor of this process that a path stands for, or else the path if it is no plain file."""
    while path.exists():
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            return None if path.is_file() else path
        path = path.parent / path.readlink()
    return None


@contextmanager
def _appending(stream: int | Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, "content")
        yield temporary
        with temporary.open("rb") as source, open(stream, "wb", closefd=isinstance(stream, Path)) as target:
            shutil.copyfileobj(source, target)


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if target.exists():
            if not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, "the file is read-only")
            old = target.stat()
            temporary.touch(0o600)
            with suppress(PermissionError, AttributeError):  # only root may give a file away; Windows nobody
                os.chown(temporary, old.st_uid, old.st_gid)
            temporary.chmod(old.st_mode)
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_lines(path: StrPath, lines: Iterable[str]) -> None:
    """Gzipped if the name ends in .gz."""
    open_text: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    with writing(path) as temporary, open_text(temporary, "wt", encoding="utf-8") as file:
        file.writelines(lines)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: StrPath, data: bytes) -> None:
    with writing(path) as temporary:
        temporary.write_bytes(data)
