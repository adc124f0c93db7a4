"""Which runs can be compared, where they had different budgets."""

import numpy as np

from incumbent_server.arrays import Flags, Floats, extremes_within
from incumbent_server.store.snapshot import RunColumns


def at_shared_budget(runs: RunColumns) -> Flags:
    """The runs of the largest budget that every solver on their instance has had at least. No budget is the largest.

    So a short trial run shortens nothing. A solver that has only longer runs is represented by the shortest of those.
    """
    kept = np.ones(len(runs), dtype=bool)
    for given in (runs.budget_seconds, runs.budget_evaluations):
        budgets = np.nan_to_num(given, nan=np.inf)
        if budgets.min() == budgets.max():
            continue
        _, cell = np.unique(runs.version * (runs.instance.max() + 1) + runs.instance, return_inverse=True)
        largest_of_solver = extremes_within(cell, np.fmax, np.where(kept, budgets, 0))
        kept &= budgets >= extremes_within(runs.instance, np.fmin, largest_of_solver)
        kept &= budgets == extremes_within(cell, np.fmin, np.where(kept, budgets, np.inf))
    return kept


def cutting_others_short(runs: RunColumns, budgets: Floats, lengths: Floats) -> Flags:
    """The runs whose budget is the smallest on an instance on which another run had, or took, more."""
    if np.isnan(budgets).all():
        return np.zeros(len(runs), dtype=bool)
    smallest = extremes_within(runs.instance, np.fmin, budgets)
    longest = extremes_within(runs.instance, np.fmax, np.where(np.isnan(budgets), lengths, budgets))
    cutting: Flags = (budgets == smallest) & (longest > smallest)
    return cutting
