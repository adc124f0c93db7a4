"""`plan`: how many instances, and how many runs?"""

import math
from itertools import combinations
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.text import count
from incumbent_server.arrays import Groups
from incumbent_server.present.answer import Answer, duration, listing, table_of_rows
from incumbent_server.queries.summary import describe_values
from incumbent_server.stats import design
from incumbent_server.stats.design import Variances
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.measures import measure
from incumbent_server.values.scales import normalised
from incumbent_server.values.selection import select
from incumbent_server.values.settings import Settings, parse_size

Count = Annotated[int, Meta(ge=1, le=limits.POSITIONS)]


class PlanSettings(Settings):
    runs: Count = 100
    max_instances: Count | None = None
    precision: str | None = None
    difference: str | None = None


def plan(store: Store, snapshot: Snapshot, settings: PlanSettings) -> Answer:
    if settings.asked & {"by", "per_instance"}:
        raise InputError("a plan is for one class of instances; choose it with --where")
    raw = measure(store.traces, select(snapshot, settings).shared(), settings)
    unsolved = np.bincount(raw.selection.runs.instance, np.isinf(raw.value), len(raw.sign)) > 0
    failing = listing(raw.selection.labels[solver] for solver in np.unique(raw.selection.solver[np.isinf(raw.value)]))
    raw = raw.within(raw.selection.without(unsolved, f"on which {failing} failed (--solvers chooses others)"))
    sizes = {name: parse_size(name, text) for name in ("precision", "difference") if (text := getattr(settings, name))}
    if len(kinds := {relative for _, relative in sizes.values()}) > 1:
        raise InputError("give --precision and --difference both in percent, or both in the values' units")
    values, scale = normalised(
        store.traces, raw, settings, "best" if raw.kind == "quality" and kinds != {False} else "none"
    )
    selection, logs = values.selection, scale.name == "ratio" or kinds == {True}
    x = values.value + settings.shift * (scale.name == "none" and logs)
    if np.isnan(x).any() or (logs and not ((x > 0).all() and scale.name in ("ratio", "none"))):
        raise InputError("percentages and ratios need positive values; try --shift, or an amount with --normalize none")
    if logs and kinds == {False}:
        raise InputError("values are ratios here, so give --precision and --difference in percent")

    unit = features.families(snapshot.instances, settings, selection.instances)[selection.runs.instance]
    units, unit = np.unique(unit if len(np.unique(unit)) > 1 else selection.runs.instance, return_inverse=True)
    noun = "instance" if len(units) == len(selection.instances) else f"{settings.unit} value"
    if np.abs(x := np.log(x) if logs else x).max() > 1e100:
        raise InputError("some values are too large to have a variance; give sizes in percent")
    runs = [
        Groups.sorted(x[own], unit[own], len(units))
        for own in (selection.solver == s for s in range(len(selection.labels)))
    ]
    parts = list(map(design.variances, runs))
    seconds = [float(np.mean(selection.runs.seconds[selection.solver == s])) for s in range(len(runs))]

    total, most = settings.runs, min(settings.runs, settings.max_instances or settings.runs)
    counts = sorted({most, *(k for k in range(1, most + 1) if total % k == 0)}, reverse=True)
    rows = [
        {
            "solver": label,
            "within": part.within,
            "across": max(part.across, 0),
            "instances": k,
            "runs": total / k,
            "variance": (variance := design.design_variance(part, k, total)),
            "error": math.sqrt(variance),
            "pooled_variance": design.design_variance(part, k, total, pooled=True),
        }
        for label, part in zip(selection.labels, parts, strict=True)
        for k in (dict.fromkeys([most, 1]) if math.isnan(part.within) else counts)
    ]
    each = (
        "one run"
        if most == total
        else f"{total // most} runs"
        if total % most == 0
        else f"{total // most} or {total // most + 1} runs"
    )
    sentences = [f"{count(total, 'run')} of a solver are best spent on {count(most, noun)}, {each} each"]
    method: dict[str, Any] = describe_values(values, scale, settings) | {"logarithms": logs, "alpha": settings.alpha}
    notes = [*selection.notes, *_notes(parts, selection.labels, len(units))]
    needs: list[tuple[str, int, float]] = []
    if "precision" in sizes and len(units) > 1:
        needed = [
            design.size_for_precision(math.sqrt(part.total), sizes["precision"][0], settings.alpha) for part in parts
        ]
        for row in rows:
            row["instances_for_precision"] = needed[selection.labels.index(str(row["solver"]))]
        needs.append(("precision", max(needed), sum(seconds)))
    if "difference" in sizes and len(units) > 1:
        needs.append(("difference", _pairs_needed(runs, parts, sizes["difference"][0], settings.alpha), sum(seconds)))
    for name, needed_, pace in needs:
        goal = (
            f"a precision of ±{settings.precision}"
            if name == "precision"
            else f"detecting a difference of {settings.difference} with 80% power"
        )
        time = "" if math.isnan(pace) else f", and about {duration(needed_ * pace)} of solver time"
        sentences.insert(len(sentences) - 1, f"{goal} takes {count(needed_, noun)} with one run each{time}")
        method |= {
            f"instances_for_{name}": needed_,
            f"seconds_for_{name}": None if math.isnan(pace) else needed_ * pace,
        }
        if needed_ > (settings.max_instances or math.inf):
            notes.append(f"That is more than --max-instances. Repeats shrink only the variance within {noun}s.")
    scale_text = f"variances are of {'the logarithm of ' * logs}{values.noun}, {values.when}"
    method["description"] = "\n".join([*sentences[1:], f"{scale_text} · runs are per {noun}"])
    shown = ["solver", "within", "across", "instances", "runs", "variance", "error"]
    return Answer(sentences[0], table_of_rows(rows), method, list(dict.fromkeys(notes)), shown)


def _pairs_needed(runs: list[Groups], parts: list[Variances], difference: float, alpha: float) -> int:
    """For the pair of solvers whose paired differences vary most, at the level that all pairs must share."""
    if len(runs) < 2:
        raise InputError("--difference is sized from paired differences, so it needs runs of two solvers")
    # A mean of several runs hides part of the variance that a single run has.
    hidden = [
        np.nan_to_num(part.within) * (1 - float(np.mean(1 / each.sizes)))
        for each, part in zip(runs, parts, strict=True)
    ]
    means, pairs = [each.means() for each in runs], list(combinations(range(len(runs)), 2))
    variance = max(float(np.var(means[a] - means[b], ddof=1)) + hidden[a] + hidden[b] for a, b in pairs)
    return design.size_for_power(math.sqrt(variance), difference, alpha / 2 / len(pairs))


def _notes(parts: list[Variances], labels: list[str], instances: int) -> list[str]:
    notes = []
    if instances < 2:
        notes.append("One instance shows nothing about the variance across instances. Run 10 or more, twice each.")
    if once := [label for label, part in zip(labels, parts, strict=True) if math.isnan(part.within)]:
        notes.append(
            f"With one run on each instance, the two variances of {listing(once)} cannot be separated. "
            "Make two runs on each, as with design.repeats = 2."
        )
    if negative := [label for label, part in zip(labels, parts, strict=True) if part.across < 0]:
        notes.append(
            f"The estimate of the variance across instances is negative for {listing(negative)}, and is taken as 0."
        )
    return notes
