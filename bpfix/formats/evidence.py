"""Evidence as text: a table of nodes and states, a UAI evidence file, or `node=state` on the command line."""

from collections.abc import Hashable, Iterable
from typing import Any

import pyarrow as pa

from bpfix.errors import BpfixError
from bpfix.files import Content, StrPath, reading
from bpfix.formats.cells import from_text, is_number, split_line, to_numbers
from bpfix.formats.table import Table, Wanted, find_table
from bpfix.formats.uai_evidence import read_uai_evidence
from bpfix.model import Model
from bpfix.model.evidence import NodeFinder

Evidence = dict[Hashable, Any]
_NODE = {"node": ("node", "variable", "label", "name")}
_HARD = Wanted(_NODE | {"state": ("state", "value", "spin")}, {})
_SOFT = Wanted(_NODE | {name: (name,) for name in ("likelihood_0", "likelihood_1")}, {})
_STATES = {"true": 1, "yes": 1, "false": -1, "no": -1}


def read_evidence(path: StrPath, model: Model | None = None) -> Evidence:
    """Each observed node's spin (-1 or +1) or pair of likelihoods; given the model, by its own labels."""
    with reading(path) as content:
        return _collected(_findings(content, model), model)


def parse_observations(observations: Iterable[str], model: Model) -> Evidence:
    """The evidence in `node=state`, or in `node=likelihood of state 0,likelihood of state 1`."""
    findings: list[tuple[str, Any]] = []
    for observation in observations:
        label, equals, state = (part.strip() for part in observation.rpartition("="))
        if not equals:
            raise BpfixError(f"--observe takes node=state, such as wet=1, not {observation!r}")
        cells = split_line(state, ",")
        if len(cells) == 2:
            findings.append(
                (label, tuple(to_numbers(pa.array(cells), ",", lambda _: "a likelihood").tolist()))
            )
        else:
            findings.append((label, spin_of(state, f"node {label!r}")))
    return _collected(findings, model)


def _findings(content: Content, model: Model | None) -> Iterable[tuple[Hashable, Any]]:
    table = find_table(content, Wanted(_NODE, {**_HARD.required, **_SOFT.required}))
    if table is not None and ("state" in table.columns or set(_SOFT.required) <= set(table.columns)):
        return _rows(table)
    if content.suffix in (".csv", ".tsv", ".parquet"):
        raise BpfixError(f"found no header line with the columns {_HARD}, or {_SOFT}")
    return read_uai_evidence(content.text, model)


def _rows(table: Table) -> Iterable[tuple[Hashable, Any]]:
    """A row has a state or two likelihoods. With neither, its node is not observed."""
    n_rows = len(table)
    states = table.texts("state") if "state" in table.columns else [""] * n_rows
    is_soft = set(_SOFT.required) <= set(table.columns)
    likelihoods = (
        [table.numbers(f"likelihood_{state}", blank=-1).tolist() for state in (0, 1)] if is_soft else []
    )
    for row, label in enumerate(map(from_text, table.texts("node"))):
        pair = tuple(column[row] for column in likelihoods)
        has_pair = set(pair) not in (set(), {-1})
        if states[row] and has_pair:
            raise BpfixError(f"{table.where(row)} has both a state and likelihoods")
        if states[row] or has_pair:
            yield label, pair if has_pair else spin_of(states[row], f"{table.where(row)}: node {label!r}")


def spin_of(state: str, subject: str) -> int:
    number = float(state.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if is_number(state) else None
    if number in (-1, 0, 1):
        return 1 if number == 1 else -1
    if state.lower() not in _STATES:
        raise BpfixError(f"{subject} has the state {state[:40]!r}, but the states are 1, and 0 or -1")
    return _STATES[state.lower()]


def _collected(findings: Iterable[tuple[Hashable, Any]], model: Model | None) -> Evidence:
    evidence: Evidence = {}
    find = NodeFinder(model.labels) if model else None
    for name, finding in findings:
        label = model.labels[find(name, "the evidence")] if model and find else name
        if evidence.setdefault(label, finding) != finding:
            raise BpfixError(f"the evidence has probability zero: node {label!r} is observed in both states")
    return evidence
