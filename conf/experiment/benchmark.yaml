# @package _global_
# bpfix run experiment=benchmark models.path=FOLDER: methods on model files, against their .MAR and .PR files.
name: benchmark
kind: compare_methods
models:
  path: ???
  sign: null
  states: null
  form: null
  beta: 1.0
sweep:
  method: [bp, trw, mean_field, auto]
n_models: 1  # repeats of each file, with other seeds
bp:
  n_runs: null
  init: uniform
  schedule: auto
reference: auto  # for a file without a .MAR
