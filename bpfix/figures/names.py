"""What the figures call graphs, ensembles, criteria and metrics."""

import re
from typing import NamedTuple

import pandas as pd

J_HAT, L1 = r"$\hat{J}$", r"$\ell_1$"
COUPLING_LABEL = f"coupling strength {J_HAT}"
ERROR_LABEL = f"{L1} error of the marginals"
METRICS = {
    "l1_error": f"{L1} error",
    "log_z_error": "error of log Z",
    "converged": "share of runs that converged",
    "max_error": f"{L1} error of the worst node",
    "kl": "KL divergence (nats)",
    "edge_error": f"{L1} error of the edge marginals",
    "log_z_bias": "signed error of log Z (converged runs only)",
    "n_fixed_points": "distinct fixed points",
}
_COUPLINGS = {
    "attractive": "attractive",
    "general": "general",
    "gaussian": "Gaussian",
    "binary": "±J",
    "constant": "constant",
}
_LAWS = {"attractive": "J ∈ [0, Ĵ]", "general": "J ∈ [−Ĵ, Ĵ]", "gaussian": "J ~ N(0, Ĵ²)", "binary": "J = ±Ĵ"}
_FIELDS = {"uniform": "θ ∈ [−{0:g}, {0:g}]", "gaussian": "θ ~ N(0, {0:g}²)", "constant": "θ = {0:g}"}


class GraphName(NamedTuple):
    title: str
    family: str = ""  # graphs that differ in size alone
    n_nodes: int = 0


def graph_name(name: str) -> GraphName:
    if match := re.fullmatch(r"complete(\d+)", name):
        return GraphName(f"complete graph, {match[1]} nodes", "complete graphs", int(match[1]))
    if match := re.fullmatch(r"grid(\d+)x(\d+)", name):
        return GraphName(f"{match[1]}×{match[2]} grid", "grids", int(match[1]) * int(match[2]))
    if match := re.fullmatch(r"regular(\d+)d(\d+)s\d+", name):
        return GraphName(
            f"{match[2]}-regular graph, {match[1]} nodes", f"{match[2]}-regular graphs", int(match[1])
        )
    if match := re.fullmatch(r"erdos_renyi(\d+)p(.+)s\d+", name):
        return GraphName(
            f"random graph, {match[1]} nodes, p = {match[2]}", f"random graphs, p = {match[2]}", int(match[1])
        )
    return GraphName(plain(name))


def plain(text: object) -> str:
    """A user's text, which matplotlib must not take for a formula."""
    return str(text).replace("$", r"\$")


def function_name(path: str) -> str:
    return path.rpartition(".")[2]


def couplings(coupling_class: str) -> str:
    return _COUPLINGS.get(coupling_class, function_name(coupling_class))


def ensemble(rows: pd.DataFrame) -> str:
    """The graph and the coupling class of some rows, for a title."""
    coupling_class = rows["coupling_class"].iloc[0]
    law = _LAWS.get(coupling_class, "J = Ĵ" if coupling_class == "constant" else "scaled by Ĵ")
    name = couplings(coupling_class)
    start = name if "." in coupling_class else name[0].upper() + name[1:]
    return f"{start} couplings ({law}) on the {graph_name(rows['graph'].iloc[0]).title}"


def fields(field_class: str, field_max: float) -> str:
    layout = _FIELDS.get(field_class, f"θ = {{0:g}} · {function_name(field_class)}")
    return layout.format(field_max) if field_max else "θ = 0"


def criterion(name: str) -> str:
    """The paper's spelling of a built-in criterion, and the function's name for a user's."""
    return function_name(name) if "." in name else name.upper().replace("_", "-")


def metric(column: str) -> str:
    return METRICS.get(column, column)


def further_metrics(summary: pd.DataFrame) -> list[str]:
    """The metrics that the run was asked for, beyond the usual ones."""
    with_errors = [name.removesuffix("_sem") for name in summary if name.endswith("_sem")]
    return [name for name in with_errors if name not in ("l1_error", "log_z_error")]
