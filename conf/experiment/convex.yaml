# @package _global_
# bpfix run experiment=convex: convex, tree-reweighted and loopy BP on grids.
name: convex
kind: compare_methods
graphs:
  - {_target_: bpfix.graphs.grid, rows: 5, cols: 5}
  - {_target_: bpfix.graphs.grid, rows: 10, cols: 10}
sweep:
  method: [bp, convex, trw]
