"""`ascend-tiling plan`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tiling
from app.cli import render
from app.cli.cube import show_cube
from app.cli.options import AsJson, Request, files_read, grouped, plan_request
from platform_profiles import Platform
from tiling import Plan, TensorSpec
from tiling.core.output import check_outputs, write_whole

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the struct's bytes, as in tiling.bin.")
]


@grouped(request=plan_request, read=files_read)
def plan(request: Request, read: list[str], output: Output = None, as_json: AsJson = False) -> None:
    """Split one operator call over a chip's cores."""
    check_outputs([output] if output else [], "output", read)
    planned = tiling.plan(**request)
    if output:
        write_whole({str(output): planned.tiling_data}, "output")
    render.finish(planned, as_json, lambda: show(planned))


def title(planned: Plan) -> None:
    """Two lines that say what was planned, and which chip a family name stood for."""
    chip = planned.platform
    render.line(f"{planned.op}: {_tensors(planned.inputs)} -> {_tensors(planned.outputs)}", style="bold")
    render.line(f"{chip.name} ({figures(chip, bool(planned.cube))}), strategy {planned.strategy}")


def figures(chip: Platform, of_cube: bool) -> str:
    return f"cube cores {chip.cube_cores:,}" if of_cube else f"cores {chip.cores:,}, UB {chip.ub_bytes:,} B"


def show(planned: Plan) -> None:
    title(planned)
    render.heading("Launch")
    render.table((name, getattr(planned, name)) for name in ("block_dim", "tiling_key", "workspace_size"))

    render.heading(f"Struct {planned.struct.name}, {planned.struct.size:,} B")
    if cube := planned.cube:
        render.table((name, value) for name, value in planned.fields.items() if value)
        render.line("  the other fields are 0", style="dim")
        show_cube(cube)
    else:
        render.table(_leaves(planned.fields))
        _show_split(planned)
    render.line()
    render.findings(planned.findings)


def _show_split(planned: Plan) -> None:
    partition = planned.partition
    unit = partition.get("unit", "element")
    render.heading(f"Cores, tile {partition['tile']:,}" + (f", by {unit}" if "unit" in partition else ""))
    render.table(
        _shares(partition, planned.block_dim), ("kind", "cores", "each", "loops", "tail", "assigned")
    )

    budget = [(b["name"], b["count"], b["bytes"], b["count"] * b["bytes"]) for b in planned.ub]
    used, room = sum(row[-1] for row in budget), planned.platform.ub_bytes
    render.heading(f"UB, {used:,} of {room:,} B ({used / room:.0%})")
    render.table(budget, ("buffer", "count", "bytes", "total"))


def _tensors(tensors: list[TensorSpec]) -> str:
    more = f" and {len(tensors) - 4:,} more" if len(tensors) > 4 else ""
    return (", ".join(map(str, tensors[:4])) or "()") + more


def _leaves(fields: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{path}{name}.")
        else:
            yield path + name, value


def _shares(partition: Mapping[str, Any], block_dim: int) -> Iterator[tuple[Any, ...]]:
    """Each kind of core that runs, with the half-open range that the split assigns to all of that kind."""
    big_cores, start = partition["big_cores"], 0
    for kind, cores in (("big", range(big_cores)), ("small", range(big_cores, block_dim))):
        if cores:
            share = partition[kind]
            end = start + len(cores) * share["elements"]
            which = f"{cores[0]}-{cores[-1]}" if len(cores) > 1 else str(cores[0])
            yield kind, which, share["elements"], share["loops"], share["tail"], f"[{start:,} .. {end:,})"
            start = end
