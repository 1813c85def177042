_target_: bpfix.graphs.erdos_renyi
n: 20
p: 0.2
seed: 0
