"""`ascend-tiling sweep`."""

import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tiling
from app.cli import render
from app.cli.check import BlockDim, Buffers, Copy, KernelOp, show_unchecked
from app.cli.options import (
    AsJson,
    ChipCores,
    Encoding,
    Request,
    UbBytes,
    assignments,
    chip,
    grouped,
    literal,
    own_struct,
)
from platform_profiles import DEFAULT
from tiling import SweepReport, TilingError
from tiling.core.errors import nearest, show
from tiling.core.findings import plural

Target = Annotated[
    str | None,
    Argument(metavar="FILE.py:FUNCTION|FILE.csv", help="A tiling function, or what yours printed."),
]
Dtypes = Annotated[list[str] | None, Option("--dtype", metavar="DTYPE", help="Repeat it, or use commas.")]
Chips = Annotated[list[str] | None, Option("--platform", metavar="CHIP", help="Repeat it, or use commas.")]
_BY_DTYPE = "one number, or DTYPE=B for each dtype"
PerElement = Annotated[
    list[str] | None, Option("--ub-bytes-per-element", metavar="B", help=f"UB for each element: {_BY_DTYPE}.")
]
Fixed = Annotated[
    list[str] | None, Option("--ub-fixed-bytes", metavar="B", help=f"UB that does not grow: {_BY_DTYPE}.")
]
MinSize = Annotated[int | None, Option("--min-size", metavar="N", help="The fewest elements to try.")]
MaxSize = Annotated[int | None, Option("--max-size", metavar="N", help="The most elements to try.")]
Sizes = Annotated[bool, Option("--sizes", help="Only print the sizes worth trying, to feed your C++.")]
Tiles = Annotated[list[int] | None, Option("--tile", metavar="N", help="With --sizes: a tile that you use.")]


@grouped(own=own_struct)
def sweep(
    target: Target = None,
    *,
    dtype: Dtypes = None,
    platform: Chips = None,
    chip_cores: ChipCores = None,
    ub_bytes: UbBytes = None,
    block_dim: BlockDim = None,
    ub_bytes_per_element: PerElement = None,
    ub_fixed_bytes: Fixed = None,
    copy: Copy = "DataCopy",
    op: KernelOp = None,
    buffering: Buffers = None,
    own: Request,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    sizes: Sizes = False,
    tile: Tiles = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Find the smallest tensor that breaks a tiling function."""
    dtypes = _split(dtype) if dtype else None
    chips = [chip(name, chip_cores, ub_bytes, encoding) for name in _split(platform or [DEFAULT])]
    if sizes == (target is not None):
        raise TilingError("fn", "give one of FILE.py:FUNCTION, a CSV file or --sizes")
    if target is None:
        worth = tiling.sweep_sizes(dtypes, chips, tile=tile or (), min_size=min_size, max_size=max_size)
        render.json(worth) if as_json else print(*worth, sep="\n")
        return
    if tile:
        raise TilingError("tile", "goes with --sizes; a sweep learns the tile from the tiling itself")
    # What the user's code prints must not mix with the result.
    with redirect_stdout(sys.stderr):
        report = tiling.sweep(
            _function(target) or target,
            dtypes,
            chips,
            block_dim=block_dim,
            ub_bytes_per_element=_budget(ub_bytes_per_element, "ub_bytes_per_element"),
            ub_fixed_bytes=_budget(ub_fixed_bytes, "ub_fixed_bytes"),
            copy=copy,
            op=op,
            buffering=buffering,
            min_size=min_size,
            max_size=max_size,
            encoding=encoding,
            progress=_progress,
            **own,
        )
    render.finish(report, as_json, lambda: _show(report))


def _split(items: list[str]) -> list[str]:
    return [part for item in items for part in ([item] if "{" in item else item.split(","))]


def _budget(items: list[str] | None, argument: str) -> Any:
    if items and len(items) == 1 and not set(items[0]) & set("={"):
        return literal(items[0])
    return assignments(_split(items), argument) if items else None


def _function(target: str) -> Any:
    """The function that FILE.py:NAME names, or None if the target is no Python file."""
    path, _, name = (target, "", "") if target.lower().endswith(".py") else target.rpartition(":")
    if not path.lower().endswith(".py"):
        return None
    if not Path(path).is_file():
        raise TilingError("fn", f"cannot read {path}: no such file")
    sys.path.insert(0, str(Path(path).resolve().parent))  # as `python FILE.py` does, for its own imports
    try:
        defined = runpy.run_path(path, run_name=Path(path).stem + "_swept")
    except (Exception, SystemExit) as error:
        raise TilingError("fn", f"loading {path} raised {type(error).__name__}: {error}") from None
    if not callable(defined.get(name)):
        functions = [key for key, value in defined.items() if callable(value) and not key.startswith("_")]
        problem = f"{path} has no function {show(name)}" if name else f"name the function, as {path}:NAME"
        raise TilingError("fn", f"{problem}; {nearest(name, functions)}")
    return defined[name]


def _progress(done: int, total: int) -> None:
    if not sys.stderr.isatty():
        print(f"swept {done:,} of {total:,}", file=sys.stderr, flush=True)
    else:
        print(
            "\r\x1b[K" + f"swept {done:,} of {total:,}" * (done < total), end="", file=sys.stderr, flush=True
        )


def _show(report: SweepReport) -> None:
    scope = f"{', '.join(report.dtypes)} on {', '.join(report.platforms)}"
    render.line(f"{plural(report.tried, 'tiling')} checked: {scope}", style="bold")
    render.findings(report.findings)
    show_unchecked(report.unchecked)
