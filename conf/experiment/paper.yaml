# @package _global_
# bpfix run experiment=paper: Sec. 4 of the paper, Fig. 1-4.
defaults:
  - override /graph: complete

name: paper
