"""The supervisor: a small process for each job slot, which owns the limits and the clock of one run at a time."""
