"""`ascend-tiling run`."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tiling
from app.cli import render
from app.cli.options import AsJson, assignments, chip, grouped, literal, read_bytes, tensor
from app.cli.own_kernel import Define, Entry, Expected, IncludeDir, macros
from app.cli.simulate import Save, Seed, Trace
from platform_profiles import Platform
from platform_profiles.files import read_text
from tiling import Estimate, TensorSpec, TilingError
from tiling.core import jsontext, limits
from tiling.core.errors import show, whole
from tiling.core.findings import plural
from tiling.core.shapes import tensors_of

if TYPE_CHECKING:
    from tiling import Simulation

_FORMS = (
    "in:SHAPE:DTYPE[:FILE], out:SHAPE:DTYPE, partial:SHAPE:DTYPE, inout:SHAPE:DTYPE[:FILE], workspace:BYTES, "
    "tiling:NAME=VALUE,..., tiling:JSON, tiling:FILE.json, tiling:FILE.bin, "
    "list:TENSOR+TENSOR, a number or none"
)
_SHOWN_LINES = 5

Source = Annotated[str, Argument(metavar="FILE", help="An Ascend C source, .cpp or .asc.")]
Arg = Annotated[
    list[str] | None, Option("--arg", metavar="ARG", help=f"One for each parameter, in order: {_FORMS}.")
]
BlockDim = Annotated[int, Option("--block-dim", metavar="N", help="The number of blocks to launch.")]
TilingKey = Annotated[int, Option("--tiling-key", metavar="N", help="The key of the launch.")]
AutoSync = Annotated[
    bool, Option("--auto-sync/--no-auto-sync", help="Whether it is built with the compiler's auto-sync.")
]
TimeLimit = Annotated[float, Option("--time-limit", metavar="SECONDS", help="Stop a longer run.")]


@grouped(platform=chip)
def run(
    source: Source,
    block_dim: BlockDim,
    platform: Platform,
    arg: Arg = None,
    entry: Entry = None,
    tiling_key: TilingKey = 0,
    define: Define = None,
    include_dir: IncludeDir = None,
    auto_sync: AutoSync = True,
    expected: Expected = None,
    save: Save = None,
    seed: Seed = 0,
    trace: Trace = None,
    time_limit: TimeLimit = 60,
    as_json: AsJson = False,
) -> None:
    """Run your own Ascend C kernel on the CPU: its faults, and its estimated time.

    An input without a file gets random values.
    """
    from tiling.core import arrays
    from tiling.simulator.data import sampler

    # A file is the last part of an argument, or of an item of a list.
    read = [item.split(":", 3)[-1] for text in arg or () for item in (text, *text.split("+"))]
    arrays.check_saving(save or (), "save", [source, *read, *(expected or ())])
    results: list[TensorSpec] = []
    sample = sampler(whole(seed, "seed", 0))
    args = [_argument(text, sample, results) for text in arg or ()]
    for name, files in (("expected", expected), ("save", save)):
        if files and len(files) != len(results):
            raise TilingError(
                name, f"give {plural(len(results), 'file')}, one for each output, not {len(files)}"
            )
    wanted = [
        arrays.load(file, spec, "expected") for file, spec in zip(expected or (), results, strict=False)
    ]
    options = entry, tiling_key, macros(define), include_dir, auto_sync, wanted or None, time_limit
    result = tiling.run(source, args, block_dim, platform, *options, trace=trace)
    arrays.save_all(save or (), result.outputs, "save")
    render.finish(
        result, as_json, lambda: _show(f"{source} on {platform.name}, {plural(block_dim, 'block')}", result)
    )


def _argument(text: str, sample: Callable[[TensorSpec], Any], results: list[TensorSpec]) -> Any:
    """Each tensor that the kernel writes is added to `results`."""
    from tiling.core.arrays import load

    kind, _, rest = text.partition(":")
    if kind == "list":
        return [_argument(item, sample, results) for item in rest.split("+") if item]
    if kind == "workspace":
        return tiling.Workspace(literal(rest))
    if kind == "tiling":
        return _tiling(rest)
    if kind in ("in", "inout", "out", "partial"):
        shape, *others = rest.split(":", 2)
        (spec,) = tensors_of([tensor(":".join([shape, *others[:1]]), "arg")], "arg")
        if spec.nbytes > limits.SIMULATION_BYTES:
            raise TilingError("arg", f"{spec} takes more than the limit of {limits.SIMULATION_BYTES:,} B")
        results += [spec] * (kind != "in")
        if kind in ("in", "inout"):
            array = load(others[1], spec, "arg") if others[1:] else sample(spec)
            return array if kind == "in" else tiling.InOut(array)
        if not others[1:]:
            return tiling.Output(spec.shape, spec.dtype, kind == "partial")
    elif text.lower() == "none":
        return None
    elif isinstance(number := literal(text), int | float):
        return number
    raise TilingError("arg", f"cannot read {show(text)}; write {_FORMS}")


def _tiling(text: str) -> Any:
    if text.lstrip().startswith("{"):
        return assignments([text], "arg")
    if "=" in text and not os.path.isfile(text):
        # A comma ends a field only before the next name, so that a field may be a list.
        return assignments(re.split(r",(?=\s*[\w.]+\s*=)", text), "arg")
    if text.lower().endswith(".bin"):
        return read_bytes(text, "arg")
    if not text.lower().endswith(".json"):
        reason = f"{show(text)} must be a .json file of the fields, or a .bin file of the struct's bytes"
        raise TilingError("arg", reason)
    fields = jsontext.loads(read_text(text, "arg", limits.HEADER_BYTES), "arg")
    if not isinstance(fields, dict):
        raise TilingError("arg", f"{text} must hold one JSON object of the fields, not {show(fields)}")
    return fields["fields"] if {"format_version", "fields"} <= fields.keys() else fields  # a saved plan


def _show(title: str, result: "Simulation") -> None:
    render.line(title, style="bold")
    if result.trace:
        render.heading("Trace")
        print("\n".join(f"  {line}" for line in result.trace))
    render.heading("Run")
    render.table(result.stats.items())
    if result.estimate:
        _show_time(result.estimate)
    render.line()
    verdict = "the outputs are as expected" if result.compared else "the outputs were not compared"
    render.findings(result.findings, none=f"no findings; {verdict}")


def _show_time(estimate: Estimate) -> None:
    render.heading("Estimated time, L2 cold")
    span = f"{estimate.low_us:,.1f} to {estimate.high_us:,.1f}"
    render.line(f"  {estimate.time_us:,.1f} us ({span}), bound by {estimate.bound}")
    render.heading("Costliest lines, on an average core")
    render.table(
        (f"{os.path.basename(at['file'])}:{at['line']}", f"{at['time_us']:,.2f} us")
        for at in estimate.lines[:_SHOWN_LINES]
    )
