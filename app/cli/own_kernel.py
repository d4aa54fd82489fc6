"""The options of `ascend-tiling simulate` that choose the engine and describe a kernel of the user's own."""

from typing import Annotated

from typer import Option

from app.cli.options import Request, assignments, tensor
from tiling import Plan, TilingError
from tiling.core.findings import plural
from tiling.core.shapes import tensors_of

Engine = Annotated[
    str, Option("--engine", metavar="NAME", help="numpy, or cpp to compile Ascend C with g++.")
]
Source = Annotated[str | None, Option("--source", metavar="FILE", help="Your own Ascend C kernel.")]
Entry = Annotated[str | None, Option("--entry", metavar="NAME", help="Its entry, such as add or 'sqrt<0>'.")]
Define = Annotated[
    list[str] | None, Option("--define", metavar="NAME[=VALUE]", help="One macro; repeat it for each.")
]
IncludeDir = Annotated[
    list[str] | None, Option("--include-dir", metavar="DIR", help="A folder of headers; repeat it for each.")
]
Output = Annotated[
    list[str] | None,
    Option("--output", metavar="SHAPE:DTYPE", help="One output of your kernel; repeat it for each."),
]
Expected = Annotated[
    list[str] | None,
    Option("--expected", metavar="FILE", help="One right output, .npy or .bin; repeat it for each."),
]
TilingKey = Annotated[int | None, Option("--tiling-key", metavar="N", help="The key for your kernel.")]
WorkspaceSize = Annotated[
    int | None, Option("--workspace-size", metavar="BYTES", help="The workspace for your kernel.")
]


def own_kernel(
    engine: Engine = "numpy",
    source: Source = None,
    entry: Entry = None,
    define: Define = None,
    include_dir: IncludeDir = None,
    output: Output = None,
    expected: Expected = None,
    tiling_key: TilingKey = None,
    workspace_size: WorkspaceSize = None,
) -> Request:
    """Keywords of `tiling.simulate`, once `with_arrays` has read the files among them."""
    return {
        "engine": engine,
        "source": source,
        "entry": entry,
        "defines": macros(define),
        "include_dirs": include_dir or None,
        "outputs": [tensor(text, "outputs") for text in output] if output else None,
        "expected": expected or None,
        "tiling_key": tiling_key,
        "workspace_size": workspace_size,
    }


def macros(define: list[str] | None) -> Request | None:
    texts = [text if "=" in text or text.lstrip().startswith("{") else f"{text}=1" for text in define or ()]
    return assignments(texts, "defines", str) or None


def with_arrays(options: Request, plan: Plan) -> Request:
    from tiling.core.arrays import load

    if (files := options["expected"]) is None:
        return options
    specs = plan.outputs if options["outputs"] is None else tensors_of(options["outputs"], "outputs")
    if len(files) != len(specs):
        raise TilingError(
            "expected", f"give {plural(len(specs), 'file')}, one for each output, not {len(files)}"
        )
    return options | {
        "expected": [load(file, spec, "expected") for file, spec in zip(files, specs, strict=True)]
    }
