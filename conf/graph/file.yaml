# The graph of a UAI file or an edge table; its potentials are not used.
_target_: bpfix.formats.read_graph
path: ???
