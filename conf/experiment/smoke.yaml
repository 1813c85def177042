# @package _global_
# bpfix run experiment=smoke: a small corner of the paper's sweep, in seconds.
defaults:
  - override /graph: complete

name: smoke
sweep:
  coupling_max: [0.2, 0.6, 1.0, 2.0]
n_models: 5
bp:
  n_runs: 16
  max_iter: 200
