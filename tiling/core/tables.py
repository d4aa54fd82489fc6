"""A CSV file as people and spreadsheets save it, read by column name."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from platform_profiles.files import read_text
from tiling.core.errors import TilingError, show

MAX_CHARS = 2**26
TITLE_ROWS = 50  # how far down the header may be


def column_key(name: str) -> str:
    """Column names match whatever their letter case, spaces and underscores."""
    return re.sub(r"[\s_]", "", name).casefold()


class Row(NamedTuple):
    line: int  # of the file, counted from 1
    cells: dict[str, str]  # by column, as the header spells it; stripped, and "" where there is none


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
    """The rows under the first line that has a column of `known`, split by commas, semicolons or tabs.

    Lines above the header, empty rows and repeats of the header are left out. Any other row is returned,
    or refused with its line.
    """
    text = read_text(path, argument, MAX_CHARS, encoding)
    start, delimiter = _header(text, known)
    if not delimiter:
        reason = f"{path} has no header: a line of column names, with one of {', '.join(known)} among them"
        raise TilingError(argument, reason)
    rows = _rows(text, start, delimiter, path, argument)
    _, header = next(rows)
    counts = Counter(map(column_key, header))
    for name in header:
        if name and counts[column_key(name)] > 1:
            raise TilingError(argument, f"{path}, line {start + 1}: two columns are named {show(name)}")

    table = Table(list(filter(None, header)), [])
    for line, cells in rows:
        if any(cells[len(header) :]):
            reason = f"more cells than the {len(header):,} columns; quote a cell that holds {show(delimiter)}"
            raise TilingError(argument, f"{path}, line {line}: {reason}")
        if any(cells) and cells != header:
            given = dict(zip(header, cells, strict=False))
            table.rows.append(Row(line, {name: given.get(name, "") for name in table.header}))
    return table


def _header(text: str, known: Sequence[str]) -> tuple[int, str]:
    """How many lines lie above the header, and its delimiter."""
    wanted = set(map(column_key, known))
    for above, line in enumerate(islice(io.StringIO(text), TITLE_ROWS)):
        delimiter = max(",;\t", key=line.count)
        names = [column_key(name).strip('"') for name in line.split(delimiter)]
        if sum(map(bool, names)) > 1 and wanted.intersection(names):
            return above, delimiter
    return 0, ""


def _rows(
    text: str, start: int, delimiter: str, path: object, argument: str
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), start, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise TilingError(argument, f"{path}, line {line}: {error}; look for a stray quote") from None
