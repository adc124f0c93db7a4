"""The words of the queries that list what is stored, and of a deletion."""

import pyarrow as pa

from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.words import notes, values
from incumbent_server.queries.deletion import Deletion
from incumbent_server.queries.listings import EventList, RunList, StatusResult, StreamResult
from incumbent_server.queries.sample import SampleResult

_TALLIES = ("crashed", "invalid", "running", "interrupted", "planned", "missing")
_RUN_COLUMNS = "run solver version instance repeat seed status objective seconds evaluations events"
_SHOWN_IF_ANY = ("late", "verified", "cpu_clock", "disturbed", "retry")
_CPU_CLOCK = "Where cpu_clock is true, the seconds are CPU seconds."


def experiments(table: pa.Table) -> WordedAnswer:
    return WordedAnswer(f"the store has {count(len(table), 'experiment')}", table)


def tokens(table: pa.Table) -> WordedAnswer:
    return WordedAnswer(f"the store has {count(len(table), 'token')}", table)


def status(result: StatusResult) -> WordedAnswer:
    table = result.table
    latest = table.filter(table["latest"].cast(pa.bool_())).to_pydict()
    left = sum(latest["missing"])
    state = [f"{count(sum(latest['runs']), 'run')} of {count(len(latest['solver']), 'solver')}"]
    if left:
        state.append(f"{left:,} still to make")
    if result.has_stopped:
        state.append("its race has ended")
    state += [f"{sum(latest[name]):,} {name}" for name in ("running", "crashed", "invalid") if any(latest[name])]

    shown = ["solver", "version", "latest", "instances", "runs"]
    if len(latest["solver"]) == len(table):
        shown.remove("latest")
    shown += [name for name in _TALLIES if any(table[name].to_pylist())]
    is_finished = not left and not any(table["running"].to_pylist())
    method = {"sense": "min" if result.sign > 0 else "max", "finished": is_finished}
    return WordedAnswer(f"{result.experiment}: {listing(state, 6)}", table, method, columns=shown)


def runs(result: RunList) -> WordedAnswer:
    table = result.table
    headline = count(len(table), "run")
    shown = _RUN_COLUMNS.split() + [name for name in _SHOWN_IF_ANY if table[name].to_numpy().any()]
    if result.counted < len(table):
        headline += f", of which {result.counted:,} count"
        shown.append("counted")
    if table["reason"].null_count < len(table):
        shown.append("reason")
    return WordedAnswer(headline, table, notes=_on_clocks(table), columns=() if result.has_details else shown)


def events(result: EventList) -> WordedAnswer:
    better = values.BETTER[result.direction]
    method = {"clock": result.clock, "end": result.end, "value": result.objective, "better": better}
    headline = f"{count(len(result.table), 'event')} of {count(result.runs, 'run')}"
    return WordedAnswer(headline, result.table, method, _on_clocks(result.table))


def _on_clocks(table: pa.Table) -> list[str]:
    has_cpu_seconds = "cpu_clock" in table.column_names and table["cpu_clock"].to_numpy().any()
    return [_CPU_CLOCK] if has_cpu_seconds else []


def stream(result: StreamResult) -> WordedAnswer:
    headline = f"{count(len(result.table), 'position')} on {count(result.instances, 'instance')}"
    method = {"seed": result.design.seed, "planned": result.design.size}
    return WordedAnswer(headline, result.table, method, columns=["position", "instance", "repeat", "seed"])


def sample(result: SampleResult) -> WordedAnswer:
    headline = f"{values.noun(result.values)}, in {count(len(result.table), 'run')}"
    method = {"description": values.setting(result.values), **values.method_of(result.values)}
    return WordedAnswer(headline, result.table, method, notes.sentences(result.values.selection.notes))


def deletion(result: Deletion) -> str:
    """Like "3 crashed runs of a and 2 crashed runs of b"."""
    noun = f"{result.status} run" if result.status else "run"
    runs = listing((f"{count(number, noun)} of {name}" for name, number in result.runs.items() if number), 8)
    if result.experiment is None:
        return runs or "no runs"
    return f"the whole experiment {result.experiment!r}, with {runs or 'no runs'}"
