_target_: bpfix.graphs.complete
n: 10
