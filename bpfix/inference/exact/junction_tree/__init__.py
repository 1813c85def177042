"""Exact inference for spins, by the junction tree algorithm."""
