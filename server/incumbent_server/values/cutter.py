"""Cuts the traces of a selection, on any clock."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from incumbent_proto.amounts import CLOCK_UNITS, Amount, Clock
from incumbent_proto.errors import InputError
from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Flags, Floats, Groups, Ints, extremes_within, pieces
from incumbent_server.stats import cuts
from incumbent_server.store.snapshot import RunColumns
from incumbent_server.store.traces import ClockColumn, Series, TraceCache, Traces
from incumbent_server.values import references
from incumbent_server.values.options import Cutting
from incumbent_server.values.selection import RunSet


def clock_for(runs: RunColumns, cutting: Cutting) -> Clock:
    """The cut's, or else the one asked for, or else the budget's, or else evaluations if every run counted them."""
    if cutting.at and cutting.at.unit == "seconds":
        return cutting.clock if cutting.clock in ("seconds", "cpu") else runs.time_clock
    if cutting.at and cutting.at.unit != "share":
        return cutting.at.unit
    if cutting.clock:
        return cutting.clock
    if not np.isnan(runs.budget_seconds).all():
        return runs.time_clock
    if not np.isnan(runs.budget_evaluations).all():
        return "evaluations"
    counts = runs.evaluations[~np.isnan(runs.objective)]
    return "evaluations" if len(counts) and not np.isnan(counts).any() else runs.time_clock


class Cutter:
    """Every result has a row for each of the selection's runs. An invalid run has no events.

    A run's *budget* is what it was allowed, and its *length* what it used. The *cut* is `--at`. Its *horizon* is where
    it is judged: the cut, or else the smallest budget on its instance. A *cost* is an objective times its sign, so
    lower is better. Where runs stop at a target, how far they overshoot it is luck, so no cost is lower than that.

    The traces are all in wall seconds or all in CPU seconds, which is the `time_clock`. Of runs with wall traces, the
    CPU time is known only as a total, and their budget in it is all that their threads could have used.
    """

    def __init__(self, cache: TraceCache, selection: RunSet, cutting: Cutting) -> None:
        self.selection, self.runs = selection, selection.runs
        self.time_clock = self.runs.time_clock
        self.clock = clock_for(self.runs, cutting)
        self._check_clocks()
        self.cut = cutting.at
        if self.cut and self.cut.unit != "share":
            self.cut = Amount(self.cut.number, self.clock)
        self.sign = selection.snapshot.instances.sign
        """For each instance."""
        stops = references.stopping_costs(selection.snapshot)
        self.stops = None if stops is None else stops[self.runs.instance]
        """For each run, the cost at which it was to stop."""
        self._cache = cache

    def cutting_at(self, cut: Amount) -> Cutter:
        """A cutter for the same runs. A share of the budget is on this one's clock."""
        return Cutter(self._cache, self.selection, Cutting(at=cut, clock=self.clock))

    @property
    def trace_clocks(self) -> tuple[Clock, Clock]:
        return self.time_clock, "evaluations"

    @property
    def has_only_cpu_totals(self) -> bool:
        """Whether the question is about CPU time, and the traces are in wall seconds."""
        return self.clock not in self.trace_clocks

    @cached_property
    def threads(self) -> int:
        """How many a run was allowed."""
        design = self.selection.snapshot.definition.design
        text = design.fixed.get("budget.threads", "") if design else ""
        return max(int(text[:9]), 1) if text.isdecimal() else 1

    def budgets(self, clock: Clock) -> Floats:
        if clock == "evaluations":
            return self.runs.budget_evaluations
        return self.runs.budget_seconds if clock == self.time_clock else self.threads * self.runs.budget_seconds

    def lengths(self, clock: Clock) -> Floats:
        if clock == "evaluations":
            return self.runs.evaluations
        return self.runs.seconds if clock == self.time_clock else self.runs.cpu_seconds

    def smallest_budgets(self, clock: Clock) -> Floats:
        """For each run, the smallest budget on its instance."""
        return self.on_instance(np.fmin, self.budgets(clock))

    @property
    def proved_in_time(self) -> Flags:
        """The runs with a proof that is not late. One in CPU time must have kept to the wall budget too."""
        proven = self.runs.have(*PROOFS) & ~self.runs.late
        if self.has_only_cpu_totals:
            proven &= ~(self.runs.seconds > self.smallest_budgets("seconds"))
        return proven

    def on_instance(self, function: np.ufunc, values: Floats) -> Floats:
        """For each run, the least or greatest of `values` among the runs on its instance."""
        return extremes_within(self.runs.instance, function, values)

    def horizons(self, clock: Clock) -> Floats:
        """For each run, the cut on this clock: `--at`, or else its instance's smallest budget. NaN if there is none."""
        smallest = self.smallest_budgets(clock)
        if self.cut is None:
            return smallest
        if self.cut.unit == "share":
            if np.isnan(smallest).any():
                raise InputError(f"a cut at {self.cut} needs a budget in {CLOCK_UNITS[clock]}, and some runs have none")
            horizons = smallest * self.cut.number
        else:
            horizons = np.full(len(smallest), self.cut.number)
        beyond = horizons > smallest
        if beyond.any():
            run = int(np.flatnonzero(beyond & (self.budgets(clock) == smallest))[0])
            raise InputError(
                f"the cut at {self.cut} is beyond the budget of {self._who(run)}, {Amount(smallest[run], clock)}"
            )
        return horizons

    def costs_at(self, clock: Clock, at: Floats, series: Series = "objective") -> Floats:
        """For each run and each column of `at`, the best cost by then."""
        costs = self._cut(cuts.costs_at, clock, at, series)
        if series == "bound" or self.stops is None:
            return costs
        return np.maximum(costs, self.stops[:, None], out=costs)

    def final_costs(self) -> Floats:
        """Each run's cost at its own end."""
        costs = references.final_costs(self.runs, self.sign)
        return costs if self.stops is None else np.maximum(costs, self.stops)

    def cut_short(self, final_costs: Floats, clock: Clock, horizons: Floats) -> Floats:
        """Each run's cost at its horizon. Traces are read only if a final cost may have come later than that."""
        has_horizon = ~np.isnan(horizons)
        is_over_by_then = horizons >= np.fmin(self.budgets(clock), self.lengths(clock))
        if not self.cut and not (has_horizon & ~is_over_by_then).any():
            return final_costs
        at_horizon = self.costs_at(clock, np.where(has_horizon, horizons, np.inf)[:, None])
        return np.maximum(final_costs, at_horizon[:, 0])

    def times_to(self, clock: Clock, targets: Floats) -> Floats:
        """For each run and each column of target costs, the time of the hit, or infinity. A late result is no hit."""
        times = self._cut(cuts.times_to, clock, targets, "objective")
        times[self.runs.late] = np.inf
        if self.stops is not None:
            times[targets < self.stops[:, None]] = np.inf
        return times

    def limits(self) -> Floats:
        """How long each run had to reach a target."""
        return self.horizons(self.clock)

    def hit_times(self, targets: Floats | None, limits: Floats) -> Floats:
        """When each run hit each column of target costs, or with None made a proof. Past its limit, that is never."""
        if targets is None:
            proven, lengths = self.proved_in_time, self.lengths(self.clock)
            self.need_clock(self.clock, proven & np.isnan(lengths))
            times = np.where(proven, lengths, np.inf)[:, None]
        else:
            times = self.times_to(self.clock, targets)
        times[times > limits[:, None]] = np.inf
        return times

    def spent(self, limits: Floats) -> Floats:
        """How long each run ran within its limit, which is what a miss costs."""
        return np.fmin(self.lengths(self.clock), limits)

    def areas(self, clock: Clock, horizons: Floats, height: Callable[[Floats, Floats], Floats], best: Floats) -> Floats:
        """The integral of `height(cost, reference cost)` up to each run's horizon."""
        result = horizons.copy()
        for indexes, places, traces in self._blocks(clock, "objective"):
            times, costs = Groups(traces.time, traces.offsets), Groups(traces.cost, traces.offsets)
            if not np.array_equal(places, np.arange(len(times))):
                times, costs = times.take(places), costs.take(places)
            if self.stops is not None:
                costs = costs.like(np.maximum(costs.values, np.repeat(self.stops[indexes], costs.sizes)))
            heights = height(costs.values, np.repeat(best[indexes], costs.sizes))
            result[indexes] = cuts.areas(times, heights, horizons[indexes])
        return result

    def need_clock(self, clock: Clock, lacking: Flags | Ints) -> None:
        """Refuse to go on if any run is `lacking` the clock."""
        runs = np.arange(len(self.runs))[lacking]
        if len(runs):
            who, units = self._who(runs[0]), CLOCK_UNITS[clock]
            raise InputError(f"{who} did not report {units}, so it cannot be measured on that clock")

    def need_traces(self, clock: Clock) -> None:
        """Refuse to go on if the traces are not on this clock."""
        if clock not in self.trace_clocks:
            raise InputError(
                "the traces of these runs are in wall seconds, so --clock cpu gives only the time to a proof "
                "(--target optimal); use --clock seconds, or make runs with budget.cpu_seconds"
            )

    def _check_clocks(self) -> None:
        if self.runs.mix_clocks:
            on_cpu, on_wall = (
                self._who(int(run)) for run in (self.runs.cpu_clock.argmax(), self.runs.cpu_clock.argmin())
            )
            raise InputError(
                f"a run of {on_cpu} was timed in CPU seconds and one of {on_wall} in wall seconds, and those do not "
                "compare; choose runs of one kind with --solvers or --where"
            )
        if self.clock == "seconds" and self.time_clock == "cpu":
            raise InputError(
                "these runs were limited and traced in CPU seconds, so --clock seconds cannot measure them; "
                "use --clock cpu"
            )

    def _cut(self, function: Callable[..., Floats], clock: Clock, needles: Floats, series: Series) -> Floats:
        result = np.full(needles.shape, np.inf)
        for indexes, places, (offsets, time, cost) in self._blocks(clock, series):
            for piece in pieces(len(indexes), needles.shape[1]):
                runs, own = indexes[piece], places[piece]
                result[runs] = function(offsets[own], offsets[own + 1], time, cost, needles[runs])
        return result

    def _blocks(self, clock: Clock, series: Series) -> Iterator[tuple[Ints, Ints, Traces]]:
        self.need_traces(clock)
        (valid,) = np.nonzero(~self.runs.have("invalid"))
        column: ClockColumn = "evaluations" if clock == "evaluations" else "seconds"
        blocks = self._cache.blocks(self.selection.snapshot, self.runs.take(valid), column, series)
        for indexes, places, traces in blocks:
            ends = traces.offsets[places + 1]
            filled = ends > traces.offsets[places]
            self.need_clock(clock, valid[indexes][filled][np.isnan(traces.time[ends[filled] - 1])])
            yield valid[indexes], places, traces

    def _who(self, run: int) -> str:
        instance = self.selection.snapshot.instances.names[self.runs.instance[run]]
        return f"{self.selection.labels[self.selection.solver[run]]} on {instance}"
