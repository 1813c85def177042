run_id: de349fb210a49fe43b5f729e
name: smoke
kind: compare_methods
graphs: []
sweep:
  coupling_class:
  - general
  coupling_max:
  - 0.35
  field_max:
  - 0.2
  field_class:
  - uniform
  criterion:
  - bethe_opt
  - chow_liu
  method:
  - mean_field
  - kikuchi
  n_steps: null
n_models: 12
seed: 0
reference: exact
metrics: []
parallel:
  backend: local
  n_jobs: 1
  address: null
cache_dir: cache
graph:
  _target_: bpfix.graphs.complete
  n: 6
models: null
bp:
  n_runs: null
  max_iter: 200
  tol: 1.0e-05
  damping: 0.0
  schedule: random_nodes
  init: random
  precision: auto
mean_field:
  max_iter: 1000
  tol: 1.0e-09
kikuchi:
  max_iter: 3000
  tol: 1.0e-07
