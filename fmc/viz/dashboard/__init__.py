"""The live dashboard.

A `Monitor` steps a search and computes its chart data. A `Runner` drives one monitor on a worker
thread. A `Page` sends commands to its runner and draws the runner's frames. `serve` creates one
page for each browser tab.
"""
