"""`--until-decided`: follows the stream until one solver is better, or those that remain are equivalent."""

import json
import time
from collections import Counter
from collections.abc import Iterator

from incumbent import Bench
from incumbent.asking import queries
from incumbent_adapters.running.progress import Progress
from incumbent_adapters.running.supervisor.orders import Job
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError, InputError, RefusedError, UnavailableError

_GROWTH = 1.03
"""Looking costs a query, so it waits until the evidence has grown by this factor."""


class Race:
    """The server's comparison is anytime-valid, and Bonferroni's correction spreads α over all pairs of the race.

    Who is still racing follows from the stored runs alone, so a race can be resumed.
    """

    def __init__(self, bench: Bench, request: pb.DeclareRequest) -> None:
        request.stopping = pb.STOPPING_RACING
        self._bench, self._request = bench, request
        self._solvers = [solver.name for solver in request.solvers]
        self._racing, self._decided = set(self._solvers), False
        self._open: Counter[int] = Counter()
        self._complete = self._looked = 0
        self._skipped: set[str] = set()
        self._exhausted, self._blind_until = False, 0.0
        self.outcome = ""

    def entering(self, jobs: list[Job], progress: Progress) -> Iterator[Job]:
        """The jobs that are still worth making when their turn comes."""
        self._skipped.clear()
        self._look(progress)
        request = self._request
        repeats_count = request.analysis.testing.scope == "suite" or (
            len(request.design.pool) == 1 and not request.design.generated
        )
        useful = [job for job in jobs if repeats_count or job.repeat == 1]
        self._exhausted, self._open = len(useful) < len(jobs), Counter(job.position for job in useful)
        for job in useful:
            if self._decided or job.version.solver not in self._racing:
                self._skipped.add(job.version.solver)
                self._open[job.position] -= 1
            else:
                yield job

    def ended(self, job: Job, progress: Progress) -> None:
        self._open[job.position] -= 1
        if not self._open[job.position]:
            self._complete += 1
            if self._complete >= _GROWTH * self._looked:
                self._look(progress)

    def is_over(self, progress: Progress) -> bool:
        """Runs that were under way at a decision can undo it, and then the race goes on."""
        self._bench.flush()
        self._blind_until = 0
        self._look(progress)
        if self._decided:
            names = " and ".join(sorted(self._racing))
            result = f"{names} wins" if len(self._racing) == 1 else f"{names} are equivalent"
            self.outcome = f"Decided: {result if names else 'every solver is beaten by another'}."
        elif self._exhausted:
            self.outcome = (
                "Undecided: every instance has been used, and repeating them is no evidence about the class. "
                'Add instances, or set analysis.scope = "suite" to ask about these only.'
            )
        else:
            self.outcome = "Undecided when the planned runs were spent. Raise design.runs to go on."
        return self._decided or not self._skipped & self._racing

    def _look(self, progress: Progress) -> None:
        self._looked = self._complete
        query = queries.Compare(
            solvers=self._solvers,
            correction="bonferroni",
            alternative="two-sided",
            baseline="",
            by="",
            per_instance=False,
        )
        if time.monotonic() < self._blind_until:
            return
        try:
            self._bench.flush(5)
            rows = json.loads(self._bench.ask(self._request.experiment, query, "json").data)["rows"]
        except (DeliveryError, UnavailableError):  # While the server is away, the solvers go on.
            self._blind_until = time.monotonic() + 60
            return
        except (InputError, RefusedError):
            if self._complete > len(self._solvers) + 30:  # By now it is a mistake, and not a lack of runs.
                raise
            return
        beaten = {
            row["b" if row["verdict"] == "a_better" else "a"] for row in rows if row["verdict"].endswith("_better")
        }
        racing = set(self._solvers) - beaten
        rows = [row for row in rows if {row["a"], row["b"]} <= racing] or rows
        self._decided = len(racing) < 2 or all(row["verdict"] == "equivalent" for row in rows)
        for name in sorted(self._racing - racing):
            progress.say(f"{name} is beaten, and stops")
        self._racing, row = racing, min(rows, key=lambda row: row["p"])
        low, high = (float(row[end]) for end in ("low", "high"))
        progress.remark = f"{row['a']} against {row['b']}: {row['effect']} between {low:.4g} and {high:.4g}"
        if row["pairs"] % 10 == 0 and not progress.has_bar:
            progress.say(f"after {row['pairs']} pairs, {progress.remark}")
