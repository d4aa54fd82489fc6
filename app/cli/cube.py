"""A matrix product in the terminal: the cores' grid over the result, and the budget of each memory."""

from collections.abc import Mapping

from app.cli import render
from tiling import Report
from tiling.core.findings import plural
from tiling.cube.drawing import Drawing

BAR = 24  # characters
MOST_LINES, MOST_COLUMNS = 36, 36  # of a grid; a sound one has no more pieces than the chip has cores


def show_cube(cube: Drawing) -> None:
    (m, n), (down, across), (rows, columns) = cube["result"], cube["grid"], cube["piece"]
    render.heading(f"Cores over the {m:,} x {n:,} result, in pieces of {rows:,} x {columns:,}")
    shown = range(min(across, MOST_COLUMNS))
    lines = [
        (
            f"{i * rows:,}",
            *(core if (core := j * down + i) < cube["cores"] else "-" for j in shown),
            *["..."] * (across > MOST_COLUMNS),
        )
        for i in range(min(down, MOST_LINES))
    ]
    render.table(lines, ("from row", *[""] * (len(lines[0]) - 1)))
    if down > MOST_LINES:
        render.line(f"  and {plural(down - MOST_LINES, 'more row')} of pieces")
    last = m - (down - 1) * rows, n - (across - 1) * columns
    block = " x ".join(map(str, cube["block"]))
    render.line(f"  the last piece is {last[0]:,} x {last[1]:,}; a base block is {block}")
    if cube["batches"] > 1:
        grids = plural(cube["groups"], "such grid")
        render.line(f"  the {cube['batches']:,} results of the batch are dealt to {grids}")

    render.heading("Memories of a cube core")
    budget = []
    for each in cube["budget"]:
        share = each["used"] / max(each["capacity"], 1)
        bar = ("#" * min(round(share * BAR), BAR)).ljust(BAR, ".")
        held = ", ".join(f"{b['count']:,} x {b['bytes']:,} of {b['name']}" for b in each["buffers"])
        budget.append((each["memory"], f"{bar} {share:4.0%}", each["used"], each["capacity"], held))
    render.table(budget, ("memory", "", "used", "bytes", "buffers"))


def show_comparison(report: Report) -> None:
    if (found := report.comparison) is None:
        return
    render.heading("Against our plan, by estimate")
    times = f"{found['time_us']:,.1f} us, and ours {found['our_time_us']:,.1f}"
    render.line(f"  {times}: {found['ratio']:.2f} times as long")
    for reason in found["reasons"]:
        render.line(f"  - {reason}")
    if found["reasons"]:
        render.line(f"  ours has {_differences(found['our_fields'], report.fields)}")


def _differences(ours: Mapping[str, int], theirs: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in ours.items() if value != theirs[name])
