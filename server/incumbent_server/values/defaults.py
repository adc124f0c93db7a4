"""Which of an experiment's defaults, and which of a report's options, hold for one query."""

from incumbent_proto.amounts import Clock, parse_amount
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.cutter import clock_for
from incumbent_server.values.options import MEASURE_OPTIONS, Cutting, Defaults
from incumbent_server.values.parsing import Given, Options, names_of
from incumbent_server.values.references import has_only_proofs, stopping_target

_QUESTION = ("at", *MEASURE_OPTIONS)
"""Together these say what is measured, so a request that gives one replaces them all."""
_OF_ONE_MEASURE = ("shift", "floor", "margin")
"""These mean something for one measure only. A floor for objectives, say, must never be applied to times."""
_AVERAGE = ("statistic", "effect")
"""Each says how values are averaged, so a request that gives one replaces both."""


def with_defaults(kind: type[Options], asked: Given, snapshot: Snapshot) -> Given:
    """The request's options, and those of the defaults that the query takes and that fit its measure."""
    defaults = _defaults_of(snapshot)
    usable = names_of(kind) - set(kind.only_if_asked)
    asks_own_question = any(asked.get(name) for name in _QUESTION)
    if asks_own_question:
        usable -= set(_QUESTION)
    if any(name in asked for name in _AVERAGE):
        usable -= set(_AVERAGE)
    if asked.get("effect") == "difference":  # It is in the measure's own units, unless the request says otherwise.
        usable -= {"normalize"}
    of_query = _measure(kind, {**_only(usable, defaults), **asked}, snapshot)
    of_defaults = _measure(Defaults, defaults, snapshot)
    if of_query != of_defaults:
        usable -= set(_OF_ONE_MEASURE)
        # An answer names its normalisation, so that one can safely stay unless the request chose the other measure.
        if asks_own_question:
            usable -= {"normalize"}
    usable -= set(without_effect(kind, {**_only(usable, defaults), **asked}, snapshot))
    return {**_only(usable, defaults), **asked}


def passed_on(kind: type[Options], asked: Given, snapshot: Snapshot) -> Given:
    """Those of a report's options that one of its queries takes, and that fit the query's measure."""
    taken = _only(names_of(kind), _with_average(asked, snapshot.definition.analysis))
    given = with_defaults(kind, taken, snapshot)
    unfit = set(without_effect(kind, given, snapshot))
    if _measure(kind, given, snapshot) != _measure(Defaults, with_defaults(Defaults, asked, snapshot), snapshot):
        unfit.update(_OF_ONE_MEASURE)
    return {name: value for name, value in taken.items() if name not in unfit}


def without_effect(kind: type[Options], options: Given, snapshot: Snapshot) -> dict[str, str]:
    """Those of the options that could change nothing beside the others, each with what it is for."""
    is_timed = bool(options.get("target")) or kind.implies_target or has_only_proofs(snapshot)
    purposes = {}
    if not is_timed:
        purposes["par"] = "the time to a --target"
    if is_timed or any(options.get(name) for name in MEASURE_OPTIONS):
        purposes["ties"] = "objectives, and not times or areas"
    if "effect" in options or options.get("test") == "wilcoxon":
        purposes["statistic"] = "choosing the effect, which --effect or --test has done"
    if options.get("scope") == "suite" and kind.query.startswith("compare"):
        purposes["unit"] = "a class, while a suite's evidence is its runs"
    if kind.query == "rank" and options.get("test") != "mean-rank":
        purposes["baseline"] = "--test mean-rank"
    if kind.only_errors and options.get("normalize") != "error":
        purposes["normalize"] = "errors only, in this kind of curve"
    return {name: purpose for name, purpose in purposes.items() if name in options}


def _defaults_of(snapshot: Snapshot) -> Given:
    """Where runs stop at a target, they all end about as good, so the default measure is the time that they took."""
    defaults, stop = snapshot.definition.analysis, stopping_target(snapshot)
    if stop and not any(defaults.get(name) for name in _QUESTION):
        defaults = {**defaults, "target": stop}
    return _with_average(defaults, {})


def _with_average(options: Given, defaults: Given) -> Given:
    """A verdict on a difference goes with a summary of means, in the same units."""
    if options.get("effect") == "difference" and "statistic" not in options:
        return {"normalize": defaults.get("normalize", "none"), **options, "statistic": "mean"}
    if options.get("effect") == "ratio":
        return {"statistic": "geomean", **options}
    return options


def _only(names: frozenset[str], options: Given) -> Given:
    return {name: value for name, value in options.items() if name in names}


def _measure(kind: type[Options], options: Given, snapshot: Snapshot) -> Given:
    """What tells one measure from another. The times to all targets are one measure, but each area is its own."""
    chosen = {name: options[name] for name in MEASURE_OPTIONS if options.get(name)}
    if "target" in chosen or kind.implies_target:
        chosen = {"target": True}
    if chosen:  # An objective is the same on either clock, but a time or an area is in the clock's units.
        chosen["clock"] = _clock(options, snapshot)
    return chosen


def _clock(options: Given, snapshot: Snapshot) -> Clock:
    clock = options.get("clock")
    at = parse_amount(options["at"], clock) if "at" in options else None
    return clock_for(snapshot.runs, Cutting(clock=clock, at=at))
