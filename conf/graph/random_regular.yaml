_target_: bpfix.graphs.random_regular
n: 20
degree: 3
seed: 0
