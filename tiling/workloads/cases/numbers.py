"""Numbers in cells, as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence

from tiling.core.errors import show

_EITHER = r"[1-9]\d{0,2},\d{3}"  # its comma may group digits, or start the decimals


def whole_number(text: str) -> int | None:
    """A whole number, which a spreadsheet may have written as 48,00, 4.8E+01 or 1,024."""
    if re.fullmatch(r"[1-9]\d{0,2}(?!,000$)(,\d{3}){1,4}", text):  # 1,000 may have a decimal comma
        return int(text.replace(",", ""))
    if not re.fullmatch(r"\d{1,15}([.,]\d{1,2}|([.,]\d+)?[eE]\+?0?\d)?", text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def _decimal(text: str, mark: str) -> float | None:
    group, point = re.escape("." if mark == "," else ","), re.escape(mark)
    digits = rf"\d{{1,15}}|[1-9]\d{{0,2}}({group}\d{{3}}){{1,4}}"
    if not re.fullmatch(rf"({digits})({point}\d{{0,30}})?([eE][+-]?\d\d?)?", text):
        return None
    return float(re.sub(group, "", text).replace(",", "."))


def durations_of(cells: Sequence[str]) -> list[float | str | None]:
    """A column of times, or why each cannot be read. The cells together tell the decimal mark."""
    cells = [unicodedata.normalize("NFKC", text) for text in cells]
    readings = {mark: [_decimal(text, mark) for text in cells] for mark in ".,"}
    points, commas = (sum(each is not None for each in readings[mark]) for mark in ".,")

    def duration(text: str, with_point: float | None, with_comma: float | None) -> float | str | None:
        if text.upper() in ("", "N/A"):
            return None
        if points == commas and re.fullmatch(_EITHER, text):
            return f"the duration {show(text)} may have a decimal comma or grouped digits"
        value = with_comma if commas > points else with_point
        return f"cannot read the duration {show(text)}" if value is None else value

    return list(map(duration, cells, readings["."], readings[","]))
