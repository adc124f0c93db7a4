"""What runs for each evaluation and each improvement, and so is charged to the solver that is being measured.

This is the one module that gives up plainness for speed. `benchmarks/speed.py` holds it to its floors, and each trick
has a comment that says what it saves. Three rules explain its shape:

- Python calls are a large part of the cost. So an evaluation takes one call, and an improvement one more.
- An event never lets go of the interpreter, as a system call does. Doing that often starves the shipper's thread.
- Ctrl-C can come after any call and at the end of any loop, but not between plain assignments. So whatever must
  change together is assigned with no call in between.
"""

import inspect
import math
import threading
from annotationlib import Format
from collections.abc import Callable, Iterable
from functools import lru_cache, update_wrapper
from itertools import repeat, starmap
from operator import length_hint
from queue import Empty, SimpleQueue
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from incumbent.recording.budget import Budget, BudgetSpent
from incumbent.recording.reported import as_float
from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.events import EVENT
from incumbent_proto.text import brief

if TYPE_CHECKING:
    from incumbent.recording.journal import Journal, Trace

# A global is found faster than an attribute of one.
_NAN = math.nan
_INF = math.inf
_MINUS_INF = -math.inf
_EVENT_SIZE = EVENT.size
_pack_event = EVENT.pack_into

Function = Callable[..., Any]


class Cursor:
    """Where a journal writes next. `Tracker.offer` moves it over events, and the journal over everything else."""

    __slots__ = ("at", "last", "map", "mutex", "trace", "turns", "words")

    def __init__(self) -> None:
        self.renew_mutex()
        self.clear()

    def renew_mutex(self) -> None:
        self.mutex: SimpleQueue[None] = SimpleQueue()
        """A thread holds the mutex while it has this queue's only item. A `Lock` makes an event a tenth slower."""
        self.mutex.put(None)
        self.turns = starmap(self.mutex.get, repeat(()))
        """A step of `for` over this takes the mutex. Unlike after a call, Ctrl-C cannot come before the next `try`."""

    def with_mutex[T](self, action: Callable[..., T], *arguments: Any) -> T:
        """Call `action` while holding the mutex. Ctrl-C inside a context manager's own code could leave it held."""
        for _ in self.turns:
            break
        try:
            return action(*arguments)
        finally:
            self.mutex.put(None)

    def with_mutex_if_free(self, action: Callable[[], None], seconds: float) -> None:
        """Call `action` while holding the mutex, unless that takes longer than `seconds` to get."""
        try:
            self.mutex.get(timeout=seconds)
        except Empty:
            return
        try:
            action()
        finally:
            self.mutex.put(None)

    def clear(self) -> None:
        self.map: Any = b""
        """The segment that is being written, mapped into memory."""
        self.words: Any = None
        """The map as 64-bit words. Storing one is atomic, so a reader never sees half of an offset or a seal.

        Word 1 tells readers up to which offset the segment is complete.
        """
        self.at = 0
        """The offset of the next byte."""
        self.last = 0
        """The last offset at which an event still fits."""
        self.trace: Trace | None = None
        """The attempt whose frame of events is open at `at`, if there is one."""


