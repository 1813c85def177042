# @package _global_
# bpfix run experiment=grid: Appendix C of the paper, the same sweep on a 5×5 grid.
defaults:
  - override /graph: grid

name: grid
