"""The plugin's own test."""

from incumbent_adapters.conformance import check_solver

check_solver({"adapter": "noisy-greedy"}, {"problem": "knapsack"}, {"evaluations": 200})
print("noisy-greedy conforms")
