"""Tables of results: one row for each run or improvement, or with `--wide` one column for each solver."""

from collections.abc import Iterator
from pathlib import Path

from incumbent.asking.queries import listed
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.importing.formats.table.columns import SYNONYMS
from incumbent_adapters.importing.formats.table.results import results_in
from incumbent_adapters.tabular.readers import read_table


class TableFormat(Format):
    name = "table"
    in_folders = False

    def claims(self, path: Path) -> bool:
        return True

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        given_names = [text.partition("=")[2] for text in listed(reading.options.column)]
        usual_names = [name for names in SYNONYMS.values() for name in names]
        return results_in(read_table(path, given_names + usual_names), reading)


@hook
def incumbent_formats() -> list[type[Format]]:
    return [TableFormat]
