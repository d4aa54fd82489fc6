"""`ascend-tiling estimate`."""

from typing import Annotated

from typer import Option

import tiling
from app.cli import render
from app.cli.options import AsJson, Request, grouped, plan_request
from app.cli.plan import title

L2 = Annotated[str, Option("--l2", metavar="cold|warm", help="Whether the inputs start in L2.")]


@grouped(request=plan_request)
def estimate(request: Request, l2: L2 = "cold", as_json: AsJson = False) -> None:
    """Estimate a plan's kernel time, and say what bounds it."""
    planned = tiling.plan(**request)
    result = tiling.estimate(planned, l2)
    if as_json:
        render.json(result.to_dict())
        return
    title(planned)
    render.heading(f"Time on {planned.block_dim:,} of the cores, L2 {result.l2}")
    span = f"{result.low_us:,.1f} to {result.high_us:,.1f}"
    render.line(f"  {result.time_us:,.1f} us ({span}), bound by {result.bound}")
    render.heading("Each resource by itself")
    width = len(f"{max(result.parts_us.values()):,.1f}")
    render.table((name, f"{time_us:{width},.1f} us") for name, time_us in result.parts_us.items())
    render.line()
    render.line(result.note)
