"""Holds each run's proof and bound against what else is known about its instance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from incumbent_proto.statuses import STATUSES
from incumbent_server.arrays import Flags, Floats, Ints, extremes_within

Doubt = Literal["none", "wrong", "disputed", "denies best known"]
"""A run's claim is false; or it and another run contradict each other; or it shows the best-known value to be wrong."""
DOUBTS: tuple[Doubt, ...] = get_args(Doubt)

USUAL_GAP = 2e-4
"""Above the relative gap at which MIP solvers stop by default. Imported proofs may have it without saying so."""


class Judgement(NamedTuple):
    """None leaves the run's own status, or reason, as it is."""

    number: int
    doubt: Doubt
    status: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Claims:
    """The valid runs on some instances. A cost is an objective times its sign, and NaN is an absent value."""

    number: Ints
    instance: Ints
    solver: Ints
    status: Ints
    sign: Floats
    cost: Floats
    bound: Floats
    known: Floats
    """The best-known cost."""
    verified: Flags
    gap: Floats
    absolute_gap: Floats
    tolerance: float
    has_objectives: bool
    """Whether any run of the experiment has one. Otherwise a proof needs none."""

    def judgements(self) -> list[Judgement]:
        """A claim is wrong if a verified solution or the best-known value refutes it.

        A claim that only an unverified run contradicts is disputed, and so is that run. If the best-known value agrees
        with the claim, only that run is.
        """
        is_wrong = self._denies_verified | (self._denies_table & ~self._table_is_suspect) | self._lacks_objective
        is_disputed = self._disputed(~is_wrong) & ~is_wrong
        doubts_table = self._denies_table & ~is_wrong & ~is_disputed
        return [
            *(self._refutation(run) for run in np.flatnonzero(is_wrong).tolist()),
            *(Judgement(number, "disputed") for number in self.number[is_disputed].tolist()),
            *(Judgement(number, "denies best known") for number in self.number[doubts_table].tolist()),
        ]

    def _refutation(self, run: int) -> Judgement:
        """A run that found a solution keeps it, unless a verified one shows that its proof is false."""
        status, sign = STATUSES[self.status[run]], self.sign[run]
        limit = self._checked[run] if self._denies_verified[run] else self._known_at_most[run]
        is_false_proof = status == "optimal" and (self._proven[run] > limit or self._lacks_objective[run])
        if status in _NO_OPTIMUM:
            claim = f"it claimed {_NO_OPTIMUM[status]}"
        elif self._lacks_objective[run]:
            claim = "it claimed optimality with no objective"
        elif is_false_proof:
            claim = f"it claimed that {sign * self.cost[run] + 0} is optimal"
        else:
            claim = f"it gave the bound {sign * self.bound[run] + 0}"

        is_checked = self._denies_verified[run] or (self._lacks_objective[run] and not np.isnan(self._checked[run]))
        if is_checked:
            claim += f", but a verified solution gives {sign * self._checked[run] + 0}"
        elif self._denies_table[run]:
            claim += f", but the best-known value is {sign * self.known[run] + 0}"
        if status in _NO_OPTIMUM or (is_false_proof and is_checked):
            return Judgement(int(self.number[run]), "wrong", "invalid", claim)
        return Judgement(int(self.number[run]), "wrong", "finished" if status == "optimal" else None, claim)

    def _disputed(self, is_standing: Flags) -> Flags:
        claimed = np.where(is_standing, self._claimed, np.nan)
        is_beaten = (claimed > self._found) & ~(claimed <= self._known_at_most)
        beats_a_claim = self.cost < self._on_instance(np.fmax, claimed)
        says_unbounded = self._has("unbounded") & is_standing
        says_otherwise = self._has("optimal", "infeasible") & is_standing
        clashes = (says_unbounded & self._any(says_otherwise)) | (says_otherwise & self._any(says_unbounded))
        disputed: Flags = is_beaten | beats_a_claim | clashes
        return disputed

    @cached_property
    def _proven(self) -> Floats:
        """The cost that a run's proof says no solution is below."""
        of_optimum = np.where(self._has("optimal"), self.cost - self._slack(self.cost), np.nan)
        return np.where(self._has("infeasible"), np.inf, of_optimum)

    @cached_property
    def _claimed(self) -> Floats:
        """The same by its proof or its bound, whichever says more."""
        claimed: Floats = np.fmax(self._proven, self.bound - self._slack(self.bound))
        return claimed

    @cached_property
    def _found(self) -> Floats:
        return self._on_instance(np.fmin, self.cost)

    @cached_property
    def _checked(self) -> Floats:
        return self._on_instance(np.fmin, np.where(self.verified, self.cost, np.nan))

    @cached_property
    def _known_at_most(self) -> Floats:
        """A table rounds or truncates, so it may be off by less than its last digit. A whole number gets half that."""
        last_digit = np.zeros(len(self.known))
        with np.errstate(over="ignore", invalid="ignore"):
            for decimals in range(9, 0, -1):
                last_digit[np.round(self.known, decimals) == self.known] = 0.999 * 10.0**-decimals
        last_digit[np.round(self.known) == self.known] = 0.5
        return np.where(self.known == 0, 0, self.known + last_digit)

    @cached_property
    def _denies_verified(self) -> Flags:
        return self._claimed > self._checked

    @cached_property
    def _denies_table(self) -> Flags:
        return (self._claimed > self._known_at_most) | (self._has("unbounded") & ~np.isnan(self.known))

    @cached_property
    def _lacks_objective(self) -> Flags:
        is_expected = ~np.isnan(self._found) | (~np.isnan(self.known) & self.has_objectives)
        return self._has("optimal") & np.isnan(self.cost) & is_expected

    @property
    def _table_is_suspect(self) -> Flags:
        """Where two or more solvers deny the best-known value, and no run contradicts any claim."""
        deniers = np.where(self._denies_table, self.solver, np.nan)
        are_several = self._on_instance(np.fmin, deniers) < self._on_instance(np.fmax, deniers)
        is_contradicted = self._claimed > self._found
        is_contradicted |= self._any(self._has("unbounded")) & ~np.isnan(self._claimed)
        return are_several & ~self._any(is_contradicted)

    def _slack(self, cost: Floats) -> Floats:
        """How far below a cost the optimum may honestly be. Solvers take their gap as a share of either of the two."""
        share = np.where(cost < 0, self.gap / np.maximum(1 - self.gap, 1e-9), self.gap)
        slack: Floats = share * np.abs(cost) + self.absolute_gap + self.tolerance * np.maximum(np.abs(cost), 1)
        return slack

    def _has(self, *statuses: str) -> Flags:
        return np.isin(self.status, [STATUSES.index(status) for status in statuses])

    def _any(self, flags: Flags) -> Flags:
        """For each run, whether a run on its instance is flagged."""
        return np.bincount(self.instance, flags)[self.instance] > 0

    def _on_instance(self, function: np.ufunc, values: Floats) -> Floats:
        return extremes_within(self.instance, function, values)


_NO_OPTIMUM = {"infeasible": "infeasibility", "unbounded": "unboundedness"}
