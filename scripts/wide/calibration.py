"""Do the error estimates hold? python scripts/wide/calibration.py [--models 500] [--effort 1] [--seed 0]"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from families import FAMILIES, LARGE_FAMILIES, NARROW
from joblib import Parallel, delayed

import bpfix


def measure(index: int, large: bool, method: str, seed: int, effort: float) -> dict[str, Any]:
    families = LARGE_FAMILIES if large else FAMILIES
    family = families[index % len(families)]
    model, truth = family(np.random.default_rng([seed, index]))
    options = {"auto": NARROW | {"effort": effort}, "repair": NARROW}.get(method, {"effort": effort})
    start = time.perf_counter()
    result = bpfix.infer(model, method, seed=index, **options)
    return {
        "index": index,
        "family": family.__name__,
        "nodes": model.n_nodes,
        "strongest": np.abs(model.couplings).max(),
        "method": result.method,
        "rungs": result.rungs,
        "converged": result.converged,
        "error": 2 * np.abs(result.marginals - truth.marginals).mean(),
        "estimate": result.error,
        "log Z off": abs(result.log_z - truth.log_z),
        "log Z estimate": result.log_z_error,
        "seconds": time.perf_counter() - start,
    }


def summarise(rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "models": len(rows),
        "converged": rows["converged"].sum(),
        "median error": rows["error"].median(),
        "largest error": rows["error"].max(),
        "over 3 estimates": rows["is_under"].sum(),
        "largest log Z off": rows["log Z off"].max(),
        "log Z over 3 estimates": rows["log_z_is_under"].sum(),
        "mean seconds": rows["seconds"].mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--large", action="store_true", help="models of 400 to 3,000 nodes")
    args = parser.parse_args()
    jobs = (
        delayed(measure)(index, args.large, args.method, args.seed, args.effort)
        for index in range(args.models)
    )
    rows = pd.DataFrame(Parallel(-1)(jobs))
    rounding = 1e-9  # of the known answers
    rows["is_under"] = rows["converged"] & (rows["error"] > 3 * rows["estimate"] + rounding)
    rows["log_z_is_under"] = rows["converged"] & (
        rows["log Z off"] > 3 * rows["log Z estimate"] + 1000 * rounding
    )
    groups = dict(list(rows.groupby("family", sort=False))) | {"all": rows}
    print(
        pd.DataFrame([summarise(part) for part in groups.values()], list(groups)).to_string(
            float_format="%.2g"
        )
    )
    notable = rows["is_under"] | rows["log_z_is_under"] | (rows["error"] > 0.01) | ~rows["converged"]
    print(rows[notable].iloc[:, :-2].to_string(float_format="%.2g", index=False))
