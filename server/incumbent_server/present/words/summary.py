"""The words of a summary."""

from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import confidence_level, number
from incumbent_server.present.words import notes, reservations, values
from incumbent_server.queries.summary import SummaryResult
from incumbent_server.queries.wide import WideSummary


def summary(result: SummaryResult) -> WordedAnswer:
    confidence, unit = result.confidence, values.units(result.layout.unit)
    groups = result.table.column_names[: len(result.layout.parts.names)]
    intervals = f"{confidence_level(confidence.alpha)} {kind_of_interval(result)} intervals over {unit}"
    method = {
        "description": f"{values.setting(result.values)} · {values.design_of(result.values.selection)} · {intervals}\n"
        + _what_statistics_are_over(result),
        **values.method_of(result.values),
        "statistic": result.statistic,
        "groups": groups,
        "interval": kind_of_interval(result),
        "unit": unit,
        "alpha": confidence.alpha,
        "resamples": confidence.resamples,
    }
    keys = ["solver", "version"] if result.layout.grouping.by_version else ["solver"]
    headline = _headline(result) + values.hits(result.values) + reservations.against(result.values)
    return WordedAnswer(
        headline, result.table, method, notes.sentences(result.notes), [*groups, *keys, *_shown(result)]
    )


def wide_summary(result: WideSummary) -> WordedAnswer:
    selection = result.values.selection
    parts = (values.setting(result.values), values.design_of(selection), "the last row is the mean of each column")
    method = {"description": " · ".join(parts), "wide": True, **values.method_of(result.values)}
    headline = f"{values.noun(result.values)} on each instance{reservations.against(result.values)}"
    return WordedAnswer(headline, result.table, method, notes.sentences(selection.notes))


def title(result: SummaryResult) -> str:
    """Like "geometric mean makespan relative to the best known"."""
    return f"{values.STATISTICS[result.statistic]} {values.noun(result.values)}"


def kind_of_interval(result: SummaryResult) -> str:
    return "order-statistic" if result.statistic == "median" else "bootstrap-t"


def _what_statistics_are_over(result: SummaryResult) -> str:
    unit = result.layout.unit
    over = {
        "runs": "the runs",
        "instances": "the instances' means",
        "families": f"the means of families of instances, one for each {unit.feature}",
    }[unit.kind]
    if result.statistic == "iqm":
        return f"the interquartile mean is over all runs, and other statistics are over {over}"
    return f"statistics are over {over}"


def _headline(result: SummaryResult) -> str:
    name, direction, features = title(result), result.values.direction, result.layout.parts.names
    if features:
        return f"{name} of {count(len(set(result.labels)), 'solver')}, for each {listing(features)}"
    if not direction:
        return name
    if not result.leading_rows:
        return f"no solver has a finite {name}, so they stand in the order of their failures"
    leaders = [result.labels[row] for row in result.leading_rows]
    (row,) = result.table.slice(result.leading_rows[0], 1).to_pylist()
    figure = number(row[result.statistic])
    if ends := [number(row[end]) for end in ("low", "high") if row[end] is not None]:
        figure += f" ({confidence_level(result.confidence.alpha)} interval {' to '.join(ends)})"
    if len(result.table) == 1:
        return f"the {name} of {leaders[0]} is {figure}"
    verb = "has" if len(leaders) == 1 else "share"
    return f"{listing(leaders)} {verb} the {'lowest' if direction > 0 else 'highest'} {name}: {figure}"


def _shown(result: SummaryResult) -> list[str]:
    statistic = result.statistic
    is_time = result.values.measure.has_goal
    has_failures = result.values.failed.any()
    shown = ["instances", "runs", "failed"] if has_failures else ["instances", "runs"]
    if "families" in result.table.column_names:
        shown.insert(0, "families")
    shown += [statistic, "low", "high"]
    if is_time:
        shown += ["success_rate", "ert", "par"]
    elif result.values.scale.name != "ratio":
        shown += [name for name in ("mean", "median", "sd") if name != statistic]
    if statistic == "geomean":
        shown.append("relative")
        if has_failures and not is_time:
            shown.append("geomean_solved")
    return shown
