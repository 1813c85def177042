run_id: e043b24a999d83d72c5b5461
name: grid
kind: edge_removal
graphs: []
sweep:
  coupling_class:
  - attractive
  - general
  coupling_max:
  - 0.1
  - 0.2
  - 0.3
  - 0.4
  - 0.5
  - 0.6
  - 0.7
  - 0.8
  - 0.9
  - 1.0
  - 1.1
  - 1.2
  - 1.3
  - 1.4
  - 1.5
  - 1.6
  - 1.7
  - 1.8
  - 1.9
  - 2.0
  field_max:
  - 0.2
  - 0.5
  criterion:
  - bethe_opt
  - chow_liu
  method:
  - bp
  - repair
n_models: 200
seed: 0
bp:
  n_runs: 100
  max_iter: 1000
  tol: 1.0e-05
  damping: 0.0
  schedule: random
  init: random
  precision: auto
repair:
  max_width: null
  max_clamped: null
parallel:
  backend: local
  n_jobs: -1
  address: null
cache_dir: cache
graph:
  _target_: bpfix.graphs.grid
  rows: 5
  cols: 5
