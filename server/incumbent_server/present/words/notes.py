"""The words of each kind of note."""

from collections.abc import Callable, Iterable
from enum import Enum

from incumbent_proto.text import count, listing
from incumbent_server.present.words.values import units
from incumbent_server.queries.comparing.comparison import Obstacle
from incumbent_server.queries.comparing.gates import Objection
from incumbent_server.queries.comparing.over_time import LeadCaveat
from incumbent_server.queries.plan import PlanCaveat
from incumbent_server.queries.rank import RankCaveat
from incumbent_server.queries.statistics import Lacking
from incumbent_server.queries.summary import Interval
from incumbent_server.values.notes import Caveat, LeftOut, Note, Tally, Timing, Unit

_WHY_LEFT_OUT = {
    LeftOut.NOT_RUN_BY_ALL: "that not every solver has run",
    LeftOut.UNBOUNDED: "that a solver calls unbounded",
    LeftOut.INFEASIBLE: "proven infeasible",
    LeftOut.NO_BASELINE: "on which {solvers} has no positive, finite value",
    LeftOut.ZERO_REFERENCE: "whose reference is 0, so that no gap exists",
    LeftOut.FAILED: "on which {solvers} failed (--solvers chooses others)",
}
_TALLIES: dict[Enum, str] = {
    Tally.CRASHED: "Crashed, and counted with the last incumbent",
    Tally.INVALID: "Gave a wrong answer, and counted as no solution (see `runs`)",
    Tally.FALSE_CLAIM: "Claimed what cannot be so, and counted with no proof and no bound (see `runs`)",
    Tally.OTHER_BUDGET: "Had another budget than the one at which the solvers meet, and not counted",
    Tally.LATE: "Reported only after the budget, and counted at the budget as late",
    Tally.UNREAD: "Reported something that could not be read, so a result may be missing (see `runs`)",
    Tally.REPEATED_SEED: "Repeated an earlier run's seed, and not counted",
    Tally.REPLACED: "Disturbed by other work, and replaced by another attempt",
    Tally.REPLACED_CRASH: "Crashed in a disturbed attempt that was then replaced (see `runs --status crashed`)",
    Tally.RETRIED: "Crashed, and replaced by a retry, though a gate still counts the crash",
    Tally.REPLACED_WRONG_ANSWER: "Gave a wrong answer in an attempt that was then replaced (see `runs`)",
    Tally.UNVERIFIED: "Not verified, for lack of a solution that could be checked (see `runs`)",
    Tally.RUNNING: "Still running, and not counted",
    Tally.NOT_MADE: "Planned, and not made yet",
    Timing.DISTURBED: "Disturbed by other work, and counted for lack of a better attempt",
    Timing.LOSS_UNMEASURED: "Made where the system cannot measure the time lost to other work, so perhaps disturbed",
    Timing.UNPINNED: "Had no cores of their own, unlike other runs, so their times may not compare",
    Timing.NOT_WARMED_UP: "Had no warm-up, unlike other runs, so their times may not compare",
    Timing.PAST_CPU_LIMIT: "Made a proof with more CPU time than the limit, and counted as a miss",
}
_TEMPLATES: dict[Enum, str] = {
    Timing.RETRY_NEEDS_CLOCK: (
        'Without a time budget, `run --retry` makes disturbed runs again only with clock = "seconds" under [analysis].'
    ),
    Caveat.NO_BEST_KNOWN: "With no best-known value, the reference is the best that any run found.",
    Caveat.BEST_KNOWN_BEATEN: "{solvers} beat the best-known value of {instances}: a record, or an error.",
    Caveat.MEASURED_FROM_RECORD: "Where the best-known value is beaten, the best found stands in for it.",
    Caveat.LOOSE_PROOF: (
        "{solvers} claimed as optimal a value that is worse than the best known on {instances}. That is within the "
        "solver's own gap, so it counts as a proof."
    ),
    Caveat.DISPUTED: (
        "On {instances}, runs of {solvers} contradict other runs, so there is no verdict on them. A verifier settles "
        "who is right, and so can a best-known value; --where leaves an instance out."
    ),
    Caveat.TABLE_SUSPECT: (
        "The best-known value of {instances} is suspect: {solvers} agree that it cannot be reached, and no run did."
    ),
    Caveat.CUT_SHORT: "All runs on {instances} are cut at {names}, the shorter budget of {solvers}.",
    Caveat.PLAN_RAISED: (
        "The plan was raised after results were in. If they prompted that, p-values are too small, and intervals too "
        "narrow. `run --until-decided` allows for it."
    ),
    Caveat.NO_EVALUATIONS: "{solvers} reported no evaluations, so nothing shows that the budget was kept.",
    Caveat.MISSES_WITHOUT_LENGTH: (
        "Some misses have neither a length nor a budget, so they give no expected running time."
    ),
    Caveat.ZERO_REFERENCE: (
        "The reference of {instances} is 0, so ratios there rest on the shift or floor, and can be large. "
        "--normalize error measures distances on all instances."
    ),
    Caveat.ACROSS_ZERO: (
        "On {instances}, runs of {solvers} ended at 0, or across it from the reference, where no ratio exists. "
        "Averages let ratios grow only linearly from 10 on there, and verdicts treat those runs like failures."
    ),
    Caveat.NO_RATIOS: (
        "Values on {instances} are zero or change sign, so ratios mean nothing; "
        "try --normalize error, gap or none, or --shift or --floor."
    ),
    Lacking.NO_GEOMEAN: (
        "Some values are zero or differ in sign, so they have no geometric mean; --shift or --floor gives one."
    ),
    Lacking.NO_BEST: "The instances have different senses, so values that are not normalised have no best.",
    Lacking.NONE_SOLVED_BY_ALL: "No instance was solved by every solver, so there is no geomean_solved; try --solvers.",
    Interval.NO_VARIATION: (
        "Where all values are equal, the interval is that value: the data show no variation to go by."
    ),
    Interval.TOO_FEW: "Some rows have too few {units}, or too many failures, for an interval.",
    LeadCaveat.EFFECTS_DISAGREE: (
        "A lead is undecided at the cuts where failures, the ratio of the other runs or a dispute stand against it."
    ),
    LeadCaveat.TOO_FEW_UNITS: "This design cannot reach significance: it takes {number} {kind_of_unit}.",
    RankCaveat.LOOKS_EARLY: (
        "The plan is unfinished or stopped when decided. The groups allow for that, but Friedman's p does not."
    ),
    RankCaveat.WINNER_RANKS_NO_BETTER: (
        "Ranks ignore the size of a difference: {a} ranks no better than {b}, but beats it in `compare`."
    ),
    PlanCaveat.ONE_INSTANCE: (
        "One instance shows nothing about the variance across instances. Run 10 or more, twice each."
    ),
    PlanCaveat.ONE_RUN_EACH: (
        "With one run on each instance, the two variances of {solvers} cannot be separated. "
        "Make two runs on each, as with design.repeats = 2."
    ),
    PlanCaveat.NEGATIVE_VARIANCE: (
        "The estimate of the variance across instances is negative for {solvers}, and is taken as 0."
    ),
    PlanCaveat.TOO_FEW_TO_BE_HAD: "That is more than --max-instances. Repeats shrink only the variance within {unit}s.",
    Obstacle.NO_SIZE: ("the margin cannot be judged on values that are infinite or, in percent, have no ratio"),
    Obstacle.TOO_FEW_PAIRS: "a margin needs {number} pairs that did not both fail, and there are {counts[0]}",
    Obstacle.DISPUTED: "runs contradict each other",
    Obstacle.FAILS_MORE_OFTEN: "{a} fails more often than {b}",
    Obstacle.CRASHES_MORE_OFTEN: "{a} crashes more often than {b}",
    Obstacle.MAY_FAIL_MORE_OFTEN: "{a} may fail in {number} more runs of 100 than {b}",
    Obstacle.MAY_CRASH_MORE_OFTEN: "{a} may crash in {number} more runs of 100 than {b}",
    Objection.FALSE_CLAIM: "{a} claimed a proof or a bound that is false",
    Objection.UNCONFIRMED: "only {a} calls {instances} unbounded, which takes it out of the comparison (see --where)",
    Objection.NOT_RUN: "{a} has not run {instances}, which {b} has (see --where)",
    Objection.DISPUTED: "runs of {a} or {b} are contradicted by others, and nothing says which are right",
    Objection.INVALID_RUN: "{a} has an invalid run",
    Objection.REPLACED_WRONG_ANSWER: "{a} gave a wrong answer in an attempt that was then replaced",
    Objection.RIVAL_UNREAD: "some of what {b} reported could not be read, so it may be better than it seems",
    Objection.NOT_SHOWN_BETTER: "{a} is not shown to be better than {b}",
    Objection.LOSS_NOT_RULED_OUT: "a loss of over {names} is not ruled out",
    Objection.SHOWN_WORSE: "{a} is shown to be worse than {b}",
}
_COMPOSED: dict[Enum, Callable[[Note], str]] = {
    Caveat.VERSIONS_PASSED_OVER: lambda note: (
        f"{note.solvers[0]} is version {note.names[0]}; passed over {listing(note.names[1:])}."
    ),
    Caveat.SOME_WITHOUT_BEST_KNOWN: lambda note: (
        f"With no best-known value on {count(note.number, 'instance')}, the reference is the best that any run found."
    ),
    Timing.CPU_LIMIT: lambda note: (
        f"The budget in CPU seconds is the wall budget times {count(note.number, 'thread')}. "
        "A proof counts if it kept to both."
    ),
    LeftOut.NO_RUNS: lambda note: f"{left_out(note)}: no runs of the version asked for.",
}