class Tracker:
    """A run's best objective, best bound and clocks. It writes each improvement to the journal."""

    __slots__ = (
        "_bound",
        "_cursor",
        "_has_own_clock",
        "_journal",
        "_nanoseconds",
        "_zero",
        "cost",
        "counter",
        "last_seconds",
        "reported_evaluations",
        "sign",
        "target",
        "trace",
    )

    def __init__(self, journal: Journal, sign: float, target: float | None, nanoseconds: Callable[[], int]) -> None:
        self._journal = journal
        self._nanoseconds = nanoseconds
        self._cursor = journal.cursor
        self.trace = journal.new_trace()
        self.sign = sign
        self.cost = _INF
        """The best objective times `sign`, so that lower is better. The bound and the target are costs too."""
        self._bound = _MINUS_INF
        self.target = _MINUS_INF if target is None else sign * target
        self.last_seconds = 0.0
        self.reported_evaluations = _NAN
        """The highest count that the solver itself has reported."""
        self.counter: EvaluationCounter | None = None
        self._has_own_clock = False
        self._zero = 0

    def start_clock(self) -> None:
        self._zero = self._nanoseconds()

    def seconds(self) -> float:
        return self.last_seconds if self._has_own_clock else (self._nanoseconds() - self._zero) / 1e9

    def offer(self, objective: float, bound: float | None, evaluations: int | None, seconds: float | None) -> None:
        """Advance the clocks, and write an event if the objective or the bound improves.

        Reading the clock and the counter and appending to the journal are written out here, which saves three calls.
        """
        cursor = self._cursor
        for _ in cursor.turns:
            break
        try:
            counted = _NAN if evaluations is None else self._set_evaluations(evaluations)
            if seconds is not None:
                self._set_seconds(as_float(seconds))
            if bound is not None:
                bound = self._tighten_bound(as_float(bound))

            cost = self.sign * objective
            if not (cost < self.cost and cost > _MINUS_INF):  # NaN fails both, and so is no improvement.
                if bound is None:
                    return
                cost, objective = self.cost, _NAN

            if not self._has_own_clock:
                nanoseconds = self._nanoseconds  # Called as a method, it would be looked up the slow way.
                self.last_seconds = (nanoseconds() - self._zero) / 1e9
            counter = self.counter
            if counter is not None:
                tickets_left = counter.tickets_left
                counted = counter.limit - tickets_left()
                if self.reported_evaluations > counted:
                    counted = self.reported_evaluations
                if cost <= self.target:
                    counter.close()

            at = cursor.at
            if self.trace is not cursor.trace or at > cursor.last:
                at = self._journal.open_frame(self.trace)
            _pack_event(cursor.map, at, self.last_seconds, counted, objective, _NAN if bound is None else bound)
            # Until this line the event is past the complete offset, where Ctrl-C or a kill leaves it unread.
            cursor.at = cursor.words[1] = at + _EVENT_SIZE
            self.cost = cost
        finally:
            cursor.mutex.put(None)

    def _set_evaluations(self, evaluations: int) -> float:
        """Take the count if it is the highest so far, and return the highest."""
        if not evaluations <= self.reported_evaluations:  # The first count is compared with NaN.
            if not 0 <= evaluations <= limits.EVALUATIONS:
                raise InputError(f"evaluations must be a count, not {brief(evaluations)}")
            self.reported_evaluations = evaluations
        return self.reported_evaluations

    def _set_seconds(self, seconds: float) -> None:
        if not self.last_seconds <= seconds < _INF:
            raise InputError(
                f"seconds counts from the start of the run, so {seconds!r} cannot follow {self.last_seconds}"
            )
        self.last_seconds = seconds
        self._has_own_clock = True

    def _tighten_bound(self, bound: float) -> float | None:
        """Take the bound and return it if it is the tightest so far."""
        if not self._bound < self.sign * bound < _INF:
            return None
        self._bound = self.sign * bound
        return bound


