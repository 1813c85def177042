"""Sweeps: config → tasks → fan-out → cache → tables. `load_results` opens what a run wrote."""

from bpfix.experiments.store import Results, load_results

__all__ = ["Results", "load_results"]
