"""Which of an experiment's defaults, and which of a report's options, hold for one query."""

from incumbent_server.values.options import MEASURE_OPTIONS, Defaults
from incumbent_server.values.parsing import Given, Options, names_of

_QUESTION = ("at", *MEASURE_OPTIONS)
"""Together these say what is measured, so a request that gives one replaces them all."""
_OF_ONE_MEASURE = ("shift", "floor", "margin")
"""These mean something for one measure only. A floor for objectives, say, must never be applied to times."""


def with_defaults(kind: type[Options], asked: Given, defaults: Given) -> Given:
    """The request's options, and those of the defaults that the query takes and that fit its measure."""
    usable = names_of(kind) - set(kind.only_if_asked)
    asks_own_question = any(name in asked for name in _QUESTION)
    if asks_own_question:
        usable -= set(_QUESTION)
    if _measure(kind, {**_only(usable, defaults), **asked}) != _measure(Defaults, defaults):
        usable -= set(_OF_ONE_MEASURE)
        if asks_own_question:
            usable -= {"normalize"}
    return {**_only(usable, defaults), **asked}


def passed_on(kind: type[Options], asked: Given, defaults: Given) -> Given:
    """Those of a report's options that one of its queries takes, and that fit the query's measure."""
    taken = _only(names_of(kind), asked)
    of_query = _measure(kind, with_defaults(kind, taken, defaults))
    of_report = _measure(Defaults, with_defaults(Defaults, asked, defaults))
    return taken if of_query == of_report else _only(names_of(kind) - set(_OF_ONE_MEASURE), asked)


def _only(names: frozenset[str], options: Given) -> Given:
    return {name: value for name, value in options.items() if name in names}


def _measure(kind: type[Options], options: Given) -> Given:
    """What tells one measure from another. The times to all targets are one measure, but each area is its own."""
    if "target" in options or kind.implies_target:
        return {"target": True}
    return _only(frozenset(MEASURE_OPTIONS), options)