class EvaluationCounter:
    """Counts the calls of wrapped functions, and ends them when the budget is spent.

    Each call takes a ticket from an iterator. That counts it and checks the budget in one atomic step, with no lock.
    A timer takes the tickets away when time is up, so a call does not read the clock either.
    """

    __slots__ = ("_gate", "_pace", "_seconds", "_spent", "_tickets", "_timer", "_tracker", "limit", "tickets_left")

    def __init__(self, tracker: Tracker, budget: Budget, spent: Callable[[], BudgetSpent]) -> None:
        """`spent` gives the exception that ends the run."""
        self._tracker = tracker
        self._seconds = budget.seconds
        self._pace = budget.threads if budget.cpu_clock else 1
        """How many of the budget's seconds can pass in a second."""
        self._spent = spent
        self.limit = int(budget.evaluations or limits.EVALUATIONS)
        self._tickets = repeat(None, self.limit)
        self.tickets_left = self._tickets.__length_hint__
        self._gate: Iterable[None] = self._tickets
        """The tickets, or nothing once time is up or the target is reached."""
        self._timer: threading.Timer | None = None
        self.watch_clock()

    def count(self) -> int:
        return self.limit - self.tickets_left()

    def watch_clock(self) -> None:
        """Set the timer anew, as is needed once the run's clock has been started again."""
        self.close()
        if self._tracker.cost > self._tracker.target:
            self._gate = self._tickets
            self._close_when_time_is_up()

    def close(self) -> None:
        self._gate = ()
        if self._timer:
            self._timer.cancel()

    def wrap(self, function: Function, report: Callable[[float, Any], None] | None = None) -> Function:
        """Count the calls of `function`. With `report`, that gets each improvement and the call's first argument."""
        # Packing arguments doubles the cost, so the usual function of one argument is called directly.
        parameter = _only_parameter(function)
        if parameter:
            counted = self._wrap_unary(function, report)
            counted.__code__ = _with_parameter(counted.__code__, parameter)
            return update_wrapper(counted, function)

        def call_packed(packed: Any) -> Any:
            return function(*packed[0], **packed[1])

        def report_packed(objective: float, packed: Any) -> None:
            assert report
            report(objective, packed[0][0])

        counted = self._wrap_unary(call_packed, report_packed if report else None)
        return update_wrapper(lambda *args, **kwargs: counted((args, kwargs)), function, updated=())

    def wrap_batch(self, function: Function) -> Function:
        """Count each of the values that a call of `function` returns."""
        count = self._wrap_unary(lambda value: value, None)

        def counted(*args: Any, **kwargs: Any) -> Any:
            if not length_hint(self._gate):
                raise self._spent()
            values = function(*args, **kwargs)
            rows = values.tolist() if hasattr(values, "tolist") else values
            try:
                for value in rows if isinstance(rows, Iterable) else [rows]:
                    count(value)
            except BudgetSpent:
                pass  # The rest of the batch is past the budget, and the next call ends the run.
            return values

        return update_wrapper(counted, function, updated=())

    def _wrap_unary(self, function: Function, report: Callable[[float, Any], None] | None) -> Function:
        tracker = self._tracker
        sign = tracker.sign

        def counted(x: Any) -> Any:
            for _ in self._gate:  # The body returns, so this takes one ticket.
                value = objective = function(x)
                if type(value) is not float:
                    try:
                        objective = float(value) if isinstance(value, (float, int)) else as_float(value)
                    except OverflowError:
                        objective = as_float(value)  # It raises an error that says what is wrong.
                # This only spares most evaluations a call and the mutex. `offer` decides what is an improvement.
                if sign * objective < tracker.cost:
                    if report is None:
                        tracker.offer(objective, None, None, None)
                    else:
                        report(objective, x)
                return value
            raise self._spent()

        return counted

    def _close_when_time_is_up(self) -> None:
        if self._seconds is None or not self._gate:
            return
        left = self._seconds - self._tracker.seconds()
        if left <= 0:
            self._gate = ()
            return
        pause = min(max(left / self._pace, 0.001), threading.TIMEOUT_MAX)
        self._timer = threading.Timer(pause, self._close_when_time_is_up)
        self._timer.daemon = True
        self._timer.start()


@lru_cache(maxsize=64)
def _with_parameter(code: CodeType, name: str) -> CodeType:
    """The code with its parameter renamed, so that a wrapper takes the same keyword as the function that it wraps.

    The locals get names that no parameter can have. The cache lets each run find the code already optimised.
    """
    return code.replace(co_varnames=(name, *(f".{local}" for local in code.co_varnames[1:])))


def _only_parameter(function: Function) -> str | None:
    """The name of the one argument that `function` takes, if it takes exactly one."""
    # Reading the code is ten times as fast as `inspect.signature`, which matters to short runs.
    if type(function) is FunctionType and "__signature__" not in function.__dict__:
        code = function.__code__
        is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        if code.co_argcount != 1 or code.co_kwonlyargcount or function.__defaults__ or is_variadic:
            return None
        return code.co_varnames[0]
    try:
        signature = inspect.signature(function, follow_wrapped=False, annotation_format=Format.FORWARDREF)
        (only,) = signature.parameters.values()
    except TypeError, ValueError:
        return None
    return only.name if only.kind <= only.POSITIONAL_OR_KEYWORD and only.default is only.empty else None
