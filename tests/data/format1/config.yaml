run_id: 3a093dd5afd279eb1cfb4256
name: smoke
kind: edge_removal
graphs: []
sweep:
  coupling_class:
  - attractive
  coupling_max:
  - 1.0
  field_max:
  - 0.2
  criterion:
  - bethe_opt
  - chow_liu
  method:
  - bp
  - repair
n_models: 2
seed: 0
bp:
  n_runs: 16
  max_iter: 200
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
  n_jobs: 1
  address: null
cache_dir: cache
graph:
  _target_: bpfix.graphs.complete
  n: 4
