"""`ascend-tiling check`, and the options that describe a hand-written tiling."""

import os
import re
from typing import Annotated

from typer import Argument, Option

import tiling
from app.cli import render
from app.cli.cube import show_comparison, show_cube
from app.cli.options import (
    AsJson,
    Dtype,
    Encoding,
    Request,
    Shape,
    chip,
    grouped,
    operands,
    own_struct,
    read_bytes,
)
from app.cli.plan import figures
from platform_profiles import Platform
from platform_profiles.files import read_text
from tiling import Report, TilingError
from tiling.checker.cube import CubeReport
from tiling.core import limits
from tiling.structs.vocabularies import SPELLED_OUT

FIELDS_HELP = "A JSON or log file (- for standard input), a .bin file, or name=value pairs, hex or words."

Fields = Annotated[str | None, Argument(metavar="FIELDS", help=FIELDS_HELP)]
FieldsOption = Annotated[str | None, Option("--fields", metavar="FIELDS", help=FIELDS_HELP)]
BlockDim = Annotated[int | None, Option("--block-dim", metavar="N", help="The blocks launched.")]
PerElement = Annotated[
    float | None,
    Option("--ub-bytes-per-element", metavar="B", help="The UB bytes for each element, over all buffers."),
]
Fixed = Annotated[int, Option("--ub-fixed-bytes", metavar="B", help="The UB bytes that do not grow.")]
Copy = Annotated[str, Option("--copy", metavar="NAME", help="DataCopy or DataCopyPad.")]
Buffers = Annotated[
    int | None,
    Option("--buffering", metavar="1|2", help="BUFFER_NUM, for {totalLength, tileNum}; 2 by default."),
]
KernelOp = Annotated[
    str | None,
    Option("--op", metavar="real|matmul", help="That kernel's copies and buffers, or a TCubeTiling."),
]
Template = Annotated[
    str | None, Option("--template", metavar="mdl|norm", help="The Matmul template; mdl adds its own rules.")
]


def kernel(
    block_dim: BlockDim = None,
    ub_bytes_per_element: PerElement = None,
    ub_fixed_bytes: Fixed = 0,
    copy: Copy = "DataCopy",
) -> Request:
    """The keywords of `tiling.check` that describe the kernel and its launch."""
    budget = {"ub_bytes_per_element": ub_bytes_per_element, "ub_fixed_bytes": ub_fixed_bytes}
    return {"block_dim": block_dim, "copy": copy, **budget}


def fields_of(given: str, encoding: str) -> str | bytes:
    """What a file holds, or the text itself if it names none."""
    if given.lower().endswith(".bin"):
        return read_bytes(given, "fields")
    if given == "-" or os.path.exists(given) or re.fullmatch(r"[^=:]*\.[A-Za-z]+", given):
        return read_text("/dev/stdin" if given == "-" else given, "fields", limits.HEADER_BYTES, encoding)
    return given


@grouped(platform=chip, keywords=kernel, own=own_struct, call=operands)
def check(
    keywords: Request,
    platform: Platform,
    own: Request,
    call: Request,
    source: Fields = None,
    fields: FieldsOption = None,
    shape: Shape = None,
    dtype: Dtype = None,
    op: KernelOp = None,
    buffering: Buffers = None,
    template: Template = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Check a hand-written tiling, in its own field names."""
    if (source is None) == (fields is None):
        raise TilingError("fields", "give the tiling once: a file, or name=value pairs in quotes")
    given = fields_of(source or fields or "", encoding)
    keywords |= {"op": op, "buffering": buffering, "template": template}
    report = tiling.check(given, shape, dtype, platform, **keywords, **own, **call)
    if own["struct"] and not as_json:
        read = " ".join(f"{name}={value}" for name, value in report.fields.items())
        render.line(f"read: {read}", style="dim", stderr=True)
    render.finish(report, as_json, lambda: _show(report))


def _show(report: Report) -> None:
    on = report.platform
    chip = f"{on.name} ({figures(on, isinstance(report, CubeReport))})"
    render.line(f"{report.tensor} on {chip}, block_dim {report.block_dim:,}", style="bold")
    if report.vocabulary not in [each.name for each in SPELLED_OUT]:
        render.line(f"assumed: {report.assumes}", style="dim")
    render.findings(report.findings)
    show_unchecked(report.unchecked)
    if cube := report.cube:
        show_cube(cube)
    show_comparison(report)


def show_unchecked(codes: list[str]) -> None:
    if codes:
        option = "--template mdl" if "mdl" in codes else "--ub-bytes-per-element"
        render.line(f"not checked: {', '.join(codes)}; give {option}", style="dim")
