"""Hugin's NET format. In a table, the last parent changes faster than the first, and the variable fastest."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bpfix.errors import BpfixError
from bpfix.formats.networks.blocks import (
    QUOTED,
    Block,
    blocks_in,
    names_in,
    quoted,
    quoted_if_needed,
    without,
)
from bpfix.formats.networks.declarations import Declarations, families_of, probabilities_in
from bpfix.model import FactorGraph, Model

_COMMENT = r"%.*|^[ \t]*(?:#|//).*"
_ATTRIBUTE = re.compile(rf'[\s;]*+([^=;"]*+)=((?:[^;"]++|{QUOTED})*+)', re.DOTALL)
# Hugin may put the whole network into a class, which starts with its attributes.
_CLASS = re.compile(rf'\s*class\s+\S+\s*\{{(?:\s*+\w++\s*=(?:[^;"]++|{QUOTED})*+;)*+')
_NO_BRACKETS = str.maketrans("()", "  ")


def read(text: str) -> FactorGraph:
    text = without(_COMMENT, text)
    if wrapper := _CLASS.match(text):
        text = "\n" * wrapper[0].count("\n") + text[wrapper.end() :].rstrip().removesuffix("}")
    network, blocks = Declarations(), list(blocks_in(text))
    for block in blocks:
        if block.keyword in ("node", "discrete"):
            label = " ".join(names_in(block.head)[block.keyword == "discrete" :])
            network.add_variable(label, _state_names(block, label))
        elif block.keyword not in ("net", "potential"):
            found = f"{block.keyword} {block.head}"
            raise block.error(text, f"only discrete chance nodes can be read, not {found!r:.60}")
    for block in blocks:
        if block.keyword == "potential":
            child, _, given = block.head.removeprefix("(").removesuffix(")").partition("|")
            label, parents = " ".join(names_in(child)), names_in(given)
            shape = network.shape_of(label, parents)
            numbers = _attribute(block, "data", label).translate(_NO_BRACKETS)
            table = np.reshape(probabilities_in(numbers, label, math.prod(shape)), shape)
            network.add_table(label, parents, table)
    return network.model("NET file")


def _state_names(block: Block, label: str) -> list[str]:
    """Hugin leaves them empty where the states are numbers, or intervals between numbers."""
    names = names_in(_attribute(block, "states", label).strip().removeprefix("(").removesuffix(")"))
    if any(names) or not names:
        return names
    values = _attribute(block, "state_values", label).translate(_NO_BRACKETS).split()
    return values if len(values) == len(names) else [f"{low} to {high}" for low, high in pairwise(values)]


def _attribute(block: Block, name: str, label: str) -> str:
    position = 0
    while attribute := _ATTRIBUTE.match(block.body, position):
        if attribute[1].strip().lower() == name:
            return attribute[2]
        position = attribute.end()
    raise BpfixError(f"variable {label!r} has no `{name} = (…);`")


def lines_of(model: Model) -> Iterator[str]:
    families = families_of(model)
    yield "net {\n}\n"
    for one in families:
        states = " ".join(map(quoted, one.states))
        yield f"node {quoted_if_needed(one.label)} {{\n  states = ({states});\n}}\n"
    for one in families:
        rows = [f"({row})" for row in one.rows(" ")]
        for count in reversed(one.table.shape[:-1]):
            rows = [
                "(" + "\n    ".join(rows[first : first + count]) + ")" for first in range(0, len(rows), count)
            ]
        given = " | " * bool(one.parents) + " ".join(map(quoted_if_needed, one.parents))
        yield f"potential ({quoted_if_needed(one.label)}{given}) {{\n  data = {rows[0]};\n}}\n"
