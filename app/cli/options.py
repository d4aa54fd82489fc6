"""Options that several commands share, each written once.

A command takes a whole plan request as one parameter:

    @grouped(request=plan_request)
    def simulate(request: Request, seed: int = 0, as_json: AsJson = False) -> None:
        plan = tiling.plan(**request)
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

import platform_profiles
from app import jsontext
from platform_profiles import DEFAULT, Platform
from platform_profiles.errors import TilingError, show
from platform_profiles.files import read_text
from tiling.core import limits

Request = dict[str, Any]
Command = Callable[..., None]


def _option(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help)


Op = Annotated[str, Argument(metavar="OP", help="The operator; `ascend-tiling ops` lists them.")]
Shape = Annotated[str | None, _option("--shape", "SHAPE", "Such as 8,2048 or 8x2048; [] is a scalar.")]
Dtype = Annotated[str | None, _option("--dtype", "DTYPE", "Such as float16, fp32 or DT_BF16.")]
Input = Annotated[list[str] | None, _option("--input", "SHAPE:DTYPE", "One input; repeat it for each.")]
Inputs = Annotated[str | None, _option("--inputs", "JSON", 'All inputs: [{"shape": ..., "dtype": ...}].')]
Attr = Annotated[list[str] | None, _option("--attr", "NAME=VALUE", "One attribute; repeat it for each.")]
Attrs = Annotated[str | None, _option("--attrs", "JSON", "The attributes as one object.")]
Chip = Annotated[
    str,
    _option("--platform", "CHIP", 'A chip, a family, {"cores": ..., "ub_bytes": ...} or a CANN .ini file.'),
]
ChipCores = Annotated[int | None, _option("--chip-cores", "N", "Override the chip's core count.")]
UbBytes = Annotated[int | None, _option("--ub-bytes", "N", "Override UB, as the platform query reports it.")]
Strategy = Annotated[str, _option("--strategy", "NAME", "exact, tuned, or cann for the vendor's numbers.")]
Cores = Annotated[int | None, _option("--cores", "N", "Use at most this many cores.")]
Tile = Annotated[int | None, _option("--tile", "N", "Pin the elements per pass.")]
Buffering = Annotated[int | None, _option("--buffering", "1|2", "Pin single or double buffering.")]
StructFile = Annotated[str | None, _option("--struct", "FILE", "Your own tiling header.")]
StructName = Annotated[str | None, _option("--struct-name", "NAME", "Which struct, if it has several.")]
Names = Annotated[
    list[str] | None,
    _option("--names", "YOURS=KNOWN", "Your name for a known field; repeat it, or give a JSON object."),
]
Encoding = Annotated[str, _option("--encoding", "NAME", "The encoding of the text files.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def grouped(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Replace each named parameter of a command by the options of a function, and pass it that result.

    An option that the command or several groups declare appears once, and all of them receive it.
    """

    def decorate(command: Command) -> Command:
        def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
            return dict(inspect.signature(function, eval_str=True).parameters)

        def call(function: Callable[..., Any], given: dict[str, Any]) -> Any:
            return function(**{name: given[name] for name in parameters(function)})

        @functools.wraps(command)
        def run(**given: Any) -> None:
            call(command, given | {name: call(group, given) for name, group in groups.items()})

        merged: dict[str, inspect.Parameter] = {}
        for name, parameter in parameters(command).items():
            merged |= parameters(groups[name]) if name in groups else {name: parameter}
        options = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in merged.values()]
        run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        run.__annotations__ = {option.name: option.annotation for option in options}
        return run

    return decorate


def chip(
    platform: Chip = DEFAULT,
    chip_cores: ChipCores = None,
    ub_bytes: UbBytes = None,
    encoding: Encoding = "utf-8",
) -> Platform:
    """The chip for a name, for JSON or for a path that ends in .ini."""
    base: Any = platform
    if chip_file(platform):
        base = platform_profiles.from_ini(platform, encoding)
    elif platform.lstrip().startswith("{"):
        base = jsontext.loads(platform, "platform")
    return platform_profiles.get(base, cores=chip_cores, ub_bytes=ub_bytes)


