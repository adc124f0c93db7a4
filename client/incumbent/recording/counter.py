"""Counts a run's evaluations, at a cost close to that of the barest closure."""

import inspect
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache, update_wrapper
from itertools import repeat
from operator import length_hint
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from incumbent.recording.reported import as_float
from incumbent_proto import limits

if TYPE_CHECKING:
    from incumbent.recording.run import Run

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class BudgetSpent(BaseException):
    """Raised by a wrapped function to end its run. It is no `Exception`, so a solver does not catch it by accident."""


class Counter:
    """Taking a ticket from an iterator counts a call and checks the budget in one atomic step, with no clock read."""

    __slots__ = ("_gate", "_run", "_tickets", "_timer", "left", "limit")

    def __init__(self, run: "Run") -> None:
        self._run = run
        self.limit = float(run.budget.evaluations or limits.EVALUATIONS)
        self._tickets = repeat(None, int(self.limit))
        self.left = self._tickets.__length_hint__
        self._gate: Iterable[None] = self._tickets
        """The tickets, or nothing once time is up or the target is reached."""
        self._timer: threading.Timer | None = None
        self.watch_clock()

    def watch_clock(self) -> None:
        self.close()
        self._gate = () if self._run.reached_target() else self._tickets
        self._look_at_clock()

    def close(self) -> None:
        self._gate = ()
        if self._timer:
            self._timer.cancel()

    def wrap(self, function: Callable[..., Any], solution: Callable[[Any], Any] | None = None) -> Callable[..., Any]:
        run, sign = self._run, self._run._sign

        def of_one(x: Any) -> Any:
            for _ in self._gate:
                value = objective = function(x)
                if type(value) is not float:
                    try:
                        objective = float(value) if isinstance(value, (float, int)) else as_float(value)
                    except OverflowError:
                        objective = as_float(value)  # It says what is wrong.
                if sign * objective < run._cost:
                    if solution is None:
                        run._offer(objective, None, None, None)
                    else:
                        run.report(objective, solution=solution(x))
                return value
            raise run._spent()

        # Packing arguments doubles the cost, so the usual function of one argument is called directly.
        if name := _only_parameter(function):
            of_one.__code__ = _with_parameter(of_one.__code__, name)
            return update_wrapper(of_one, function)
        call = self.wrap(lambda arguments: function(*arguments[0], **arguments[1]), solution and (lambda x: x[0][0]))
        return update_wrapper(lambda *args, **kwargs: call((args, kwargs)), function, updated=())

    def wrap_batch(self, function: Callable[..., Any]) -> Callable[..., Any]:
        count = self.wrap(lambda value: value)

        def of_many(*args: Any, **kwargs: Any) -> Any:
            if not length_hint(self._gate):
                raise self._run._spent()
            values = function(*args, **kwargs)
            rows = values.tolist() if hasattr(values, "tolist") else values
            try:
                for value in rows if isinstance(rows, Iterable) else [rows]:
                    count(value)
            except BudgetSpent:
                pass  # The rest of the batch is past the budget, and the next call ends the run.
            return values

        return update_wrapper(of_many, function, updated=())

    def _look_at_clock(self) -> None:
        if (seconds := self._run.budget.seconds) is None or not self._gate:
            return
        if (left := seconds - self._run.seconds) <= 0:
            self._gate = ()
        else:
            self._timer = threading.Timer(min(max(left, 0.001), threading.TIMEOUT_MAX), self._look_at_clock)
            self._timer.daemon = True
            self._timer.start()


@lru_cache(maxsize=64)
def _with_parameter(code: CodeType, name: str) -> CodeType:
    """Cached, so that each run finds it as the interpreter has optimised it."""
    return code.replace(co_varnames=(name, *(f".{local}" for local in code.co_varnames[1:])))


def _only_parameter(function: Callable[..., Any]) -> str | None:
    """The name of the one argument that `function` takes, if it takes exactly one."""
    if type(function) is FunctionType and "__signature__" not in function.__dict__:  # Ten times as fast.
        code = function.__code__
        others = code.co_kwonlyargcount or function.__defaults__ or code.co_flags & _VARIADIC
        return code.co_varnames[0] if code.co_argcount == 1 and not others else None
    try:
        (only,) = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return None
    return only.name if only.kind <= only.POSITIONAL_OR_KEYWORD and only.default is only.empty else None
