"""The words of `compare --over-time`."""

from itertools import groupby

from incumbent_proto.amounts import CLOCK_UNITS, Amount
from incumbent_proto.text import count
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import confidence_level
from incumbent_server.present.words import notes, reservations, values, verdicts
from incumbent_server.present.words.compare import ANYTIME_MARK
from incumbent_server.queries.comparing.over_time import Contest, Lead, OverTime
from incumbent_server.values.axes import Cuts

_MOST_SENTENCES = 60


def over_time(result: OverTime) -> WordedAnswer:
    cuts, contests, selection = result.cuts, result.contests, result.final.selection
    sentences = [_sentence(contest, cuts) for contest in contests]
    scopes = {verdicts.scope(contest.pair) for contest in contests}
    scope = scopes.pop() if len(scopes) == 1 else "in each group"
    if len(sentences) == 1:
        headline, lines = f"{scope}, {sentences[0]}", []
    else:
        headline, lines = f"{scope}, who leads when, for {count(len(sentences), 'pair')}", sentences[:_MOST_SENTENCES]
    test = "max-T permutation test"
    if selection.looks_early:
        headline += ANYTIME_MARK
        test = "anytime-valid tests with Bonferroni's correction"
    headline += reservations.against(result.final, has_mixed_hardware=result.has_mixed_hardware)
    span = f"{count(len(cuts.x), 'cut')} from {_cut(cuts, 0)} to {_cut(cuts, -1)}"
    if cuts.unit == "share" and cuts.cutter.clock == "cpu":
        span += " in CPU seconds"
    lines.append(
        f"{', '.join([span, *values.adjustments(result.final)])} · {values.design_of(selection)} · "
        f"{test}, {confidence_level(result.alpha)} for all cuts at once"
    )
    spans = [
        [*contest.pair.labels, contest.pair.labels[lead.winner], cuts.x[lead.first], cuts.x[lead.last]]
        for contest in contests
        for lead in contest.leads
    ]
    method = {
        "description": "\n".join(lines),
        "over_time": True,
        "spans": spans,
        "x": time_axis(cuts),
        "value": values.noun(result.final),
        "better": values.BETTER[result.final.direction],
        "groups": list(contests[0].group),
        "scope": "suite" if all(contest.pair.is_suite for contest in contests) else "class",
        "test": test,
        "anytime_valid": selection.looks_early,
        "alpha": result.alpha,
    }
    return WordedAnswer(headline, result.table, method, notes.sentences(result.notes))


def time_axis(cuts: Cuts) -> str:
    if cuts.unit != "share":
        return CLOCK_UNITS[cuts.unit]
    return "share of the budget in CPU seconds" if cuts.cutter.clock == "cpu" else "share of the budget"


def _sentence(contest: Contest, cuts: Cuts) -> str:
    labels = contest.pair.labels
    where = "".join(f"{name} = {value}: " for name, value in contest.group.items())
    turns = [
        (winner, " and ".join(_span(lead, cuts) for lead in leads))
        for winner, leads in groupby(contest.leads, lambda lead: lead.winner)
    ]
    if not turns:
        return f"{where}undecided between {' and '.join(labels)} at every cut"
    if len(turns) == 1:
        ((winner, when),) = turns
        return f"{where}{labels[winner]} leads {labels[winner.other]} {when}"
    return where + "; ".join(f"{labels[winner]} leads {when}" for winner, when in turns)


def _span(lead: Lead, cuts: Cuts) -> str:
    first, last = _cut(cuts, lead.first), _cut(cuts, lead.last)
    if lead.last == len(cuts.x) - 1:
        return f"from {first} on" if lead.first else "throughout"
    if lead.first == lead.last:
        return f"at {first}"
    return f"from {first} to {last}" if lead.first else f"until {last}"


def _cut(cuts: Cuts, place: int) -> str:
    x = cuts.x[place]
    return str(Amount(x if cuts.unit == "evaluations" else float(f"{x:.3g}"), cuts.unit))
