"""`ascend-tiling model`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tiling
from app.cli import render
from app.cli.generate import write_folder
from app.cli.options import AsJson, Cores, chip, grouped, literal
from platform_profiles import Platform
from tiling import TensorSpec, TilingError
from tiling.core.errors import show
from tiling.core.findings import plural

if TYPE_CHECKING:
    from tiling import ModelPlan

SHOWN = 4  # of a kernel's operators, or of its tensors
COSTLIEST = 10
PROGRESS_NODES = 200  # a smaller model is planned too soon to need progress lines in a log

File = Annotated[str, Argument(metavar="FILE", help="The .onnx file.")]
Dim = Annotated[
    list[str] | None, Option("--dim", metavar="NAME=SIZE", help="Bind a dimension; repeat it for each.")
]
Dims = Annotated[str | None, Option("--dims", metavar="JSON", help="The dimensions as one object.")]
Fuse = Annotated[bool, Option("--fuse/--no-fuse", help="Join nodes into one kernel where that pays.")]
Strategy = Annotated[str, Option("--strategy", metavar="NAME", help="exact or tuned, for every kernel.")]
Estimated = Annotated[bool, Option("--estimate", help="Add the total time, and the costliest kernels.")]
Output = Annotated[str | None, Option("--output", "-o", metavar="DIR", help="Write source and a manifest.")]
Units = Annotated[
    int | None, Option("--units", metavar="N", help="With -o: translation units; 1 by default.")
]
Target = Annotated[
    str | None, Option("--target", metavar="NAME", help="With -o: ascendc (the default) or c.")
]


@grouped(platform=chip)
def model(
    file: File,
    platform: Platform,
    dim: Dim = None,
    dims: Dims = None,
    fuse: Fuse = True,
    strategy: Strategy = "exact",
    cores: Cores = None,
    estimate: Estimated = False,
    output: Output = None,
    units: Units = None,
    target: Target = None,
    as_json: AsJson = False,
) -> None:
    """Plan every node of an ONNX model, and list those that are not planned."""
    given: dict[str, Any] = {"units": units, "target": target}
    options = {name: value for name, value in given.items() if value is not None}
    if options and not output:
        raise TilingError(next(iter(options)), "applies to the source, so name a folder with -o DIR")
    if output:
        from tiling.codegen.folder import check_folder

        check_folder(output)
    planned = tiling.plan_model(
        file, platform, _sizes(dim or [], dims), fuse, strategy=strategy, cores=cores, progress=_progress
    )
    if output:
        files = tiling.generate(planned, **options)
        stale = write_folder(files, output)
        removed = "".join(f"\nremoved {path}" for path in stale)
        render.line(f"wrote {plural(len(files), 'file')} to {output}{removed}", stderr=True)
    total = tiling.estimate(planned) if estimate else None
    if as_json:
        render.json(planned.to_dict() | ({"estimate": total.to_dict()} if total else {}))
        return
    _show(file, planned)
    if total:
        _show_time(total, planned)


def _sizes(items: list[str], dims: str | None) -> dict[str, Any]:
    """Exporters put dots, spaces and whole formulas into names, so only the last = separates."""
    sizes = {} if dims is None else literal(dims)
    if not isinstance(sizes, dict):
        raise TilingError("dims", f'must be a JSON object such as {{"batch_size": 1}}, not {show(dims)}')
    for item in items:
        name, equals, size = map(str.strip, item.rpartition("="))
        if not equals:
            raise TilingError("dims", f"write NAME=SIZE, such as batch_size=1, not {show(item)}")
        if name in sizes:
            raise TilingError("dims", f"{show(name)} is given twice; keep one")
        sizes[name] = literal(size)
    return sizes


def _progress(done: int, total: int) -> None:
    """One line that a terminal rewrites; elsewhere a line for each quarter."""
    live = sys.stderr.isatty()
    parts = 100 if live else 4 if total >= PROGRESS_NODES else 1
    if done and done * parts // total > (done - 1) * parts // total:
        end = "\r" if live and done < total else "\n"
        print(f"planning: {done:,} of {plural(total, 'node')}", end=end, file=sys.stderr, flush=True)


def _some(items: list[str] | list[TensorSpec]) -> str:
    return " ".join(map(str, items[:SHOWN])) + f" +{len(items) - SHOWN:,}" * (len(items) > SHOWN)


def _show(file: str, planned: "ModelPlan") -> None:
    sizes = "".join(f", {name}={size}" for name, size in planned.dims.items())
    render.line(f"{file} on {planned.platform.name}{sizes}", style="bold")
    if planned.kernels:
        render.heading("Kernels, in launch order")
    rows = [
        (i, _some(k.ops), _some(k.plan.outputs), k.plan.block_dim, _ub(k.plan), k.nodes[-1])
        for i, k in enumerate(planned.kernels)
    ]
    render.table(rows, ("#", "operators", "outputs", "cores", "UB bytes", "last node"))
    for kernel in planned.kernels:
        if kernel.plan.findings:
            render.heading(kernel.nodes[-1])
            render.findings(kernel.plan.findings)
    if planned.skipped:
        render.heading("Skipped")
    render.table([(s.node, s.op, s.reason) for s in planned.skipped], ("node", "operator", "reason"))
    totals, counts = planned.totals, Counter(skipped.op for skipped in planned.skipped)
    kernels = (
        f"in {plural(totals['kernels'], 'kernel')}, with {plural(totals['distinct_plans'], 'distinct plan')}"
    )
    render.heading("Totals")
    render.table(
        [
            ("nodes", totals["nodes"], ""),
            ("planned", totals["planned"], kernels),
            ("views", totals["views"], ""),
            ("folded", totals["folded"], ""),
            (
                "skipped",
                totals["skipped"],
                ", ".join(f"{count:,} {op}" for op, count in counts.most_common()),
            ),
            ("workspace", totals["workspace_size"], "bytes, for the kernel that needs most"),
        ]
    )


def _show_time(total: tiling.Estimate, planned: "ModelPlan") -> None:
    render.heading("Estimated time")
    render.line(f"  {total.time_us:,.1f} us ({total.low_us:,.1f} to {total.high_us:,.1f}): {total.note}")
    if total.kernels:
        render.heading("Costliest kernels")
    rows = [
        (
            row["indices"][0],
            _some(planned.kernels[row["indices"][0]].ops),
            row["launches"],
            *(f"{row[name]:,.1f}" for name in ("each_us", "time_us")),
            f"{row['share']:.0%}",
            row["bound"],
        )
        for row in total.to_dict().get("kernels", ())[:COSTLIEST]
    ]
    render.table(rows, ("#", "operators", "launches", "us each", "us in all", "share", "bound by"))


def _ub(plan: tiling.Plan) -> int:
    return sum(buffer["count"] * buffer["bytes"] for buffer in plan.ub)