def sentence(note: Note) -> str:
    kind = note.kind
    if kind in _COMPOSED:
        return _COMPOSED[kind](note)
    if isinstance(kind, LeftOut):
        return f"{left_out(note)}: {listing(note.instances)}."
    if kind in _TALLIES:
        return f"{_TALLIES[kind]}: {runs_of(note)}."
    return fill_in(_TEMPLATES[kind], note)


def sentences(notes: Iterable[Note]) -> list[str]:
    return list(map(sentence, notes))


def left_out(note: Note) -> str:
    """Like "Left out 3 instances proven infeasible"."""
    assert isinstance(note.kind, LeftOut)
    if note.kind is LeftOut.NO_RUNS:
        return f"Left out {listing(note.solvers)}"
    return f"Left out {instances_left_out(note)}"


def instances_left_out(note: Note) -> str:
    assert isinstance(note.kind, LeftOut)
    return f"{count(len(note.instances), 'instance')} {fill_in(_WHY_LEFT_OUT[note.kind], note)}"


def runs_of(note: Note, noun: str = "run") -> str:
    """Like "3 runs of a and 1 run of b"."""
    return listing(f"{count(runs, noun)} of {label}" for label, runs in zip(note.solvers, note.counts, strict=True))


def one_unit(unit: Unit) -> str:
    return f"{unit.feature} value" if unit.kind == "families" else "instance"


def fill_in(template: str, note: Note) -> str:
    """`{a}` and `{b}` are the note's first and last solver."""
    first, last = (note.solvers[0], note.solvers[-1]) if note.solvers else ("", "")
    return template.format(
        a=first,
        b=last,
        solvers=listing(note.solvers),
        instances=listing(note.instances),
        names=listing(note.names),
        counts=note.counts,
        number=note.number,
        unit=one_unit(note.unit),
        units=units(note.unit),
        kind_of_unit=note.unit.kind,
    )
