# @package _global_
# bpfix run experiment=methods: every method on the same models.
name: methods
kind: compare_methods
graphs:  # each with a budget for repair that is far too small to be exact
  - {_target_: bpfix.graphs.complete, n: 10, repair: {max_width: 2, max_clamped: 3}}
  - {_target_: bpfix.graphs.complete, n: 20, repair: {max_width: 4, max_clamped: 6}}
  - {_target_: bpfix.graphs.grid, rows: 10, cols: 10, repair: {max_width: 4, max_clamped: 4}}
sweep:
  method: [bp, convex, bethe_opt_tree, chow_liu_tree, prune, repair]
n_models: 50
