"""Decides whether a disturbed run is made again."""

from collections import defaultdict, deque

from incumbent_adapters.running.job import Job, Outcome
from incumbent_proto import limits

_MOST_ATTEMPTS = 3
_RECENT = 6
_DISTURBED_WHEN_BUSY = 5
"""If so many of the recent attempts were disturbed, the machine is busy, and another attempt would be wasted."""
_BUSY = (
    f"this machine stays busy, so runs lose over {limits.LOST_SHARE:.0%} of their time, and they are not made again "
    "while that lasts. Stop the other work or use fewer --jobs, and then use `run --retry`. Or give a new experiment "
    "a budget in evaluations, or in cpu_seconds that its solvers spend in full."
)


class Remakes:
    def __init__(self) -> None:
        self._attempts: defaultdict[tuple[str, int], list[Outcome]] = defaultdict(list)
        self._recent: deque[bool] = deque(maxlen=_RECENT)

    def final_outcome(self, job: Job, outcome: Outcome) -> Outcome | None:
        """Take an attempt. Return the one that the store will count, or None if the job is to be made again."""
        attempts = self._attempts[job.key]
        attempts.append(outcome)
        self._recent.append(outcome.disturbance > 0)
        is_busy = sum(self._recent) >= _DISTURBED_WHEN_BUSY
        if outcome.disturbance and len(attempts) < _MOST_ATTEMPTS and not is_busy:
            return None
        del self._attempts[job.key]
        if outcome.status == "interrupted":
            return outcome
        counted = min(attempts, key=lambda each: each.disturbance)
        return counted._replace(remarks=(*counted.remarks, _BUSY)) if is_busy else counted
