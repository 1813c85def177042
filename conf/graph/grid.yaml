_target_: bpfix.graphs.grid
rows: 5
cols: 5
