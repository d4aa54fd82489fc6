"""`ascend-tiling cases`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import tiling
from app import jsontext
from app.cli import render
from app.cli.options import AsJson, Encoding, chip, chip_file, grouped
from platform_profiles import Platform
from tiling import TilingError
from tiling.core import limits
from tiling.core.findings import plural
from tiling.core.output import check_outputs, write_whole

if TYPE_CHECKING:
    from tiling import Case, CasePlans

File = Annotated[str, Argument(metavar="FILE", help="An ops-test-kit CSV, a profile, or a file of requests.")]
Simulate = Annotated[bool, Option("--simulate", help="Also run each plan on the CPU.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="For the random inputs of --simulate.")]
MaxBytes = Annotated[int, Option("--max-bytes", metavar="N", help="Simulate no row with larger tensors.")]
AsCsv = Annotated[bool, Option("--csv", help="Print the result as CSV.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to a .csv or .json file.")
]

SHOWN_CHARS = 48  # of a cell in the table, since one long name would widen every row


@grouped(platform=chip, read=chip_file)
def cases(
    file: File,
    platform: Platform,
    read: list[str],
    encoding: Encoding = "utf-8",
    simulate: Simulate = False,
    seed: Seed = 0,
    max_bytes: MaxBytes = limits.CASE_SIMULATION_BYTES,
    output: Output = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Plan every row of a test-case file or a profile."""
    if output is not None:
        as_csv, as_json = (
            as_csv or output.suffix.lower() == ".csv",
            as_json or output.suffix.lower() == ".json",
        )
        if not (as_csv or as_json):
            raise TilingError("output", f"{output} ends in neither .csv nor .json; add --csv or --json")
        check_outputs([output], "output", [file, *read])
    if as_csv and as_json:
        raise TilingError("output", "choose CSV or JSON, not both")
    result = tiling.plan_cases(
        file,
        platform,
        encoding=encoding,
        simulate=simulate,
        seed=seed,
        max_bytes=max_bytes,
        progress=render.progress("rows"),
    )
    if output is not None:
        # Without the byte order mark, Excel reads a CSV file in the local code page.
        text = "\ufeff" + result.to_csv() if as_csv else jsontext.dumps(result.to_dict(), indent=2) + "\n"
        write_whole({str(output): text.encode()}, "output")
        _summary(result)
    elif as_csv:
        sys.stdout.buffer.write(result.to_csv().encode())
    elif as_json:
        render.json(result.to_dict())
    else:
        _table(result)
        _summary(result)
    if not result.ok:
        raise Exit(1)


def _short(text: str) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= SHOWN_CHARS else text[: SHOWN_CHARS - 3] + "..."


def _cells(row: "Case") -> dict[str, object]:
    return {
        "line": row.line,
        "name": _short(row.name),
        "op": _short(row.op),
        "inputs": _short(", ".join(map(str, row.plan.inputs[:SHOWN_CHARS]))) if row.plan else "",
        "block_dim": row.plan.block_dim if row.plan else "",
        "recorded": "" if row.recorded_block_dim is None else row.recorded_block_dim,
        "key": str(row.plan.tiling_key) if row.plan else "",
        "measured_us": "" if row.measured_us is None else f"{row.measured_us:,.1f}",
        "estimated_us": "" if row.estimated_us is None else f"{row.estimated_us:,.1f}",
        "simulated": row.simulated,
        "remarks": "skipped: " * (row.plan is None) + "; ".join(row.remarks).replace("\n", " "),
    }


def _table(result: "CasePlans") -> None:
    rows = list(map(_cells, result.rows))
    header = [column for column in (rows[0] if rows else ()) if any(row[column] != "" for row in rows)]
    render.table([[row[column] for column in header] for row in rows], header, indent=0)


def _summary(result: "CasePlans") -> None:
    totals = result.totals
    counts = [f"{totals['planned']:,} planned", f"{totals['skipped']:,} skipped"]
    counts += [f"{totals['simulated']:,} simulated"] * any(row.simulated for row in result.rows)
    counts += [f"{totals['errors']:,} with errors"] * bool(totals["errors"])
    scope = f"{plural(totals['rows'], 'row')} ({result.kind}) on {result.platform.name}"
    render.line(f"{scope}: {', '.join(counts)}", style="bold")
    if (times := result.times)["rows"]:
        both = "{measured_us:,.1f} us measured, {estimated_us:,.1f} us estimated for our plans".format(
            **times
        )
        render.line(f"{plural(int(times['rows']), 'planned row')} with a duration: {both}")
    if result.ignored_columns:
        render.line(f"columns not used: {', '.join(result.ignored_columns)}", style="dim")
