"""`ascend-tiling audit`."""

import os
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import tiling
from app import jsontext
from app.cli import render
from app.cli.options import (
    AsJson,
    Attr,
    Attrs,
    ChipCores,
    Inputs,
    Request,
    UbBytes,
    assignments,
    chip,
    grouped,
)
from app.cli.own_kernel import Define, IncludeDir
from platform_profiles import DEFAULT
from tiling import TilingError
from tiling.core.findings import plural

if TYPE_CHECKING:
    from tiling import AuditFinding, AuditReport

Folders = Annotated[list[str], Argument(metavar="FOLDER...", help="Each holds op_host/ and op_kernel/.")]
Input = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="SHAPE[:DTYPE]",
        help="One input, such as 8,2048:f16 or rows,cols, or none; repeat it for each.",
    ),
]
Dim = Annotated[list[str] | None, Option("--dim", metavar="NAME=LEAST,MOST", help="Bound one named size.")]
Chip = Annotated[
    str | None,
    Option(
        "--platform", metavar="CHIP", help="As for plan. By default, a chip that the operator is defined for."
    ),
]
Reference = Annotated[
    str | None, Option("--reference", metavar="OP|EXPRESSION", help="What the outputs should equal.")
]
Seconds = Annotated[float, Option("--seconds", metavar="N", help="For each folder, without its builds.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Fixes the cases, their order and their values.")]
AutoSync = Annotated[
    bool | None, Option("--auto-sync/--no-auto-sync", help="Override the folder's own setting.")
]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="Which operator, if a folder has several.")
]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", min=1, help="How many folders at a time.")]

_LIST_ITEMS = 8  # of an array field that are shown


def audit_request(
    input: Input = None,
    inputs: Inputs = None,
    dim: Dim = None,
    attr: Attr = None,
    attrs: Attrs = None,
    reference: Reference = None,
    platform: Chip = None,
    chip_cores: ChipCores = None,
    ub_bytes: UbBytes = None,
    seconds: Seconds = 60,
    seed: Seed = 0,
    include_dir: IncludeDir = None,
    define: Define = None,
    auto_sync: AutoSync = None,
    name: Name = None,
) -> Request:
    """The keywords of `tiling.audit`."""
    if input and inputs is not None:
        raise TilingError("inputs", "give either --input for each tensor or --inputs for all, not both")
    tensors = list(map(_tensor, input)) if input else None
    has_chip = (platform, chip_cores, ub_bytes) != (None, None, None)
    macros = [text if "=" in text or text.lstrip().startswith("{") else f"{text}=1" for text in define or ()]
    return {
        "platform": chip(platform or DEFAULT, chip_cores, ub_bytes) if has_chip else None,
        "inputs": tensors if inputs is None else jsontext.loads(inputs, "inputs"),
        "dims": assignments(dim or (), "dims"),
        "attrs": assignments([*([] if attrs is None else [attrs]), *(attr or ())], "attrs"),
        "reference": reference,
        "seconds": seconds,
        "seed": seed,
        "include_dirs": include_dir,
        "defines": assignments(macros, "defines", str),
        "auto_sync": auto_sync,
        "name": name,
    }


