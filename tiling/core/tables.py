"""A CSV file as people and spreadsheets save it, read by column name."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from platform_profiles.files import read_text
from tiling.core.errors import TilingError, show

MAX_CHARS = 2**26
MAX_COLUMNS = 1024
TITLE_ROWS = 50  # how far down the header may be


def column_key(name: str) -> str:
    """Column names match whatever their letter case, spaces, underscores and full-width characters."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


class Row(NamedTuple):
    line: int  # of the file, counted from 1
    cells: dict[str, str]  # by column, as the header spells it; stripped, and "" where there is none
    fault: str = ""  # why its cells cannot be trusted


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]

    def column(self, *names: str) -> str | None:
        """The header's spelling of the first of `names` that it has."""
        spellings = {column_key(name): name for name in self.header}
        return next((spellings[key] for key in map(column_key, names) if key in spellings), None)


def read_table(
    path: str | os.PathLike[str], argument: str, known: Sequence[str], encoding: str = "utf-8"
) -> Table:
    """The file's table. A faulty row is refused with its line."""
    table = parse_table(read_text(path, argument, MAX_CHARS, encoding), path, argument, known)
    for row in table.rows:
        if row.fault:
            raise TilingError(argument, f"{path}, line {row.line}: {row.fault}")
    return table


def parse_table(text: str, path: object, argument: str, known: Sequence[str]) -> Table:
    """The rows under the line that has most columns of `known`, split by commas, semicolons or tabs.

    Lines above the header, empty rows and repeats of the header are left out. Any other row is returned.
    """
    start, delimiter = _header(text, known)
    if not delimiter:
        reason = f"{path} has no header: a line of column names, with one of {', '.join(known)} among them"
        raise TilingError(argument, reason)
    rows = _rows(io.StringIO(text).readlines()[start:], start + 1, delimiter)
    _, header, fault = next(rows)
    if fault:
        raise TilingError(argument, f"{path}, line {start + 1}: {fault}")
    if any(header[MAX_COLUMNS:]):
        raise TilingError(argument, f"{path} has more columns than the limit of {MAX_COLUMNS:,}")
    counts = Counter(map(column_key, header))
    for name in header:
        if name and counts[column_key(name)] > 1:
            raise TilingError(argument, f"{path}, line {start + 1}: two columns are named {show(name)}")

    table = Table(list(filter(None, header)), [])
    for line, cells, fault in rows:
        if any(cells[len(header) :]):
            fault = f"more cells than the {len(header):,} columns; quote a cell that holds {show(delimiter)}"
        if fault or (any(cells) and cells != header):
            given = dict(zip(header, cells, strict=False))
            table.rows.append(Row(line, {name: given.get(name, "") for name in table.header}, fault))
    return table


def _header(text: str, known: Sequence[str]) -> tuple[int, str]:
    """How many lines lie above the header, and its delimiter."""
    wanted = set(map(column_key, known))
    most, best = 0, (0, "")
    for above, line in enumerate(islice(io.StringIO(text), TITLE_ROWS)):
        delimiter = max(",;\t", key=line.count)
        names = [column_key(name).strip('"') for name in line.split(delimiter)]
        if sum(map(bool, names)) > 1 and (count := len(wanted.intersection(names))) > most:
            most, best = count, (above, delimiter)
    return best


def _rows(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str], str]]:
    """The line, the cells and the fault of each record."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while (done := reader.line_num) < len(lines):
        try:
            yield first + done, [cell.strip() for cell in next(reader)], ""
        except csv.Error as error:
            if reader.line_num == done + 1:
                yield first + done, [], f"{error}; look for a stray quote"
                continue
            # An open quote has swallowed the lines after it, which may be sound.
            for at in range(done, reader.line_num):
                yield from _rows([lines[at]], first + at, delimiter)
