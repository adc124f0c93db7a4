"""A report as a file: a page that works offline, or a short form in Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.text import count, printable
from incumbent_server.present import asking, pages, tables
from incumbent_server.present.report import ReportBuilder, Section
from incumbent_server.store import Store
from incumbent_server.values.parsing import Given

_MARKDOWN_ROWS = 30


def write(store: Store, request: pb.ReportRequest) -> tuple[pb.Head, bytes]:
    return written(store, request.experiment, asking.options_of(request), short=request.format == pb.FORMAT_MARKDOWN)


def written(store: Store, name: str, options: Given, *, short: bool = False) -> tuple[pb.Head, bytes]:
    snapshot = store.snapshot(name)
    report = ReportBuilder(store, snapshot, options)
    report.add_verdict()
    if not short:
        report.add_progress()
        report.add_other_curves()
        report.add_scatter()
        report.add_instances()
        report.add_methods()
    report.add_troubles()
    first = report.finish()[0]
    if first.answer is None and options and len(snapshot.runs):
        raise InputError(first.problem)
    text = "\n".join(_markdown(report)) if short else pages.page("report", report=report)
    return pb.Head(headline=printable(first.answer.headline if first.answer else first.problem)), text.encode()


def _markdown(report: ReportBuilder) -> Iterator[str]:
    yield f"## {_text(report.name)}\n"
    for section in report.sections:
        yield from _section(section)


def _section(section: Section) -> Iterator[str]:
    answer = section.answer
    if answer is None:
        yield f"{_text(section.problem)}\n"
    elif len(answer.table) or section.leads:
        yield f"**{_text(answer.headline)}**\n" if section.leads else f"### {section.title}\n"
        yield from (f"{_text(line)}\n" for line in tables.description(answer))
        table = answer.table.select(list(answer.columns or answer.table.column_names)).slice(0, _MARKDOWN_ROWS)
        yield tables.as_markdown(replace(answer, table=table))
        if len(answer.table) > len(table):
            yield f"… and {count(len(answer.table) - len(table), 'more row')}.\n"
        yield from (f"- {_text(note)}" for note in section.notes)
        yield ""


def _text(line: str) -> str:
    return tables.markdown_text(printable(line))
