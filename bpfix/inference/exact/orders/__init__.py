"""Elimination orders of a graph, from which junction trees and contraction trees both start."""
