"""Which of an experiment's defaults, and which of a report's options, hold for one query."""

from incumbent_proto.amounts import Clock, parse_amount
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.cutter import clock_for
from incumbent_server.values.options import MEASURE_OPTIONS, Cutting, Defaults
from incumbent_server.values.parsing import Given, Options, names_of

_QUESTION = ("at", *MEASURE_OPTIONS)
"""Together these say what is measured, so a request that gives one replaces them all."""
_OF_ONE_MEASURE = ("shift", "floor", "margin")
"""These mean something for one measure only. A floor for objectives, say, must never be applied to times."""


def with_defaults(kind: type[Options], asked: Given, snapshot: Snapshot) -> Given:
    """The request's options, and those of the defaults that the query takes and that fit its measure."""
    defaults = snapshot.definition.analysis
    usable = names_of(kind) - set(kind.only_if_asked)
    asks_own_question = any(asked.get(name) for name in _QUESTION)
    if asks_own_question:
        usable -= set(_QUESTION)
    of_query = _measure(kind, {**_only(usable, defaults), **asked}, snapshot)
    of_defaults = _measure(Defaults, defaults, snapshot)
    if of_query != of_defaults:
        usable -= set(_OF_ONE_MEASURE)
        # An answer names its normalisation, so that one can safely stay unless the request chose the other measure.
        if asks_own_question:
            usable -= {"normalize"}
    return {**_only(usable, defaults), **asked}


def passed_on(kind: type[Options], asked: Given, snapshot: Snapshot) -> Given:
    """Those of a report's options that one of its queries takes, and that fit the query's measure."""
    taken = _only(names_of(kind), asked)
    of_query = _measure(kind, with_defaults(kind, taken, snapshot), snapshot)
    of_report = _measure(Defaults, with_defaults(Defaults, asked, snapshot), snapshot)
    if of_query == of_report:
        return taken
    return {name: value for name, value in taken.items() if name not in _OF_ONE_MEASURE}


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
