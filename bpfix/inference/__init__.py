"""Inference algorithms: each takes an `IsingModel` and returns a frozen result."""
