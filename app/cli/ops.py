"""`ascend-tiling ops`."""

from typing import Annotated, Any

from typer import Argument

import tiling
from app.cli import render
from app.cli.options import AsJson

Name = Annotated[str | None, Argument(metavar="[NAME]", help="One operator, by any of its names.")]


def ops(name: Name = None, as_json: AsJson = False) -> None:
    """List the operators, or show the dtypes and attributes of one."""
    if as_json:
        render.json({"ops": tiling.ops.describe()} if name is None else tiling.ops.get(name).to_dict())
    elif name is None:
        render.table([(op["name"], op["summary"]) for op in tiling.ops.describe()], indent=0)
    else:
        _show(tiling.ops.get(name).to_dict())


def _show(op: dict[str, Any]) -> None:
    render.line(f"{op['name']}: {op['summary']}", style="bold")
    fewest, most = op["min_inputs"], op["max_inputs"]
    rows = [("inputs", str(most) if fewest == most else f"{fewest} to {most:,}")]
    render.table(rows + [(key, ", ".join(op[key])) for key in ("aliases", "dtypes", "strategies") if op[key]])
    if op["attrs"]:
        render.heading("Attributes")
    for attr in op["attrs"]:
        default = "optional" if attr["default"] is None else f"default {attr['default']}"
        usage = f" ({attr['type']}; {'required' if attr['required'] else default})"
        render.line("  ", render.text(attr["name"], "bold"), usage, f"\n    {attr['description']}")
