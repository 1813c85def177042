"""The syntax that BIF and NET share: blocks of `head { body }`, comments, and names in quotes or bare."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bpfix.errors import BpfixError

QUOTED = r'"(?:[^"\\]|\\.)*+"'
_PLAIN = rf'(?:[^{{}}"]++|{QUOTED})'
_BLOCK = re.compile(rf"[\s;]*+(\w+)({_PLAIN}*+)\{{((?:{_PLAIN}|\{{{_PLAIN}*+\}})*+)\}}", re.DOTALL)
_NAME = re.compile(rf'{QUOTED}|[^\s,"]+', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])')
_SAFE = re.compile(r"[\w.+-]+")


class Block(NamedTuple):
    keyword: str  # in lower case
    head: str
    body: str
    start: int  # in the text

    def error(self, text: str, problem: str) -> BpfixError:
        return _error_at(text, self.start, problem)


def without(pattern: str, text: str) -> str:
    """Take out what matches outside quotes. All lines keep their numbers."""

    def replacement(match: re.Match[str]) -> str:
        return match[1] or " " + "\n" * match[0].count("\n")

    return re.sub(f"({QUOTED})|{pattern}", replacement, text, flags=re.MULTILINE | re.IGNORECASE)


def blocks_in(text: str) -> Iterator[Block]:
    position = 0
    while match := _BLOCK.match(text, position):
        yield Block(match[1].lower(), match[2].strip(), match[3], match.start(1))
        position = match.end()
    if rest := text[position:].lstrip("; \t\n"):
        beginning = " ".join(rest[:200].partition("{")[0].split())[:60]
        raise _error_at(
            text, len(text) - len(rest), f"{beginning!r} is no whole block; check its braces and quotes"
        )


def _error_at(text: str, position: int, problem: str) -> BpfixError:
    line = text.count("\n", 0, position) + 1
    return BpfixError(f"line {line}: {problem}")


def names_in(text: str) -> list[str]:
    """Names between commas or, where there are none, between blanks."""
    if '"' in text:
        return [_ESCAPE.sub(r"\1", name[1:-1]) if name[0] == '"' else name for name in _NAME.findall(text)]
    return [name for part in text.split(",") if (name := part.strip())] if "," in text else text.split()


def quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def quoted_if_needed(name: str, safe: re.Pattern[str] = _SAFE) -> str:
    return name if safe.fullmatch(name) else quoted(name)
