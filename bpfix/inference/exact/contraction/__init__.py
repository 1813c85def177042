"""Exact inference for any tables, by a contraction tree.

leaves, tree              the tables, simplified; and the order in which they are multiplied
search, annealing, costs  finding a cheap tree
slicing, schedule         fitting it into the memory
planning                  all of the above, for a model and a budget
products, passes, running following the plan, up the tree and down again
questions, decoding       marginals, samples and best states; `impossible` says why there are none
"""
