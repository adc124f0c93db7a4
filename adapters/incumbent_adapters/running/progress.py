"""Shows how far an experiment has come, on standard error."""

import sys
import time
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, TypeVar

from incumbent_adapters.running.supervisor.orders import Job, Outcome
from incumbent_proto.text import for_terminal, printable

T = TypeVar("T")
_LINE_SECONDS = 10
_SHOWN_OF_A_KIND = 2


def tracked(items: list[T], title: str) -> Iterable[T]:
    """The items, with a bar on a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, title, console=console.Console(stderr=True), transient=True)


class Progress:
    """A bar on a terminal or in a notebook, and otherwise a line now and then."""

    def __init__(self, name: str, done: int, total: int, *, visible: bool) -> None:
        self._name, self._start, self._done, self.total, self._visible = name, done, done, total, visible
        self._began = self._printed = time.monotonic()
        self._troubles: Counter[tuple[str, str]] = Counter()
        self.remark = ""
        self._bar: Any = None
        if visible and done < total and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(20),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(self._text(), total=total, completed=done)
            self._bar.start()

    @property
    def made(self) -> int:
        return self._done - self._start

    @property
    def has_bar(self) -> bool:
        return self._bar is not None or not self._visible

    def update(self, ended: tuple[Job, Outcome] | None) -> None:
        if ended:
            self._done += 1
            self._tell_trouble(*ended)
        if (now := time.monotonic()) - self._printed > (0.1 if self._bar else _LINE_SECONDS) and self._visible:
            self._printed = now
            if self._bar:
                self._bar.update(
                    self._task, completed=self._done, total=self.total, description=self._text(), refresh=True
                )
            else:
                self.say(self._text())

    def say(self, text: str) -> None:
        print(for_terminal(text), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        for (solver, status), count in self._troubles.items():
            if count > _SHOWN_OF_A_KIND:
                self.say(
                    f"{solver}: {count - _SHOWN_OF_A_KIND:,} more like that ({status}); "
                    "`incumbent runs` has the reasons"
                )

    def _text(self) -> str:
        text, made = f"{self._name}: {self._done:,} of {self.total:,} runs", self.made
        if made:
            left = (time.monotonic() - self._began) * max(self.total - self._done, 0) / made
            text += f", {'at most ' * bool(self.remark)}{timedelta(seconds=round(left))} left"
        return printable(f"{text} · {self.remark}" if self.remark else text)

    def _tell_trouble(self, job: Job, outcome: Outcome) -> None:
        if outcome.reason:
            self._troubles[kind := (job.version.solver, outcome.status)] += 1
            if self._troubles[kind] <= _SHOWN_OF_A_KIND:
                last = "".join(f"\n  | {line[:200]}" for line in outcome.log.strip().splitlines()[-6:])
                self.say(f"{job.version.solver} on {job.instance} ({outcome.status}): {outcome.reason}{last}")
