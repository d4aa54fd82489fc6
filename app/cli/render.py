"""Everything the commands print. Text passes through `text`, so it is never markup or a terminal escape."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from app import jsontext
from tiling import Finding

_COLOURS = {"error": "bold red", "warning": "bold yellow"}


class Result(Protocol):
    @property
    def ok(self) -> bool: ...

    def to_dict(self) -> dict[str, Any]: ...


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which means an error finding here


def text(value: object, style: str = "") -> Text:
    """Any value as inert text. Control characters, and those the terminal's encoding lacks, are escaped."""
    if isinstance(value, Text):
        return value
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return Text(shown.encode(encoding, "backslashreplace").decode(encoding), style)


def number(value: object) -> str:
    """An integer with its digits grouped. In a list, commas only separate."""
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(str, value)) + "]"
    return f"{value:,}" if type(value) is int else str(value)


def line(*parts: object, style: str = "", stderr: bool = False) -> None:
    """One line, never wrapped or cut, so that it can be copied and searched."""
    joined = Text().join(text(part, style) for part in parts)
    _Console(stderr=stderr, highlight=False).print(joined, soft_wrap=True)


def heading(title: str) -> None:
    line("\n", title, style="bold")


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: int = 2) -> None:
    """Aligned columns, those of integers to the right. Unlike Rich's tables it never drops a digit."""
    body = list(rows)
    if not body:
        return
    right = [any(type(value) is int for value in column) for column in zip(*body, strict=True)]
    cells = [[text(name, "dim") for name in header]] if header else []
    cells += [
        [value if isinstance(value, Text) else text(number(value).replace("\n", "\\n")) for value in row]
        for row in body
    ]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        for cell, width, flush_right in zip(row, widths, right, strict=True):
            cell.align("right" if flush_right else "left", width)
        lines.append(Text(" " * indent) + Text("  ").join(row))
        lines[-1].rstrip()
    line(Text("\n").join(lines))


def findings(found: Iterable[Finding], none: str = "no findings") -> None:
    """Each finding as a compiler would print it, or the line `none`."""
    shown = list(found)
    for finding in shown:
        label, _, message = str(finding).partition(":")
        line(text(label, _COLOURS[finding.severity]), ":", message)
    if not shown:
        line(none, style="green")


def error(message: str) -> None:
    line(text("error", _COLOURS["error"]), ": ", message.replace("\n", "\n  "), stderr=True)


def progress(unit: str) -> Callable[[int, int], None]:
    """A function of (done, total) that reports on standard error, once a second and at the end."""
    due = time.monotonic() + 1

    def report(done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() > due:
            due, count = time.monotonic() + 1, f"{done:,} of {total:,} {unit}"
            shown = "\r\x1b[K" + count * (done < total) if sys.stderr.isatty() else count + "\n"
            print(shown, end="", file=sys.stderr, flush=True)

    return report


def json(value: Any) -> None:
    print(jsontext.dumps(value, indent=2))


def finish(result: Result, as_json: bool, show: Callable[[], None]) -> None:
    """Print a result as JSON or through `show`, and exit with 1 if it has an error finding."""
    if as_json:
        json(result.to_dict())
    else:
        show()
    if not result.ok:
        raise typer.Exit(1)
