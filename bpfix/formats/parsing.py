"""What another library's parser raises, as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from bpfix.errors import BpfixError


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    try:
        yield
    except (BpfixError, UnicodeDecodeError, MemoryError):
        raise
    except Exception as error:  # these parsers raise whatever their code trips over
        cause = " ".join(str(error).split())[:200]
        raise BpfixError(f"cannot read it as {kind}: {type(error).__name__}: {cause}") from None