@grouped(request=audit_request)
def audit(folders: Folders, request: Request, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Build an operator folder's own tiling and kernel, and find the smallest shapes that break them.

    The folder's code runs with your rights.
    """
    if len(folders) == 1:
        report = _with_status_line(folders[0], request)
        render.finish(report, as_json, lambda: _show(report))
        return
    results = _audit_all(folders, request, jobs)
    reports = [each for each in results if not isinstance(each, str)]
    if as_json:
        render.json(
            [
                {"folder": folder, "ok": False, "error": each} if isinstance(each, str) else each.to_dict()
                for folder, each in zip(folders, results, strict=True)
            ]
        )
    else:
        _show_all(folders, results)
    raise typer.Exit(1 if not all(each.ok for each in reports) else 2 if len(reports) < len(results) else 0)


def _tensor(text: str) -> dict[str, str | None] | None:
    shape, _, dtype = text.partition(":")
    return None if text.strip().lower() == "none" else {"shape": shape, "dtype": dtype or None}


def _with_status_line(folder: str, request: Request) -> "AuditReport":
    def status(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    status("building")
    try:
        return tiling.audit(folder, **request, progress=lambda count: status(plural(count, "case")))
    finally:
        status("")


def _audit_one(folder: str, request: Request) -> "AuditReport | str":
    """The report, or why there is none."""
    from dataclasses import replace

    try:
        return replace(tiling.audit(folder, **request), simulation=None)
    except TilingError as error:
        return str(error)


def _audit_all(folders: list[str], request: Request, jobs: int | None) -> list["AuditReport | str"]:
    progress = render.progress("folders")
    pool = ProcessPoolExecutor(min(jobs or os.cpu_count() or 1, len(folders)))
    try:
        futures = [pool.submit(_audit_one, folder, request) for folder in folders]
        for done, _ in enumerate(as_completed(futures), 1):
            progress(done, len(folders))
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def _show_all(folders: list[str], results: list["AuditReport | str"]) -> None:
    rows: list[tuple[object, ...]] = []
    for folder, each in zip(folders, results, strict=True):
        if isinstance(each, str):
            render.error(f"{folder}: {each}")
            rows.append((folder, "", "", "", "not audited: " + each.splitlines()[0][:80]))
            continue
        for finding in each.findings:
            _show_finding(finding)
        errors = dict.fromkeys(finding.code for finding in each.findings if finding.severity == "error")
        rows.append((folder, each.cases, each.compared, len(each.unchecked), ", ".join(errors) or "none"))
    render.table(rows, ("folder", "cases", "compared", "unchecked", "errors"), indent=0)


def _show(report: "AuditReport") -> None:
    if report.tiling:
        _show_case(report)
    for finding in report.findings:
        _show_finding(finding, with_tiling=not report.tiling)
    errors = sum(finding.severity == "error" for finding in report.findings)
    counts = [
        plural(count, noun)
        for count, noun in ((errors, "error"), (len(report.findings) - errors, "warning"))
        if count
    ]
    verdict = render.text(" and ".join(counts) or "no findings", "bold red" if errors else "green")
    render.line(
        f"{report.operator} on {report.platform.name}: ", verdict, f" in {plural(report.cases, 'case')}"
    )
    keys = ", ".join(map(str, report.keys["reached"])) or "none"
    if missed := report.keys["not_reached"]:
        keys += f"; not reached: {', '.join(map(str, missed[:20]))}" + ", ..." * (len(missed) > 20)
    rows = [
        ("shapes", "; ".join(report.patterns)),
        ("dtypes", "; ".join(report.dtypes)),
        ("host", f"asked about {plural(report.asked, 'shape')}, refused {report.refused:,}"),
        ("keys", keys),
        (
            "values",
            report.reference and f"{plural(report.compared, 'case')} compared with {report.reference}",
        ),
        *(("unchecked", text) for text in report.unchecked),
    ]
    render.table(row for row in rows if row[1])


def _show_case(report: "AuditReport") -> None:
    assert report.tiling
    host = report.tiling
    figures = {
        "block_dim": host.block_dim,
        "tiling_key": host.tiling_key,
        "workspace_size": host.workspace_size,
    }
    render.line("Tiling, for the outputs ", ", ".join(map(str, host.outputs)), style="bold")
    render.table(
        (name, value if isinstance(value, int) else _short(value))
        for name, value in [*figures.items(), *host.fields.items()]
    )
    if report.simulation:
        render.heading("Run")
        render.table(report.simulation.stats.items())
    render.line()


def _show_finding(finding: "AuditFinding", with_tiling: bool = True) -> None:
    path = Path(finding.file or "")
    place = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    first, *rest = finding.message.splitlines()
    label = render.text(
        f"{finding.severity}[{finding.code}]", "bold red" if finding.severity == "error" else "bold yellow"
    )
    render.line(
        place, f":{finding.line}" if finding.line else "", ": ", label, f": {first}, for {finding.case}"
    )
    if with_tiling and finding.tiling:
        figures = {name: finding.tiling[name] for name in ("block_dim", "tiling_key")}
        outputs = [f"{each['dtype']}{each['shape']}" for each in finding.tiling["outputs"]]
        if not all(output in finding.case for output in outputs):
            rest.append(f"outputs: {', '.join(outputs)}")
        rest.append(f"tiling: {_assigned(figures)}; {_assigned(finding.tiling['fields'])}".rstrip("; "))
    for text in [*rest, f"run this case: {finding.command}"]:
        render.line("  ", text)
    render.line()


def _assigned(fields: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in fields.items())


def _short(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{_assigned(value)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value[:_LIST_ITEMS]))}{', ...' * (len(value) > _LIST_ITEMS)}]"
    return f"{value:.7g}" if isinstance(value, float) else str(value)
