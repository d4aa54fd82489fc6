"""An operator's definition on one chip: its parameters, the dtypes that go together, and its attributes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.auditor.folder import chip_names, snake_case
from tiling.codegen.names import vendor_type
from tiling.core import dtypes
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, mapping, show

Json = dict[str, Any]
AttrValue = bool | int | float | str | list["AttrValue"]

_OPTIONAL, _REQUIRED, _DYNAMIC = 1, 2, 3
_DTYPES = {vendor_type(dtype): dtype for dtype in dtypes.ALL}
# The formats in which a tensor is stored as its shape says, and the rank that each implies.
DENSE_FORMATS = {"ND": None, "NC": 2, "NCL": 3, "NCHW": 4, "NHWC": 4, "HWCN": 4, "NCDHW": 5, "NDHWC": 5}
_MOST_SIGNATURES = 4096


@dataclass(frozen=True)
class Parameter:
    """An input or an output."""

    name: str
    dtypes: tuple[DType, ...]
    optional: bool = False
    is_list: bool = False
    values_read: bool = False  # by the host, so it must be given as an array
    is_scalar: bool = False  # the caller passes a number
    is_scalar_list: bool = False  # a number for each tensor of a list input
    initial: float | None = None  # what the framework fills an output with
    computed_shape: bool = False  # the kernel decides how much of this output it writes
    shape_of: str | None = None  # the input whose shape this output has


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # bool, int, float, str, list[int] and so on
    default: AttrValue | None  # None if it must be given


class Signature(NamedTuple):
    """A dtype and a format for each input and then each output."""

    dtypes: tuple[DType, ...]
    formats: tuple[str, ...]


@dataclass(frozen=True)
class Definition:
    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attrs: tuple[Attribute, ...]
    signatures: tuple[Signature, ...]
    unserved: tuple[str, ...]  # the dtypes and formats whose signatures are left out
    chips: tuple[str, ...]
    kernel_file: str
    kernel_entry: str
    infers_shapes: bool
    launches_empty: bool

    def attr_values(self, given: object) -> dict[str, AttrValue]:
        """Every attribute, in order, checked against its type."""
        given = mapping({} if given is None else given, "attrs", [attr.name for attr in self.attrs])
        if missing := [attr for attr in self.attrs if attr.default is None and attr.name not in given]:
            wanted = ", ".join(f"{attr.name} ({attr.type})" for attr in missing)
            raise TilingError("attrs", f"{self.name} has no default for {wanted}; give a value for each")
        return {
            attr.name: _typed(given.get(attr.name, attr.default), attr.type, f"attrs.{attr.name}")
            for attr in self.attrs
        }


def read_definition(record: Json, platform: Platform) -> Definition:
    """From what the host's server recorded of the calls in the definition's constructor."""
    config: Json = next(
        (record["chips"][chip] for chip in chip_names(platform) if chip in record["chips"]), {}
    )
    inputs, outputs = (_amended(record[side], config.get(side, [])) for side in ("inputs", "outputs"))
    signatures: dict[Signature, None] = {}
    unserved: set[str] = set()
    for names, formats in itertools.islice(_combinations([*inputs, *outputs]), _MOST_SIGNATURES):
        if foreign := {*names} - {*_DTYPES} | {*formats} - {*DENSE_FORMATS}:
            unserved |= foreign
        else:
            signatures[Signature(tuple(_DTYPES[name] for name in names), formats)] = None
    parameters = [
        Parameter(
            each["name"],
            tuple(dict.fromkeys(signature.dtypes[i] for signature in signatures)),
            each.get("option") == _OPTIONAL,
            each.get("option") == _DYNAMIC,
            i < len(inputs) and bool(each.get("values_read") or record["values_read"] >> i & 1),
            each.get("scalar", False),
            each.get("scalar_list", False),
            each.get("initial"),
            each.get("computed_shape", False),
            each.get("shape_of"),
        )
        for i, each in enumerate([*inputs, *outputs])
    ]
    return Definition(
        record["name"],
        tuple(parameters[: len(inputs)]),
        tuple(parameters[len(inputs) :]),
        tuple(map(_attribute, record["attrs"])),
        tuple(sorted(signatures, key=lambda signature: {*signature.formats} != {"ND"})),
        tuple(sorted(unserved)),
        tuple(record["chips"]),
        config.get("opFile.value", snake_case(record["name"])),
        config.get("opInterface.value", snake_case(record["name"])),
        record["infers_shapes"],
        record["launches_empty"],
    )


def _amended(common: list[Json], own: list[Json]) -> list[Json]:
    merged = {each["name"]: each for each in common}
    for each in own:
        merged[each["name"]] = merged.get(each["name"], {}) | each
    return list(merged.values())


def _combinations(parameters: list[Json]) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """DataType and Format list one column for each signature. DataTypeList goes with every other choice."""
    columns = max([len(each.get("dtypes", ())) for each in parameters] + [1])
    position = {each["name"]: i for i, each in reversed(list(enumerate(parameters)))}
    for column in range(columns):
        choices, formats = [], []
        for each in parameters:
            listed = each.get("dtypes")
            choices.append(
                [listed[column % len(listed)]] if listed else each.get("any_dtype") or ["DT_UNDEFINED"]
            )
            listed = each.get("formats") or each.get("any_format", [])[:1] or ["ND"]
            formats.append(listed[column % len(listed)])
        for names in itertools.product(*choices):
            followed = (position.get(each.get("dtype_of"), i) for i, each in enumerate(parameters))
            yield tuple(names[i] for i in followed), tuple(formats)


def _attribute(record: Json) -> Attribute:
    kind = record.get("type", "int")
    default = record.get("default")
    if default is None and record.get("option", _REQUIRED) != _REQUIRED:
        default = {"bool": False, "int": 0, "float": 0.0, "str": ""}.get(kind, [])
    if default is not None:
        default = _typed(default, kind, record["name"])
    return Attribute(record["name"], kind, default)


def _typed(value: object, kind: str, argument: str) -> AttrValue:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if kind.startswith("list[") and isinstance(value, list | tuple):
        return [_typed(item, kind[5:-1], argument) for item in value]
    if kind == "str" and isinstance(value, str):
        return value
    if kind == "bool" and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if kind == "int" and isinstance(value, int) and -(2**63) <= value < 2**63:
        return int(value)
    if (
        kind == "float"
        and isinstance(value, int | float)
        and not isinstance(value, bool)
        and abs(value) < 1e308
    ):
        return float(value)
    if kind == "float" and isinstance(value, float):
        return value
    raise TilingError(argument, f"must be of type {kind}, not {show(value)}")
