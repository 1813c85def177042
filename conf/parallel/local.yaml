backend: local
n_jobs: -1  # all cores
