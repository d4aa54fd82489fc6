"""`ascend-tiling platforms`."""

from typing import Annotated, Any

from typer import Argument

import platform_profiles
from app.cli import render
from app.cli.options import AsJson, Encoding, chip

Name = Annotated[str | None, Argument(metavar="[NAME]", help="A chip, a family or a CANN .ini file.")]
_COLUMNS = ("name", "family", "arch", "cores", "ub_bytes", "has_datacopypad", "supports_bf16")


def platforms(name: Name = None, encoding: Encoding = "utf-8", as_json: AsJson = False) -> None:
    """List the chips, or show the figures of one."""
    if name is not None:
        figures = chip(name, encoding=encoding).to_dict()
        if as_json:
            render.json(figures)
        else:
            render.table([(key, render.number(_cell(key, figures))) for key in figures], indent=0)
        return
    chips = [platform_profiles.get(known).to_dict() for known in platform_profiles.names()]
    if as_json:
        render.json({"platforms": chips})
    else:
        render.table([[_cell(key, figures) for key in _COLUMNS] for figures in chips], _COLUMNS, indent=0)


def _cell(key: str, figures: dict[str, Any]) -> Any:
    value = figures[key]
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value) if key == "arch" else value
