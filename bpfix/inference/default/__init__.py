"""The only place that decides how a model is solved. Marginals and all other questions ask it.

pieces         the independent parts of a model, and which of them are solved exactly
approximation  for each of the others, the method that short trials show to work
marginals      `auto`, the default method; `joining` makes one result of the pieces' results
"""
