"""`--until-decided`: follows the stream until one solver is better, or those that remain are equivalent."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from incumbent.asking import queries
from incumbent_adapters.running.evidence import is_about_suite
from incumbent_adapters.running.job import Job
from incumbent_adapters.running.progress import ProgressDisplay
from incumbent_adapters.running.work import PlannedWork
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError, InputError, RefusedError, UnavailableError

_GROWTH = 1.03
"""Looking costs a query, so it waits until the evidence has grown by this factor."""
_SECONDS_BEFORE_RETRYING = 60
_POSITIONS_FOR_AN_ANSWER = 30
"""With so many more complete positions than solvers, a refused comparison is a mistake, and not a lack of runs."""


class Race:
    """A work source that gives the jobs of a plan for as long as they can change the verdict.

    The server's comparison is anytime-valid, and Bonferroni's correction spreads α over all pairs of the race.
    Who is still racing follows from the stored runs alone, so a race can be resumed.
    """

    def __init__(self, plan: PlannedWork, display: ProgressDisplay, margin: str | None) -> None:
        self._plan = plan
        self._margin = margin
        self._display = display
        self._solvers = [solver.name for solver in plan.declaration.solvers]
        self._racing = set(self._solvers)
        self._is_decided = False
        self._is_broken_off = False
        self._is_out_of_instances = False
        self._skipped: set[str] = set()
        """The solvers of which this round has left out jobs."""
        self._unended_jobs: Counter[int] = Counter()
        """How many jobs of each position have yet to end."""
        self._complete_positions = 0
        self._positions_at_last_look = 0
        self._retry_at = 0.0

    def rounds(self) -> Iterator[Iterator[Job]]:
        """Runs that were under way at a decision can undo it, and then another round makes what was left out."""
        while True:
            yield takewhile(lambda _: not self._is_broken_off, self._jobs_worth_making())
            if self._is_broken_off:
                self._display.say("The race is broken off, since one of its solvers does not work.")
                return
            self._plan.bench.flush()
            self._retry_at = 0.0
            self._look()
            if self._is_decided or self._skipped.isdisjoint(self._racing):
                break
            self._plan.refresh()
        self._plan.declaration.stopping = pb.STOPPING_STOPPED
        self._display.say(self._conclusion())

    def ended(self, job: Job) -> None:
        self._unended_jobs[job.position] -= 1
        if self._unended_jobs[job.position] == 0:
            self._complete_positions += 1
            if self._complete_positions >= _GROWTH * self._positions_at_last_look:
                self._look()

    def give_up(self, solver: str) -> None:
        self._is_broken_off = True

    def _jobs_worth_making(self) -> Iterator[Job]:
        """Yield the planned jobs that still matter when their turn comes."""
        self._skipped.clear()
        self._look()
        planned = list(self._plan.jobs())
        useful = planned if is_about_suite(self._plan.declaration) else [job for job in planned if job.repeat == 1]
        self._is_out_of_instances = len(useful) < len(planned)
        self._unended_jobs = Counter(job.position for job in useful)
        for job in useful:
            if self._is_decided or job.version.solver not in self._racing:
                self._skipped.add(job.version.solver)
                self._unended_jobs[job.position] -= 1
            else:
                yield job

    def _look(self) -> None:
        """Compare the solvers on the runs so far, and stop those that are beaten."""
        self._positions_at_last_look = self._complete_positions
        pairs = self._compare()
        if pairs is None:
            return
        beaten = {pair["b"] for pair in pairs if pair["verdict"] == "a_better"}
        beaten |= {pair["a"] for pair in pairs if pair["verdict"] == "b_better"}
        for name in sorted(self._racing & beaten):
            self._display.say(f"{name} is beaten, and stops")
        self._racing = set(self._solvers) - beaten
        open_pairs = [pair for pair in pairs if {pair["a"], pair["b"]} <= self._racing]
        self._is_decided = all(pair["verdict"] == "equivalent" for pair in open_pairs or pairs) or len(self._racing) < 2
        self._show(min(open_pairs or pairs, key=lambda pair: pair["p"]))

    def _compare(self) -> list[dict[str, Any]] | None:
        """Return a row for each pair of solvers, or None if there is no answer yet."""
        if time.monotonic() < self._retry_at:
            return None
        query = queries.Compare(
            solvers=self._solvers,
            correction="bonferroni",
            alternative="two-sided",
            margin=self._margin,
            baseline="",
            by="",
            per_instance=False,
        )
        bench = self._plan.bench
        try:
            bench.flush(5)
            answer = bench.ask(self._plan.declaration.experiment, query, "json")
        except DeliveryError, UnavailableError:  # While the server is away, the solvers go on.
            self._retry_at = time.monotonic() + _SECONDS_BEFORE_RETRYING
            return None
        except InputError, RefusedError:
            if self._complete_positions > len(self._solvers) + _POSITIONS_FOR_AN_ANSWER:
                raise
            return None
        return list(json.loads(answer.data)["rows"])

    def _show(self, pair: dict[str, Any]) -> None:
        low, high = float(pair["low"]), float(pair["high"])
        remark = f"{pair['a']} against {pair['b']}: {pair['effect']} between {low:.4g} and {high:.4g}"
        self._display.remark = remark
        if pair["pairs"] % 10 == 0 and self._display.prints_lines:
            self._display.say(f"after {pair['pairs']} pairs, {remark}")

    def _conclusion(self) -> str:
        if self._is_decided:
            names = " and ".join(sorted(self._racing))
            if not self._racing:
                return "Decided: every solver is beaten by another."
            if len(self._racing) == 1:
                return f"Decided: {names} wins."
            return f"Decided: {names} are equivalent."
        if self._is_out_of_instances:
            return (
                "Undecided: every instance has been used, and repeating them is no evidence about the class. "
                'Add instances, or set analysis.scope = "suite" to ask about these only.'
            )
        return "Undecided when the planned runs were spent. Raise design.runs to go on."
