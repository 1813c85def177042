"""Evidence as text: a table of nodes and states, a UAI evidence file, or `node=state` on the command line."""

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from bpfix.errors import BpfixError
from bpfix.files import Content, StrPath, reading
from bpfix.formats.cells import from_text, is_number, split_line, to_numbers
from bpfix.formats.table import Table, Wanted, find_table
from bpfix.formats.uai_evidence import read_uai_evidence
from bpfix.model import FactorGraph, Model
from bpfix.model.states import SpeltSpin, find_state

Evidence = dict[Hashable, Any]
_NODE = {"node": ("node", "variable", "label", "name")}
_STATE = {"state": ("state", "value", "spin")}
_STATES = {"true": 1, "yes": 1, "false": -1, "no": -1}
_MOST_LIKELIHOODS = 1000  # columns


def read_evidence(path: StrPath, model: Model | None = None) -> Evidence:
    """Each observed node's state or likelihoods. A state is a spin (-1 or +1) or, in a factor graph, a name.

    Given the model, they are checked, and go by its own labels.
    """
    with reading(path) as content:
        return _collected(_findings(content, model), model)


def parse_observations(observations: Iterable[str], model: Model) -> Evidence:
    """The evidence in `node=state`, or in `node=likelihood of state 0,likelihood of state 1,…`."""
    findings: list[tuple[str, Any]] = []
    labels = set(map(str, model.labels))
    for observation in observations:
        # A label may hold an equals sign, and so may a state, as in CO2=>=7.5.
        signs = [sign.start() for sign in re.finditer("=", observation)]
        if not signs:
            raise BpfixError(f"--observe takes node=state, such as wet=1, not {observation!r}")
        sign = next((sign for sign in reversed(signs) if observation[:sign].strip() in labels), signs[0])
        label, state = observation[:sign].strip(), observation[sign + 1 :].strip()
        cells = split_line(state, ",")
        if len(cells) > 1 and state not in model.state_names[model.node_of(label, "the evidence")]:
            findings.append((label, _likelihoods_in(cells, label)))
        else:
            findings.append((label, state_of(state, label, model)))
    return _collected(findings, model)


def _likelihoods_in(cells: list[str], label: str) -> tuple[float, ...]:
    if not all(map(is_number, cells)):
        raise BpfixError(
            f"--observe has {','.join(cells)!r:.60} for node {label!r}, which is neither one state nor "
            "likelihoods; for several nodes, repeat --observe"
        )
    return tuple(to_numbers(pa.array(cells), ",", lambda _: f"a likelihood of node {label!r}").tolist())


def _findings(content: Content, model: Model | None) -> Iterable[tuple[Hashable, Any]]:
    likelihoods = {f"likelihood_{state}": (f"likelihood_{state}",) for state in range(_MOST_LIKELIHOODS)}
    table = find_table(content, Wanted(_NODE, _STATE))
    if table is not None and "likelihood_0" in table.others:
        table = find_table(content, Wanted(_NODE, _STATE | likelihoods))
    if table is not None and ("state" in table.columns or "likelihood_1" in table.columns):
        return _rows(table, model)
    if content.suffix in (".csv", ".tsv", ".parquet"):
        raise BpfixError(
            "found no header line with the columns node, state, or node, likelihood_0, likelihood_1"
        )
    return read_uai_evidence(content.text, model)


def _rows(table: Table, model: Model | None) -> Iterator[tuple[Hashable, Any]]:
    """A row has a state or likelihoods. With neither, its node is not observed."""
    states = table.texts("state") if "state" in table.columns else [""] * len(table)
    columns: list[list[float]] = []
    while (name := f"likelihood_{len(columns)}") in table.columns:
        columns.append(table.numbers(name, blank=-1).tolist())
    for row, label in enumerate(map(from_text, table.texts("node"))):
        likelihoods = [column[row] for column in columns]
        while likelihoods and likelihoods[-1] == -1:  # the node has fewer states than others
            likelihoods.pop()
        if states[row] and likelihoods:
            raise BpfixError(f"{table.where(row)} has both a state and likelihoods")
        try:
            if states[row] or likelihoods:
                yield label, tuple(likelihoods) or state_of(from_text(states[row]), label, model)
        except BpfixError as error:
            raise BpfixError(f"{table.where(row)}: {error}") from None


def state_of(text: str, label: Hashable, model: Model | None) -> Any:
    """A factor graph's name for the state, or a spin. Without a model, it has to serve as either."""
    if isinstance(model, FactorGraph):
        node = model.node_of(label, "the evidence")
        return model.state_names[node][find_state(text, model.state_names[node], model.labels[node])]
    number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if is_number(text) else None
    spin = (1 if number == 1 else -1) if number in (-1, 0, 1) else _STATES.get(text.lower())
    if model is None:
        return text if spin is None else SpeltSpin(spin, text)
    if spin is None:
        raise BpfixError(f"node {label!r} has the state {text[:40]!r}, but the states are 1, and 0 or -1")
    return spin


def _collected(findings: Iterable[tuple[Hashable, Any]], model: Model | None) -> Evidence:
    evidence: Evidence = {}
    for name, finding in findings:
        label = model.labels[model.node_of(name, "the evidence")] if model else name
        if evidence.setdefault(label, finding) != finding:
            raise BpfixError(
                f"the evidence has probability zero: node {label!r} is observed in both states "
                f"{evidence[label]} and {finding}"
            )
    return evidence
