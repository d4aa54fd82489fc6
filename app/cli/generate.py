"""`generate`: source files for one plan, or for a file of requests."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import tiling
from app import jsontext
from app.cli import render
from app.cli.options import AsJson, Encoding, Request, grouped, plan_request
from app.requests import plans_of
from platform_profiles.files import read_text
from tiling import Plan, TilingError
from tiling.core.errors import mapping

FILE_CHARS = 8 * 2**20

Output = Annotated[str | None, Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Target = Annotated[str | None, Option("--target", metavar="NAME", help="ascendc (the default) or c.")]
Units = Annotated[int | None, Option("--units", metavar="N", help="Merge into N translation units.")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The kernel's name, such as my_add.")]
Layout = Annotated[str | None, Option("--layout", metavar="NAME", help="ops-math (the default) or msopgen.")]


@grouped(request=plan_request)
def generate(
    request: Request,
    output: Output = None,
    target: Target = None,
    units: Units = None,
    name: Name = None,
    layout: Layout = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Write Ascend C or C source for a plan. OP may also be a .json file with a list of plan requests."""
    from tiling.codegen.folder import check_folder

    if not output and not as_json:
        raise TilingError("output", "name a folder with -o DIR, or print the files with --json")
    if output:
        check_folder(output)
    if request["op"].lower().endswith(".json"):
        plans, options = _from_file(request, encoding)
    else:
        plans, options = [tiling.plan(**request)], {}
    given: dict[str, Any] = {"target": target, "units": units, "name": name, "layout": layout}
    files = tiling.generate(
        plans, **options | {key: value for key, value in given.items() if value is not None}
    )
    stale = write_folder(files, output) if output else []
    if as_json:
        render.json({"files": files})
    else:
        render.line(f"wrote {len(files):,} files to {output}", style="bold")
        render.table([*([path] for path in files), *([f"removed {path}"] for path in stale)])
        _advise(files, output or "")
        if "include/kernels.h" in files and len({planned.platform.arch for planned in plans}) > 1:
            render.line("these plans are for several architectures, but a bundle is built for one chip")
        for planned in (planned for planned in dict.fromkeys(plans) if planned.findings):
            render.heading(repr(planned).strip("<>"))
            render.findings(planned.findings)
    if not all(planned.ok for planned in plans):
        raise Exit(1)


def _advise(files: dict[str, str], output: str) -> None:
    """The build of ops-math would pass over the kernel without an error."""
    names = [Path(path).name.removesuffix("_def.cpp") for path in files if path.endswith("_def.cpp")]
    if len(names) > 1:
        render.line("ops-math builds one operator to a folder; --layout msopgen takes several", style="dim")
    elif names and names != [Path(output).resolve().name]:
        render.line(f"in ops-math, this folder has to be named {names[0]}", style="dim")


def write_folder(files: dict[str, str], output: str) -> list[str]:
    """Says which of the user's versions were kept, and takes those that stay in place out of `files`.

    Returns the stale files that were removed.
    """
    from tiling.codegen.folder import write_files

    def say(name: str, copy: str | None, why: str) -> None:
        render.line(f"kept your {name}{f' as {copy}' if copy else ''}: {why}", style="yellow", stderr=True)
        if not copy:
            del files[name]

    return write_files(files, output, say)


def _from_file(request: Request, encoding: str) -> tuple[list[Plan], dict[str, Any]]:
    """A list of requests, or the body of POST /v1/generate. Only the chip has a default from the options."""
    defaults = plan_request(request["op"])
    if stray := [key for key, value in request.items() if key != "platform" and value != defaults[key]]:
        raise TilingError(stray[0], "is not taken with a file of requests; give it in each request")
    body = jsontext.loads(read_text(request["op"], "requests", FILE_CHARS, encoding), "requests")
    keys = ("requests", "target", "units", "name", "layout")
    options = dict(mapping(body, "requests", keys)) if isinstance(body, dict) else {"requests": body}

    def plan(item: Any) -> Plan:
        if "op" not in mapping(item, "body"):
            raise TilingError("op", "missing; this key is required")
        return tiling.plan(**{**item, "platform": item.get("platform") or request["platform"]})

    plans = plans_of(options.pop("requests", None), plan)
    return plans, {key: value for key, value in options.items() if value is not None}
