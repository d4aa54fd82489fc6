"""Dumps with an offset on each line: the output of xxd, hexdump, od and gdb's `x`."""

import re
from collections.abc import Iterator
from itertools import product, takewhile
from typing import NamedTuple

from tiling.core import limits

_GDB = re.compile(r"0x([0-9a-f]+)(?: <.*>)?:\s(.*)", re.IGNORECASE)
_XXD = re.compile(r"([0-9a-f]{4,16}): (.*)", re.IGNORECASE)
# An offset of 8 digits is told from a printed 32-bit word by the single bytes after it.
_OD = re.compile(r"(0[0-9a-f]{5,6}|0[0-9a-f]{7}(?=\s+[0-9a-f]{2}\b|$))(?:\s+|$)([^|>]*).*", re.IGNORECASE)
_HEX_GROUP = re.compile(r"(?:[0-9a-fA-F]{2})+")
_OCTAL_DIGITS = {1: 3, 2: 6, 4: 11, 8: 22}  # by the bytes in an item


class _Row(NamedTuple):
    offset: str
    items: list[str]
    text: str  # the column that shows the bytes as characters
    after_star: bool  # a line with * stands for repeats of the row before


class Listing(NamedTuple):
    """Every reading that agrees with the offsets. With `either_order`: in memory order, and as numbers."""

    readings: list[bytes]
    either_order: bool = False


def read_listing(text: str) -> Listing | None:
    """None if the text is no listing. Other lines, such as a prompt, are passed over."""
    lines = [line.strip() for line in text.splitlines()]
    if rows := _rows(lines, _GDB):
        return Listing(list(_numbers(rows, (16,))))
    if rows := _rows(lines, _XXD):
        return _xxd(rows)
    if (rows := _rows(lines, _OD)) and rows[0].items:
        return Listing(list(_numbers(rows, (8, 10, 16))))
    return None


def _rows(lines: list[str], form: re.Pattern[str]) -> list[_Row]:
    rows, after_star = [], False
    for line in lines:
        if match := form.fullmatch(line):
            items, _, text = match[2].strip().partition("  ") if form is _XXD else (match[2], "", "")
            rows.append(_Row(match[1], items.split(), text, after_star))
        after_star = line == "*"
    return rows


def _xxd(rows: list[_Row]) -> Listing:
    """Groups are in memory order, but `xxd -e` prints numbers. The column of characters may tell which."""
    groups = [list(map(bytes.fromhex, takewhile(_HEX_GROUP.fullmatch, row.items))) for row in rows]
    orders = [[b"".join(group[::step] for group in row) for row in groups] for step in (1, -1)]
    if any(row.text for row in rows):
        shown = [order for order in orders if all(map(_shows, rows, order))]
        is_plain = len(shown) == 2 and all(len(group) <= 2 for row in groups for group in row)
        orders = shown[:1] if is_plain else shown or orders
    readings = [data for order in orders if (data := _joined(rows, order, 16)) is not None]
    return Listing(readings, either_order=len(readings) == 2)


def _shows(row: _Row, data: bytes) -> bool:
    return re.sub(rb"[^ -~]", b".", data).decode().split() == row.text.split()


def _numbers(rows: list[_Row], radixes: tuple[int, ...]) -> Iterator[bytes]:
    """Items are little-endian numbers, of a base and a width that the listing does not state."""
    items = [item for row in rows for item in row.items]
    for width, base in product(_OCTAL_DIGITS, (8, 10, 16)):
        form = {
            8: f"[0-7]{{{_OCTAL_DIGITS[width]}}}",
            10: "-?(?:0|[1-9][0-9]{0,19})" + "|[0-9]{5}" * (width == 2),
            16: f"(?:0x)?[0-9a-fA-F]{{{2 * width}}}",
        }[base]
        if not all(map(re.compile(form).fullmatch, items)):
            continue
        values = [[int(item, base) for item in row.items] for row in rows]
        span = 256**width
        if all(-span // 2 <= value < span for row in values for value in row):
            data = [b"".join((value % span).to_bytes(width, "little") for value in row) for row in values]
            for radix in radixes:
                if (joined := _joined(rows, data, radix, width)) is not None:
                    yield joined


def _joined(rows: list[_Row], data: list[bytes], radix: int, width: int = 1) -> bytes | None:
    """The rows end to end, or None if their offsets in this radix disagree with their lengths."""
    try:
        offsets = [int(row.offset, radix) - int(rows[0].offset, radix) for row in rows]
    except ValueError:
        return None
    joined, last = bytearray(), b""
    for row, offset, part in zip(rows, offsets, data, strict=True):
        if row.after_star and last and offset <= limits.HEADER_BYTES:
            joined += last * ((offset - len(joined)) // len(last))
        if not row.items and 0 < len(joined) - offset < width:
            del joined[offset:]  # a bare offset ends the dump, and may cut its last item short
        if offset != len(joined):
            return None
        joined += part
        last = part
    return bytes(joined)
