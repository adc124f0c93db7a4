"""Gives up a solver whose first runs all crash alike, which is a mistake in the setup more often than a result."""

import re
from collections import defaultdict
from collections.abc import Iterable

from incumbent_adapters.running.job import Job, Outcome

_CRASHES_BEFORE_GIVING_UP = 5


class CrashWatch:
    def __init__(self, untried: Iterable[str]) -> None:
        """Only solvers with no stored run are watched, so that running again makes the rest."""
        self._watched = set(untried)
        self._reasons: defaultdict[str, list[str]] = defaultdict(list)

    def count(self, job: Job, outcome: Outcome) -> str | None:
        """Return a message if the job's solver is now to be given up."""
        solver = job.version.solver
        if solver not in self._watched:
            return None
        reasons = self._reasons[solver]
        reasons.append(re.sub(r"\d+", "0", outcome.reason.replace(job.instance, "")))
        if outcome.status != "crashed" or reasons[-1] != reasons[0]:
            self._watched.remove(solver)
        elif len(reasons) == _CRASHES_BEFORE_GIVING_UP:
            self._watched.remove(solver)
            first_line = outcome.reason.strip().partition("\n")[0]
            return (
                f"{solver} stops, since its first {len(reasons)} runs all crashed alike: {first_line}\n"
                "Mend it, and use `run --retry`. If the crashes are its result, `run` makes the rest."
            )
        return None
