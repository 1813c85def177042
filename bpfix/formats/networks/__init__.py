"""The files of Bayesian networks: BIF, XMLBIF and Hugin's NET.

bif, xmlbif, net   a reader and a writer for each
blocks             the braces, quotes and lists of BIF and NET
declarations       what all three declare, checked as it comes

pgmpy's readers take seconds to import and are slow on large networks, and pyAgrum is a large binary.
"""
