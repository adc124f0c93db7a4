"""The words of `plan`."""

import math

from incumbent_proto.text import count
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import duration
from incumbent_server.present.words import notes, values
from incumbent_server.queries.plan import Need, PlanOptions, PlanResult

_SHOWN = ["solver", "within", "across", "instances", "runs", "variance", "error"]


def plan(result: PlanResult) -> WordedAnswer:
    unit = notes.one_unit(result.unit)
    is_cpu = result.values.measure.cutter.time_clock == "cpu"
    headline, *lines = [
        *(_need(need, unit, is_cpu=is_cpu) for need in result.needs),
        _best_design(result.options, unit),
    ]
    noun = values.noun(result.values)
    of_what = f"the logarithm of {noun}" if result.is_of_logarithms else noun
    lines.append(f"variances are of {of_what}, {values.setting(result.values)} · runs are per {unit}")
    method = values.method_of(result.values)
    method |= {"logarithms": result.is_of_logarithms, "alpha": result.options.confidence.alpha}
    seconds = "cpu_seconds" if is_cpu else "seconds"
    for need in result.needs:
        method[f"instances_for_{need.aim}"] = need.units
        method[f"{seconds}_for_{need.aim}"] = None if math.isnan(need.seconds) else need.seconds
    method["description"] = "\n".join(lines)
    return WordedAnswer(headline, result.table, method, notes.sentences(result.notes), _SHOWN)


def _need(need: Need, unit: str, *, is_cpu: bool) -> str:
    aim = f"a precision of ±{need.size.text}"
    if need.aim == "difference":
        aim = f"detecting a difference of {need.size.text} with 80% power"
    kind = "CPU time" if is_cpu else "solver time"
    time = "" if math.isnan(need.seconds) else f", and about {duration(need.seconds)} of {kind}"
    return f"{aim} takes {count(need.units, unit)} with one run each{time}"


def _best_design(options: PlanOptions, unit: str) -> str:
    runs, left_over = divmod(options.runs, options.most_instances)
    each = "one run" if runs == 1 else f"{runs} runs"
    if left_over:
        each = f"{runs} or {runs + 1} runs"
    units = count(options.most_instances, unit)
    return f"{count(options.runs, 'run')} of a solver are best spent on {units}, {each} each"
