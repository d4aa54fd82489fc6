"""`ascend-tiling locate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tiling
from app.cli import render
from app.cli.check import FieldsOption, fields_of, kernel
from app.cli.options import AsJson, Encoding, Request, grouped, plan_request
from tiling import Plan, Report, TilingError
from tiling.checker.locating import output_of

if TYPE_CHECKING:
    from tiling.checker.mismatches import Clusters

Op = Annotated[
    str | None, Argument(metavar="OP", help="The operator. With --fields, `real`, `matmul` or none.")
]
Index = Annotated[int | None, Option("--index", metavar="N", help="A flat index of the output.")]
Expected = Annotated[str | None, Option("--expected", metavar="FILE", help="The right output, .npy or .bin.")]
Actual = Annotated[str | None, Option("--actual", metavar="FILE", help="What the kernel wrote.")]
Rtol = Annotated[
    float | None, Option("--rtol", metavar="X", help="Relative tolerance; by dtype if not given.")
]
Atol = Annotated[
    float | None, Option("--atol", metavar="X", help="Absolute tolerance; by dtype if not given.")
]

SHOWN_CORES = 8


@grouped(request=plan_request, keywords=kernel)
def locate(
    request: Request,
    keywords: Request,
    op: Op = None,
    fields: FieldsOption = None,
    index: Index = None,
    expected: Expected = None,
    actual: Actual = None,
    rtol: Rtol = None,
    atol: Atol = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Say which core and loop write an element, or where the wrong elements of an output cluster."""
    if index is not None and expected is None and actual is None:
        at = tiling.locate(_subject(request, keywords, fields, encoding), index)
        render.json(at.to_dict()) if as_json else render.line(at)
    elif index is None and expected is not None and actual is not None:
        from tiling.checker.mismatches import cluster
        from tiling.core.arrays import load

        subject = _subject(request, keywords, fields, encoding)
        spec = output_of(subject)
        # A reference is often computed in a wider type than the kernel's.
        arrays = (
            load(expected, spec, "expected", any_dtype=True),
            load(actual, spec, "actual", any_dtype=True),
        )
        clusters = cluster(subject, *arrays, rtol, atol)
        render.finish(clusters, as_json, lambda: _show(clusters, subject))
    else:
        raise TilingError("index", "give either --index, or both --expected and --actual")


def _subject(request: Request, keywords: Request, fields: str | None, encoding: str) -> Plan | Report:
    if fields is None:
        if request["op"] is None:
            raise TilingError(
                "op", "missing; name an operator to plan, or give your own tiling with --fields"
            )
        _refuse_changed(keywords, kernel(), "describes your own tiling, so --fields is needed too")
        return tiling.plan(**request)
    shared = (
        "op",
        "shape",
        "dtype",
        "platform",
        "struct",
        "struct_name",
        "names",
        "buffering",
        "inputs",
        "attrs",
    )
    planning = {name: value for name, value in request.items() if name not in shared}
    _refuse_changed(planning, plan_request(""), "applies to a plan, not to --fields")
    return tiling.check(fields_of(fields, encoding), **{name: request[name] for name in shared}, **keywords)


def _refuse_changed(given: Request, defaults: Request, reason: str) -> None:
    for name, value in given.items():
        if value != defaults[name]:
            raise TilingError(name, reason)


def _show(clusters: "Clusters", subject: Plan | Report) -> None:
    tolerance = f"rtol {clusters.rtol:g}, atol {clusters.atol:g}"
    render.line(f"{clusters.wrong:,} of {clusters.elements:,} elements wrong ({tolerance})", style="bold")
    if clusters.ok:
        return
    render.line(clusters.summary)
    render.line(f"first: {clusters.first}")
    worst = sorted(sorted(clusters.cores, key=lambda core: -core.wrong)[:SHOWN_CORES])
    render.table(worst, ("core", "wrong", "in its last loop", "from loop", "to loop"))
    if len(clusters.cores) > len(worst):
        render.line(f"  and {len(clusters.cores) - len(worst):,} more; --json lists them all")
    if subject.findings:
        render.heading("The tiling itself")
        render.findings(subject.findings)
