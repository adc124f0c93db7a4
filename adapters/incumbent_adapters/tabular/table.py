"""A table's cells by column, and reading them as numbers."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from incumbent_adapters.tabular.numbers import MISSING, as_number, parse_number
from incumbent_proto.errors import InputError


class AmbiguousError(InputError):
    """Numbers that could be read in two ways."""


@dataclass
class Table:
    columns: dict[str, list[Any]]
    """The cells under each name. Cells from text are text, and an empty one is None."""
    lines: Sequence[int]
    """Where each row stands, for messages."""
    separator: str = ","
    decimal: str | None = None
    """The decimal mark, if the user has named it."""

    def find(self, synonyms: Iterable[str]) -> str | None:
        """Return the column that has the first of these names that any has, in any letter case and spacing."""
        for synonym in synonyms:
            if synonym in self.columns:
                return synonym
            found = [name for name in self.columns if plain_name(name) == plain_name(synonym)]
            if len(found) > 1:
                raise InputError(f"the columns {found[0]!r} and {found[1]!r} could both be meant by {synonym!r}")
            if found:
                return found[0]
        return None

    def only(self, rows: Sequence[int]) -> Table:
        """Return a table of these rows."""
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(columns, [self.lines[row] for row in rows], self.separator, self.decimal)

    def numbers(self, names: Sequence[str]) -> list[list[float | None]]:
        """Return columns as numbers. Their cells together show whether the decimal mark is a point or a comma."""
        texts = {cell for name in names for cell in self.columns[name] if isinstance(cell, str)}
        mark = self.decimal or self._decimal_mark(texts, names)
        parsed = {text: parse_number(text, mark) for text in texts}
        faulty = {text for text, value in parsed.items() if value is None and text.lower() not in MISSING}
        if faulty:
            raise InputError(f"{self.locate(names, faulty)}, which is not a number")
        return [
            [parsed[cell] if isinstance(cell, str) else as_number(cell) for cell in self.columns[name]]
            for name in names
        ]

    def features(self, name: str) -> list[Any]:
        """Return a column as numbers if all its cells are, and otherwise as it is. A code like 007 stays text."""
        cells = self.columns[name]
        if any(isinstance(cell, bool) or (isinstance(cell, str) and re.match(r"0\d", cell)) for cell in cells):
            return cells
        try:
            (values,) = self.numbers([name])
        except AmbiguousError:
            raise
        except InputError, TypeError:
            return cells
        if all(value is None or (value.is_integer() and abs(value) < 2**53) for value in values):
            return [None if value is None else int(value) for value in values]
        return values

    def locate(self, names: Sequence[str], wanted: Container[Any]) -> str:
        """Say where the first of the wanted cells stands, like "line 7 has 'x' under 'cost'"."""
        row, name = min((row, name) for name in names for row, cell in enumerate(self.columns[name]) if cell in wanted)
        return f"line {self.lines[row]} has {self.columns[name][row]!r:.60} under {name!r}"

    def _decimal_mark(self, texts: set[str], names: Sequence[str]) -> str:
        if self.separator != ";" and not any("," in text for text in texts):
            return "."
        needs_point, needs_comma, unclear = set(), set(), set()
        for text in texts:
            with_point, with_comma = parse_number(text, "."), parse_number(text, ",")
            if with_point == with_comma:
                continue
            if with_comma is None:
                needs_point.add(text)
            elif with_point is None:
                needs_comma.add(text)
            else:
                unclear.add(text)
        if needs_point and needs_comma:
            first, second = self.locate(names, needs_point), self.locate(names, needs_comma)
            raise AmbiguousError(f"{first} but {second}; use one decimal mark throughout")
        if needs_point:
            return "."
        # Semicolons between cells are a sign of decimal commas.
        suggests_comma = self.separator == ";" and not any("." in text for text in unclear)
        if unclear and not needs_comma and not suggests_comma:
            raise AmbiguousError(
                f"{self.locate(names, unclear)}, which may or may not be in the thousands; "
                "save numbers without thousands separators, or import with --decimal point or comma"
            )
        return ","


def plain_name(name: str) -> str:
    """Return a column's name without what people vary: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).lower()
