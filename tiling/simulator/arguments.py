"""The arguments of `run`, checked and turned into the tensors and numbers that a launch is made of."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.arrays import as_array
from tiling.core.dtypes import UINT8, dtype_of
from tiling.core.errors import TilingError, show, whole
from tiling.core.findings import plural
from tiling.core.shapes import TensorSpec, tensor_of, tensors_of
from tiling.structs.layout import STRUCT_BYTES, STRUCT_DEPTH

Role = Literal["input", "output", "partial", "inout", "workspace", "tiling"]
RESULTS = ("output", "partial", "inout")
Path = tuple[str | int, ...]  # of a struct's field: names, and indices of arrays


class Output:
    """A tensor that the kernel writes. A `partial` one need not be written whole."""

    def __init__(self, shape: Any, dtype: Any, partial: bool = False) -> None:
        (self.spec,) = tensors_of([{"shape": shape, "dtype": dtype}], "Output")
        self.partial = bool(partial)

    def __repr__(self) -> str:
        return f"Output({list(self.spec.shape)}, {self.spec.dtype!r}{', partial=True' * self.partial})"


@dataclass(frozen=True, eq=False)
class InOut:
    """A tensor that the kernel reads and writes in place. The caller's array is left alone."""

    array: Any


@dataclass(frozen=True)
class Workspace:
    """The bytes that the host asks for, the framework's reserved part included."""

    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole(self.size, "Workspace", 0, 2**40))


class Tensor(NamedTuple):
    name: str
    role: Role
    spec: TensorSpec
    values: Any = None  # a contiguous array, if the tensor is given with values


class Argument(NamedTuple):
    """What one parameter gets. The fields of a mapping have one number each."""

    name: str
    kind: Literal["absent", "tensor", "list", "number"]
    tensors: tuple[int, ...] = ()
    numbers: tuple[int | float, ...] = ()
    fields: tuple[Path, ...] | None = None


@dataclass
class Binding:
    """The tensors in GM, and the arguments that refer to them by their index."""

    tensors: list[Tensor] = field(default_factory=list)
    arguments: list[Argument] = field(default_factory=list)
    workspace: int = -1
    user_workspace: int = -1  # what GetUserWorkspace returns

    @property
    def has_values(self) -> bool:
        return all(t.values is not None for t in self.tensors if t.role in ("input", "inout"))

    @property
    def results(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.role in RESULTS]

    def add(self, name: str, role: Role, spec: TensorSpec, values: Any = None) -> int:
        self.tensors.append(Tensor(name, role, spec, values))
        return len(self.tensors) - 1

    def add_bytes(self, name: str, data: bytes) -> int:
        return self.add(name, "tiling", TensorSpec((len(data),), UINT8), np.frombuffer(data, np.uint8))

    def add_workspace(self, name: str, size: int) -> int:
        return self.add(name, "workspace", TensorSpec((size,), UINT8))


def bind(args: Any, entry: str, parameters: Sequence[str], platform: Platform) -> Binding:
    if not isinstance(args, list | tuple):
        raise TilingError("args", f"must be a list with one item for each parameter, not {show(args)}")
    if len(args) != len(parameters):
        reason = f"{entry} takes {plural(len(parameters), 'argument')} ({', '.join(parameters):.300})"
        raise TilingError("args", f"{reason}, but is given {len(args)}")
    binding, shared = Binding(), dict[int, int]()

    def tensor(value: Any, name: str, at: str) -> int:
        if isinstance(value, Output):
            return binding.add(name, "partial" if value.partial else "output", value.spec)
        if not isinstance(value, InOut):
            return binding.add(name, "input", *_given(value, at))
        if id(value) not in shared:  # one object given twice is one tensor
            shared[id(value)] = binding.add(name, "inout", *_given(value.array, at))
        return shared[id(value)]

    for index, (name, value) in enumerate(zip(parameters, args, strict=True)):
        at = f"args[{index}]"
        if value is None:
            argument = Argument(name, "absent")
        elif (number := _number(value, at)) is not None:
            argument = Argument(name, "number", numbers=(number,))
        elif isinstance(value, bytes | bytearray | memoryview):
            argument = Argument(name, "tensor", (binding.add_bytes(name, bytes(value)),))
        elif isinstance(value, Mapping):
            fields = dict(_fields(value, (), at))
            place = binding.add_bytes(name, b"")
            argument = Argument(name, "tensor", (place,), tuple(fields.values()), tuple(fields))
        elif isinstance(value, Workspace):
            argument = Argument(name, "tensor", (_workspace(binding, name, value.size, platform),))
        elif isinstance(value, list | tuple) and not isinstance(value, TensorSpec):
            items = [tensor(item, f"{name}[{i}]", f"{at}[{i}]") for i, item in enumerate(value)]
            argument = Argument(name, "list", tuple(items))
        else:
            argument = Argument(name, "tensor", (tensor(value, name, at),))
        binding.arguments.append(argument)
    if binding.workspace < 0:
        binding.workspace = binding.user_workspace = binding.add_workspace("workspace (none is given)", 0)
    return binding


def _workspace(binding: Binding, name: str, size: int, platform: Platform) -> int:
    """The kernel sees the user's part alone. A direct launch may pass a small one with no reserved part."""
    reserved = platform.system_workspace_bytes
    own = users = binding.add_workspace(name, size - reserved if size >= reserved else size)
    if size < reserved:
        users = binding.add_workspace(f"{name}, whose first {reserved:,} B are the framework's", 0)
    binding.workspace, binding.user_workspace = own, users
    return own


def _given(value: Any, at: str) -> tuple[TensorSpec, Any]:
    if isinstance(value, TensorSpec):
        return tensor_of(value, at), None
    if not hasattr(value, "dtype") or not hasattr(value, "shape"):
        kinds = "an array, Output, InOut, Workspace, bytes, a mapping, a number, None or a list of tensors"
        raise TilingError(at, f"must be {kinds}, not {show(value)}")
    dtype = dtype_of(value.dtype, at)
    if math.prod(value.shape) * dtype.itemsize > limits.SIMULATION_BYTES:
        raise TilingError(at, f"takes more than {limits.SIMULATION_BYTES:,} B; give its TensorSpec instead")
    try:
        array = as_array(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TilingError(at, f"is no NumPy array: {error}") from None
    return TensorSpec(array.shape, dtype), np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _number(value: Any, at: str) -> int | float | None:
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, int) and not -(2**63) <= number < 2**64:
        raise TilingError(at, f"{show(number)} does not fit 64 bits")
    return number if isinstance(number, int | float) else None


def _fields(value: Any, path: Path, at: str) -> Iterator[tuple[Path, int | float]]:
    if len(path) > STRUCT_DEPTH:
        raise TilingError(at, f"nests structs and arrays over {STRUCT_DEPTH} deep")
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        for name, item in value.items():
            if not isinstance(name, str) or not (name.isascii() and name.isidentifier()):
                raise TilingError(at, f"{show(name)} is no name of a field")
            yield from _fields(item, (*path, name), at)
    elif isinstance(value, list | tuple) and len(value) <= STRUCT_BYTES:
        for index, item in enumerate(value):
            yield from _fields(item, (*path, index), at)
    elif (number := _number(value, at)) is not None:
        yield path, number
    else:
        raise TilingError(at, f"{spell(path)} must be a number, a list or a mapping, not {show(value)}")


def spell(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
