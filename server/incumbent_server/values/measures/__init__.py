"""From traces to numbers. A measure is one module here, with a subclass of `Measure`. Nothing else names it."""

import importlib
import inspect
import pkgutil
from functools import cache

from incumbent_server.store.traces import TraceCache
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.measures.area import Area
from incumbent_server.values.measures.measure import Measure
from incumbent_server.values.measures.quality import Quality
from incumbent_server.values.measures.time_to_goal import TimeToGoal, goal_of
from incumbent_server.values.options import Measuring, ValueOptions
from incumbent_server.values.parsing import Given, check_choice
from incumbent_server.values.selection import RunSet


def measure_for(cache: TraceCache, selection: RunSet, options: ValueOptions) -> Measure:
    """The measure that the options ask for, on those of the runs that it can measure."""
    measuring = options.measuring
    check(measuring)
    default = Quality if goal_of(selection, measuring) is None else TimeToGoal
    kind = next((kind for kind in _kinds() if kind.is_asked_for(measuring)), default)
    cutter = Cutter(cache, kind.measurable(selection, measuring), options.cutting)
    return kind(cutter, measuring)


def choices() -> list[Given]:
    """The options that ask for each measure other than the objective."""
    areas = [{"area": kind.option} for kind in _kinds() if issubclass(kind, Area)]
    return [{"target": "0%"}, *areas]


def check(options: Measuring) -> None:
    """Refuse options that name no measure."""
    if options.area is not None:
        areas = [kind.option for kind in _kinds() if issubclass(kind, Area)]
        check_choice("area", options.area, tuple(areas))


@cache
def _kinds() -> list[type[Measure]]:
    """The measures that are defined in the modules of this package."""
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    classes = {kind: None for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    return [kind for kind in classes if issubclass(kind, Measure) and not inspect.isabstract(kind)]
