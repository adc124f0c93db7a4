"""Shows how far an experiment has come, on standard error."""

import sys
import time
from collections import Counter
from datetime import timedelta
from typing import Any

from incumbent_adapters.running.job import Job, Outcome
from incumbent_proto.text import for_terminal, printable

_SECONDS_BETWEEN_REDRAWS = 0.1
_SECONDS_BETWEEN_LINES = 10
_TROUBLES_SHOWN = 2
"""So many troubled runs are shown for each solver and status. The rest are counted."""


class ProgressDisplay:
    """A bar on a terminal or in a notebook, and otherwise a line now and then."""

    def __init__(self, name: str, *, done: int, total: int, visible: bool) -> None:
        self.remark = ""
        """The state of a race, shown after the count."""
        self._name = name
        self._done = done
        self._total = total
        self._visible = visible
        self._made = 0
        self._began = time.monotonic()
        self._last_shown = self._began
        self._troubles: Counter[tuple[str, str]] = Counter()
        self._remarks_shown: set[str] = set()
        self._bar: Any = None
        if visible and done < total and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            self._start_bar()

    @property
    def prints_lines(self) -> bool:
        return self._visible and self._bar is None

    def count(self, job: Job, outcome: Outcome) -> None:
        self._done += 1
        self._made += 1
        for remark in outcome.remarks:
            if remark not in self._remarks_shown:
                self._remarks_shown.add(remark)
                self.say(f"warning: {remark}")
        if outcome.reason:
            self._tell_trouble(job, outcome)

    def refresh(self) -> None:
        """Show the count, if it has not been shown lately."""
        now = time.monotonic()
        interval = _SECONDS_BETWEEN_REDRAWS if self._bar else _SECONDS_BETWEEN_LINES
        if not self._visible or now - self._last_shown <= interval:
            return
        self._last_shown = now
        if self._bar:
            self._bar.update(self._task, completed=self._done, description=self._text(), refresh=True)
        else:
            self.say(self._text())

    def say(self, text: str) -> None:
        print(for_terminal(text), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        for (solver, status), count in self._troubles.items():
            unshown = count - _TROUBLES_SHOWN
            if unshown > 0:
                self.say(f"{solver}: {unshown:,} more like that ({status}); `incumbent runs` has the reasons")

    def _start_bar(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.BarColumn(20),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self._text(), total=self._total, completed=self._done)
        self._bar.start()

    def _text(self) -> str:
        text = f"{self._name}: {self._done:,} of {self._total:,} runs"
        if self._made:
            seconds = (time.monotonic() - self._began) * max(self._total - self._done, 0) / self._made
            left = timedelta(seconds=round(seconds))
            text += f", at most {left} left" if self.remark else f", {left} left"
        if self.remark:
            text += f" · {self.remark}"
        return printable(text)

    def _tell_trouble(self, job: Job, outcome: Outcome) -> None:
        kind = (job.version.solver, outcome.status)
        self._troubles[kind] += 1
        if self._troubles[kind] <= _TROUBLES_SHOWN:
            last_lines = "".join(f"\n  | {line[:200]}" for line in outcome.log.strip().splitlines()[-6:])
            self.say(f"{job.version.solver} on {job.instance} ({outcome.status}): {outcome.reason}{last_lines}")
