"""`ascend-tiling simulate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tiling
from app.cli import render
from app.cli.options import AsJson, Request, assignments, files_read, grouped, plan_request
from app.cli.own_kernel import own_kernel, with_arrays
from app.cli.plan import title
from tiling import Plan, TilingError
from tiling.core import limits
from tiling.core.findings import plural

if TYPE_CHECKING:
    from tiling import Simulation


def _each(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help}; repeat it for each.")


Data = Annotated[list[str] | None, _each("--data", "FILE", "One input's values, .npy or .bin")]
Save = Annotated[list[str] | None, _each("--save", "FILE", "Write one output, .npy or .bin")]
Field = Annotated[list[str] | None, _each("--field", "NAME=VALUE", "Override one tiling field")]
Seed = Annotated[int, Option("--seed", metavar="N", help="For the random inputs used without --data.")]
Compare = Annotated[bool, Option("--compare/--no-compare", help="Hold the outputs against the reference.")]
Trace = Annotated[int | None, Option("--trace", metavar="CORE", help="List this core's instructions.")]
MaxBytes = Annotated[int, Option("--max-bytes", metavar="N", help="The limit on all tensors together.")]
TimeLimit = Annotated[float | None, Option("--time-limit", metavar="SECONDS", help="Stop a longer run.")]


@grouped(request=plan_request, kernel=own_kernel, read=files_read)
def simulate(
    request: Request,
    kernel: Request,
    read: list[str],
    data: Data = None,
    save: Save = None,
    seed: Seed = 0,
    field: Field = None,
    compare: Compare = True,
    trace: Trace = None,
    max_bytes: MaxBytes = limits.SIMULATION_BYTES,
    time_limit: TimeLimit = None,
    as_json: AsJson = False,
) -> None:
    """Run a plan's kernel on the CPU, and report what goes wrong."""
    from tiling.core import arrays

    inputs = [*read, *(data or ()), *(kernel["expected"] or ()), kernel["source"]]
    arrays.check_saving(save or (), "save", inputs)
    planned = tiling.plan(**request)
    outputs = len(kernel["outputs"] or planned.outputs)
    if save and len(save) != outputs:
        raise TilingError("save", f"give {plural(outputs, 'file')}, one for each output, not {len(save)}")
    result = tiling.simulate(
        planned,
        _inputs(planned, data, kernel["source"] is not None) if data else None,
        seed,
        assignments(field or (), "fields"),
        compare,
        trace=trace,
        max_bytes=max_bytes,
        time_limit=time_limit,
        **with_arrays(kernel, planned),
    )
    arrays.save_all(save or (), result.outputs, "save")
    render.finish(result, as_json, lambda: _show(planned, result))


def _inputs(planned: Plan, files: list[str], own_source: bool) -> list[Any]:
    from tiling.core.arrays import load

    # A `custom` plan splits one tensor, and the user's kernel may read several like it.
    specs = planned.inputs * len(files) if own_source and planned.op == "custom" else planned.inputs
    if len(files) != len(specs):
        raise TilingError("data", f"give {plural(len(specs), 'file')}, one for each input, not {len(files)}")
    return [load(file, spec, "data") for file, spec in zip(files, specs, strict=True)]


def _show(planned: Plan, result: "Simulation") -> None:
    title(planned)
    if result.trace:
        render.heading("Trace")
        # One call, since a trace can have a hundred thousand lines.
        print("\n".join(f"  {line}" for line in result.trace))
    render.heading(f"Run, engine {result.engine}")
    render.table(result.stats.items())
    render.line()
    verdict = "the outputs match the reference" if result.compared else "the outputs were not compared"
    render.findings(result.findings, none=f"no findings; {verdict}")
