backend: dask
address: ???  # of a running scheduler, such as tcp://localhost:8786
n_jobs: -1  # all of its workers
