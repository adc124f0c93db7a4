"""`--filter`: keeps the rows of a table that meet conditions."""

from incumbent_adapters.importing.formats.table.columns import as_text, column_named
from incumbent_adapters.tabular.numbers import parse_number
from incumbent_adapters.tabular.table import Table
from incumbent_proto.conditions import parse_condition
from incumbent_proto.errors import InputError, suggest


def filtered(table: Table, condition: str) -> Table:
    """Compare as numbers if the column and the condition both hold numbers, and otherwise as text in any case."""
    name, compare, wanted = parse_condition("--filter", condition)
    cells = table.features(column_named(table, name))
    number = parse_number(wanted)
    if number is not None and not any(isinstance(cell, str | bool) for cell in cells):
        kept = [row for row, cell in enumerate(cells) if cell is not None and compare(cell, number)]
    else:
        kept = [row for row, cell in enumerate(cells) if compare(as_text(cell).lower(), wanted.lower())]
    if not kept:
        raise InputError(f"no row has {condition}; {suggest(wanted, map(as_text, cells))}")
    return table.only(kept)