def own_struct(
    struct: StructFile = None,
    struct_name: StructName = None,
    names: Names = None,
    encoding: Encoding = "utf-8",
) -> Request:
    """The `struct`, `struct_name` and `names` keywords of `plan` and `check`."""
    return {
        "struct": None if struct is None else read_text(struct, "struct", limits.HEADER_BYTES, encoding),
        "struct_name": struct_name,
        "names": assignments(names or (), "names", str) or None,
    }


def files_read(platform: Chip = DEFAULT, struct: StructFile = None) -> list[str | None]:
    """The files that a plan request reads, which no output may overwrite."""
    return [struct, *chip_file(platform)]


def chip_file(platform: Chip = DEFAULT) -> list[str]:
    return [platform] if platform.lower().endswith(".ini") else []


def operands(input: Input = None, inputs: Inputs = None, attr: Attr = None, attrs: Attrs = None) -> Request:
    """The `inputs` and `attrs` keywords of `plan` and `check`."""
    if input and inputs is not None:
        raise TilingError("inputs", "give either --input for each tensor or --inputs for all, not both")
    tensors = [tensor(text) for text in input] if input else None
    return {
        "inputs": tensors if inputs is None else jsontext.loads(inputs, "inputs"),
        "attrs": assignments([*([] if attrs is None else [attrs]), *(attr or ())], "attrs"),
    }


def plan_request(
    op: Op,
    shape: Shape = None,
    dtype: Dtype = None,
    input: Input = None,
    inputs: Inputs = None,
    attr: Attr = None,
    attrs: Attrs = None,
    platform: Chip = DEFAULT,
    chip_cores: ChipCores = None,
    ub_bytes: UbBytes = None,
    strategy: Strategy = "exact",
    cores: Cores = None,
    tile: Tile = None,
    buffering: Buffering = None,
    struct: StructFile = None,
    struct_name: StructName = None,
    names: Names = None,
    encoding: Encoding = "utf-8",
) -> Request:
    """The keywords of `tiling.plan`."""
    return {
        "op": op,
        "shape": shape,
        "dtype": dtype,
        **operands(input, inputs, attr, attrs),
        "platform": chip(platform, chip_cores, ub_bytes, encoding),
        "strategy": strategy,
        "cores": cores,
        "tile": tile,
        "buffering": buffering,
        **own_struct(struct, struct_name, names, encoding),
    }


def tensor(text: str, argument: str = "inputs") -> dict[str, str]:
    shape, colon, dtype = text.partition(":")
    if not colon:
        raise TilingError(argument, f"write SHAPE:DTYPE, such as 8,2048:float16, not {show(text)}")
    return {"shape": shape, "dtype": dtype}


def read_bytes(path: str, argument: str) -> bytes:
    """A struct's bytes, from a raw file."""
    try:
        with open(path, "rb") as file:
            data = file.read(limits.HEADER_BYTES + 1)
    except OSError as error:
        raise TilingError(argument, f"cannot read {path}: {error.strerror}") from None
    if len(data) > limits.HEADER_BYTES:
        raise TilingError(argument, f"{path} is larger than the limit of {limits.HEADER_BYTES:,} B")
    return data


def literal(text: str) -> Any:
    """What was typed after NAME=: JSON, a list without its brackets, a number, or else plain text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for spelling in (text, f"[{text}]" if "," in text else ""):
        with suppress(TilingError):
            return jsontext.loads(spelling, "")
    for parse in (int, functools.partial(int, base=0), float):
        with suppress(ValueError):
            return parse(text)
    return text


def assignments(items: Iterable[str], argument: str, value: Callable[[str], Any] = literal) -> dict[str, Any]:
    """One mapping from NAME=VALUE items and JSON objects. A dotted name reaches into a nested mapping."""
    merged: dict[str, Any] = {}
    for item in items:
        name, equals, text = item.partition("=")
        if item.lstrip().startswith("{"):
            pairs = [([key], given) for key, given in jsontext.loads(item, argument).items()]
        elif equals:
            pairs = [(name.strip().split("."), value(text.strip()))]
        else:
            raise TilingError(argument, f"write NAME=VALUE or a JSON object, not {show(item)}")
        for path, given in pairs:
            target: Any = merged
            for key in path[:-1]:
                target = target.setdefault(key, {}) if isinstance(target, dict) else None
            if not isinstance(target, dict) or path[-1] in target:
                raise TilingError(argument, f"{show('.'.join(path))} is given twice; keep one")
            target[path[-1]] = given
    return merged
