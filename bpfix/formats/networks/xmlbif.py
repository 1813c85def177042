"""XMLBIF. In a table, the last parent changes faster than the first, and the variable fastest."""

import math
from collections.abc import Iterator
from html import escape
from xml.etree import ElementTree

import numpy as np

from bpfix.errors import BpfixError
from bpfix.formats.networks.declarations import Declarations, families_of, probabilities_in
from bpfix.formats.parsing import parsing
from bpfix.model import FactorGraph, Model


def read(data: bytes) -> FactorGraph:
    with parsing("XML"):
        root = ElementTree.fromstring(data.removeprefix("\N{BYTE ORDER MARK}".encode()).lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].upper()
    network = Declarations()
    for variable in root.iter("VARIABLE"):
        label, kind = _text(variable, "NAME"), variable.get("TYPE", variable.get("type", "nature"))
        if kind.lower() in ("decision", "utility"):
            raise BpfixError(f"variable {label!r} is a {kind} node, but only chance nodes can be read")
        network.add_variable(label, _texts(variable, "OUTCOME") or _texts(variable, "VALUE"))
    for definition in [*root.iter("DEFINITION"), *root.iter("PROBABILITY")]:  # the second is its older name
        label, parents = _text(definition, "FOR"), _texts(definition, "GIVEN")
        shape = network.shape_of(label, parents)
        numbers = probabilities_in(" ".join(_texts(definition, "TABLE")), label, math.prod(shape))
        network.add_table(label, parents, np.reshape(numbers, shape))
    return network.model("XMLBIF file")


def _texts(element: ElementTree.Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def _text(element: ElementTree.Element, tag: str) -> str:
    if len(texts := _texts(element, tag)) != 1:
        raise BpfixError(f"a {element.tag} needs one {tag}, but has {texts or 'none'}")
    return texts[0]


def lines_of(model: Model) -> Iterator[str]:
    def elements(tag: str, *texts: str) -> Iterator[str]:
        return (f"  <{tag}>{escape(text, quote=False)}</{tag}>\n" for text in texts)

    families = families_of(model)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n'
    for one in families:
        yield '<VARIABLE TYPE="nature">\n'
        yield from elements("NAME", one.label)
        yield from elements("OUTCOME", *one.states)
        yield "</VARIABLE>\n"
    for one in families:
        yield "<DEFINITION>\n"
        yield from elements("FOR", one.label)
        yield from elements("GIVEN", *one.parents)
        yield from elements("TABLE", " ".join(one.rows(" ")))
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
