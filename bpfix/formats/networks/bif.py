"""The Bayesian Interchange Format. A table is a row for each state of the parents, or one flat list."""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from bpfix.arrays import Floats
from bpfix.errors import BpfixError, warn
from bpfix.formats.networks.blocks import QUOTED, blocks_in, names_in, quoted_if_needed, without
from bpfix.formats.networks.declarations import Declarations, families_of, probabilities_in
from bpfix.model import FactorGraph, Model
from bpfix.model.bayesian import LEAST_SLACK
from bpfix.model.states import find_state

_COMMENT = r"//.*|/\*(?s:.*?)\*/|^[ \t]*[#%].*"
_PROPERTY = r'(?:^|(?<=[{;/]))[ \t]*+property\s++(?![,}])(?:"[^"\n]*"|[^;])*+;'  # it may hold // or braces
_TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*)\}[\s;]*", re.IGNORECASE | re.DOTALL)
_ENTRY = re.compile(rf'\s*+(?:\(((?:[^)"]++|{QUOTED})*+)\)|(table|default)\b)([^;(]*+)[;\s]*+', re.IGNORECASE)
_BARE = re.compile(r"(?!.*//)(?![#%])[\w.+<>=/-]+")  # names that need no quotes


def read(text: str) -> FactorGraph:
    text = without(f"{_PROPERTY}|{_COMMENT}", text)
    network, blocks = Declarations(), list(blocks_in(text))
    for block in blocks:
        if block.keyword == "variable":
            _read_variable(network, " ".join(names_in(block.head)), block.body)
        elif block.keyword not in ("network", "probability"):
            raise block.error(text, f"a block is a network, variable or probability, not {block.keyword!r}")
    for block in blocks:
        if block.keyword == "probability":
            child, _, parents = block.head.removeprefix("(").removesuffix(")").partition("|")
            if not (members := names_in(child) + names_in(parents)):
                raise block.error(text, "this table names no variable")
            label, *others = members
            network.add_table(label, others, _read_table(network, label, others, block.body))
    return network.model("BIF file")


def _read_variable(network: Declarations, label: str, body: str) -> None:
    if not (declared := _TYPE.fullmatch(body)):
        raise BpfixError(f"variable {label!r} needs a line such as `type discrete [ 2 ] {{ yes, no }};`")
    names = names_in(declared[2])
    if str(len(names)) != declared[1]:
        raise BpfixError(
            f"variable {label!r} declares {declared[1]:.20} states, but names {len(names)}: {names!s:.80}"
        )
    network.add_variable(label, names)


def _read_table(network: Declarations, label: str, parents: list[str], body: str) -> Floats:
    shape, position = network.shape_of(label, parents), 0
    rows: dict[tuple[int, ...], list[float]] = {}
    others: dict[str, str] = {}
    while entry := _ENTRY.match(body, position):
        position = entry.end()
        key = entry[2].lower() if entry[2] else _parent_states(network, label, parents, entry[1])
        if key in rows or key in others:
            raise BpfixError(
                f"the table of variable {label!r} has `{entry[2] or entry[1].strip():.60}` twice"
            )
        if isinstance(key, str):
            others[key] = entry[3]
        else:
            rows[key] = probabilities_in(entry[3], label, shape[-1], f"the row ({entry[1].strip():.60})")
    if rest := body[position:].split():
        raise BpfixError(f"the table of variable {label!r} has {rest[0]!r:.40} where a row should start")

    if "table" in others:
        table = _flat_table(label, others["table"], shape)
    elif "default" in others:
        table = np.full(shape, probabilities_in(others["default"], label, shape[-1], "the default"))
    elif len(rows) < math.prod(shape[:-1]):
        missing = next(key for key in itertools.product(*map(range, shape[:-1])) if key not in rows)
        names = ", ".join(str(network.states[parent][k]) for parent, k in zip(parents, missing, strict=True))
        raise BpfixError(
            f"the table of variable {label!r} " + (f"has no row for ({names})" if parents else "is empty")
        )
    else:
        table = np.empty(shape)
    for key, row in rows.items():
        table[key] = row
    return table


def _parent_states(network: Declarations, label: str, parents: list[str], text: str) -> tuple[int, ...]:
    names = [text.strip()] if len(parents) == 1 and not {'"', ","} & set(text) else names_in(text)
    if len(names) != len(parents):
        raise BpfixError(f"variable {label!r} has {len(parents)} parents, but a row for ({text.strip():.60})")
    try:
        return tuple(
            find_state(name, network.states[parent], parent, by_number=False)
            for name, parent in zip(names, parents, strict=True)
        )
    except BpfixError as error:
        raise BpfixError(f"in the table of variable {label!r}: {error}") from None


def _flat_table(label: str, text: str, shape: tuple[int, ...]) -> Floats:
    """The variable's own state changes slowest, as pgmpy and JavaBayes have it."""
    numbers = np.array(probabilities_in(text, label, math.prod(shape)))
    slowest, fastest = np.moveaxis(numbers.reshape(shape[-1], *shape[:-1]), 0, -1), numbers.reshape(shape)
    if _sums_to_one(slowest) or not _sums_to_one(fastest):
        return slowest
    warn(f"the table of variable {label!r} sums to 1 only if its own state changes fastest; read so")
    return fastest


def _sums_to_one(table: Floats) -> bool:
    return bool(np.abs(table.sum(axis=-1) - 1).max() <= LEAST_SLACK)


def lines_of(model: Model) -> Iterator[str]:
    def listed(names: list[str] | tuple[str, ...]) -> str:
        return ", ".join(quoted_if_needed(name, _BARE) for name in names)

    families = families_of(model)
    yield "network unknown {\n}\n"
    for one in families:
        yield f"variable {listed([one.label])} {{\n"
        yield f"  type discrete [ {len(one.states)} ] {{ {listed(one.states)} }};\n}}\n"
    for one in families:
        yield f"probability ( {listed([one.label])}{' | ' * bool(one.parents)}{listed(one.parents)} ) {{\n"
        for states, row in zip(itertools.product(*one.parent_states), one.rows(", "), strict=True):
            yield f"  ({listed(states)}) {row};\n" if states else f"  table {row};\n"
        yield "}\n"
