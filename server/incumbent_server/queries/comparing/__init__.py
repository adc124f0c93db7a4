"""Comparisons of solvers: pairs of runs, the effects between them, verdicts and gates."""
