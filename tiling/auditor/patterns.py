"""How the shapes of an operator's inputs go together: as the user says, or as the host is found to accept."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tiling.auditor import calls
from tiling.auditor.calls import Array, Groups, Tensor
from tiling.auditor.definition import DENSE_FORMATS, Definition, Parameter
from tiling.core import limits
from tiling.core.arrays import numpy_dtype
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, mapping, show, whole
from tiling.core.shapes import TensorSpec, shape_of, tensor_of

Size = int | str  # a number, or the name of one that varies
Point = tuple[int, ...]  # a value for each name of a pattern

LIST_LENGTH = 2
_OTHER_LIST_LENGTHS = (3, 4, 1, 5, 6, 7, 8)
_AXES = {1: ("n",), 2: ("rows", "cols"), 3: ("batch", "rows", "cols")}
_AXES |= {4: ("n", "c", "h", "w"), 5: ("n", "c", "d", "h", "w")}
# Round and unequal, so that most hosts accept them and no two shapes of a pattern look alike.
_USUAL = {1: (4096,), 2: (16, 256), 3: (4, 16, 128), 4: (2, 16, 8, 64), 5: (2, 16, 4, 8, 32)}
_MOST_GUESSES = 2000  # for each rank
_PER_COLUMN = re.compile("gamma|beta|weight|bias|scale", re.IGNORECASE)
_PER_ROW = re.compile("mean|rstd|variance", re.IGNORECASE)


class Slot(NamedTuple):
    """One tensor of a pattern."""

    shape: tuple[Size, ...]
    dtype: DType | None = None
    values: tuple[Size | float, ...] | Array | None = None


class Doubt(NamedTuple):
    """Why the operator may not be meant for a pattern's inputs."""

    reason: str
    codes: Sequence[str] | None = None  # of the findings that this may explain, if not all

    def about(self, code: str) -> str | None:
        return self.reason if self.codes is None or code in self.codes else None


@dataclass(frozen=True, eq=False)
class Pattern:
    slots: tuple[tuple[Slot, ...], ...]  # for each input parameter
    bounds: Mapping[str, tuple[int, int]]  # the least and most of each name
    doubt: Doubt | None = None

    def __str__(self) -> str:
        shapes = ([f"[{', '.join(map(str, slot.shape))}]" for slot in group] for group in self.slots)
        return ", ".join(
            "None" if not each else each[0] if len(each) == 1 else f"({', '.join(each)})" for each in shapes
        )

    def clipped(self, point: Sequence[int]) -> Point:
        return tuple(
            min(max(size, low), high) for size, (low, high) in zip(point, self.bounds.values(), strict=True)
        )

    def usual_points(self) -> list[Point]:
        """Where to try a host first. The later ones are for hosts that refuse the first."""
        count = len(self.bounds)
        usual = _USUAL.get(count, (4,) * count)
        others = [(*usual[:-1], last) for last in (32, 2048, 8, 1)] if count else []
        return list(dict.fromkeys(map(self.clipped, [usual, *others, (1,) * count])))

    def shapes(self, point: Point) -> list[tuple[int, ...]]:
        sizes: dict[Size, int] = dict(zip(self.bounds, point, strict=True))
        return [
            tuple(sizes.get(size) or _constant(size) for size in slot.shape)
            for group in self.slots
            for slot in group
        ]

    def elements(self, point: Point) -> int:
        """Of the largest input."""
        return max(map(math.prod, self.shapes(point)), default=0)

    def tensors(self, point: Point, dtypes: Sequence[DType]) -> Groups:
        sizes: dict[Size | float, int] = dict(zip(self.bounds, point, strict=True))
        shapes = iter(self.shapes(point))

        def tensor(slot: Slot, dtype: DType) -> Tensor:
            values: Any = slot.values
            if isinstance(values, tuple):
                values = np.array([sizes.get(value, value) for value in values]).astype(numpy_dtype(dtype))
            return Tensor(TensorSpec(next(shapes), dtype), None if values is None else values.tobytes())

        return tuple(
            tuple(tensor(slot, dtype) for slot in group)
            for group, dtype in zip(self.slots, dtypes, strict=True)
        )

    def with_shape(self, parameters: Sequence[int], shape: tuple[Size, ...]) -> "Pattern":
        groups = (
            tuple(slot._replace(shape=shape) if i in parameters else slot for slot in group)
            for i, group in enumerate(self.slots)
        )
        return replace(self, slots=tuple(groups))

    @property
    def has_values(self) -> bool:
        return any(slot.values is not None for group in self.slots for slot in group)

    def allows(self, dtypes: Sequence[DType]) -> bool:
        return all(
            slot.dtype in (None, dtype)
            for group, dtype in zip(self.slots, dtypes, strict=True)
            for slot in group
        )


def _constant(size: Size) -> int:
    return size if isinstance(size, int) else 0


def given_pattern(inputs: object, definition: Definition) -> Pattern:
    groups = calls.grouped(inputs, definition.inputs, "inputs")
    slots = tuple(tuple(_slot(value, f"inputs[{i}]") for value in group) for i, group in enumerate(groups))
    return unbounded(slots)


def bounded(patterns: Sequence[Pattern], dims: object) -> list[Pattern]:
    bounds = {name: ends for pattern in patterns for name, ends in pattern.bounds.items()}
    for name, value in mapping({} if dims is None else dims, "dims", bounds).items():
        ends = value if isinstance(value, list | tuple) else (value, value)
        if len(ends) != 2:
            raise TilingError(f"dims.{name}", f"must be a size, or the least and the most, not {show(value)}")
        low = whole(ends[0], f"dims.{name}", 0, limits.ELEMENTS)
        bounds[name] = low, whole(ends[1], f"dims.{name}", low, limits.ELEMENTS)
    return [replace(each, bounds={name: bounds[name] for name in each.bounds}) for each in patterns]


def unbounded(slots: tuple[tuple[Slot, ...], ...]) -> Pattern:
    every = [slot for group in slots for slot in group]
    sizes = [size for slot in every for size in slot.shape]
    values = [value for slot in every if isinstance(slot.values, tuple) for value in slot.values]
    names = (name for name in (*sizes, *values) if isinstance(name, str))
    return Pattern(slots, dict.fromkeys(names, (0, limits.ELEMENTS)))


def _slot(value: object, argument: str) -> Slot:
    if not isinstance(value, Mapping):
        spec = tensor_of(value, argument)
        return Slot(*spec, np.ascontiguousarray(value) if hasattr(value, "__array__") else None)
    if "shape" not in mapping(value, argument, ("shape", "dtype", "values")):
        raise TilingError(argument, f'must have a "shape", not {show(value)}')
    sizes = value["shape"]
    if isinstance(sizes, str) and re.search(r"(^|[\s,\[(])[^\W\d]", sizes):
        sizes = [
            int(word) if word.isdecimal() else word for word in re.findall(r"[^\s,\uff0c\[\]()]+", sizes)
        ]
    if isinstance(sizes, list | tuple):
        names = {i: size for i, size in enumerate(sizes) if isinstance(size, str) and size.isidentifier()}
        numbers = shape_of([1 if i in names else size for i, size in enumerate(sizes)], f"{argument}.shape")
        shape: tuple[Size, ...] = tuple(names.get(i, size) for i, size in enumerate(numbers))
    else:
        shape = shape_of(sizes, f"{argument}.shape")
    dtype = None if value.get("dtype") is None else dtype_of(value["dtype"], f"{argument}.dtype")
    values = value.get("values")
    if values is not None:
        count = math.prod(map(_constant, shape))
        if (
            not isinstance(values, list | tuple)
            or len(values) != count
            or not all(isinstance(v, int | float) for v in values)
        ):
            raise TilingError(
                f"{argument}.values", f"must be a flat list of numbers that fills {list(shape)}"
            )
        values = tuple(values)
    return Slot(shape, dtype, values)


def ranks_of(definition: Definition) -> list[int]:
    """In the order to try them. A format such as NCHW fixes the rank."""
    implied = DENSE_FORMATS[definition.signatures[0].formats[0]]
    return list(dict.fromkeys([implied or 2, 2, 1, 3, 4, 5]))


def smaller_shapes(axes: tuple[Size, ...]) -> list[tuple[Size, ...]]:
    """What often goes with an input of this shape: a weight, a scalar, a value for each row or channel."""
    shapes = [axes[-1:], (1,), axes[:-1], (*axes[:-1], 1), (), axes[1:2], axes[:1], (1, *axes[1:])]
    return [shape for shape in dict.fromkeys(shapes) if shape != axes]


Guesser = Callable[[int], Iterator[Pattern]]  # gives the patterns of a rank


def guessers(definition: Definition, with_optional: bool) -> Iterator[Guesser]:
    """The later ones are for a host that refuses every pattern of the first."""
    usual = partial(guesses, definition, with_optional=with_optional)
    yield usual
    if len(_data_inputs(definition)) > 1:  # the first may be a factor or a condition
        yield partial(usual, main=1)
    if any(each.is_list for each in definition.inputs):
        yield from (partial(usual, list_length=length) for length in _OTHER_LIST_LENGTHS)


def _data_inputs(definition: Definition) -> list[int]:
    return [i for i, each in enumerate(definition.inputs) if not each.values_read and not each.optional]


def guesses(
    definition: Definition, rank: int, with_optional: bool, main: int = 0, list_length: int = LIST_LENGTH
) -> Iterator[Pattern]:
    """The simplest first: all inputs alike, then those with the fewest kinds of shape.

    Of the required inputs whose values the host does not read, number `main` has every axis.
    """
    choices = [_choices(each, _AXES[rank], with_optional, list_length) for each in definition.inputs]
    if data := _data_inputs(definition):
        choices[data[main]] = choices[data[main]][:1]
    widest = max(map(len, choices), default=1)
    kinds = itertools.chain.from_iterable(
        itertools.combinations(range(1, widest), count) for count in range(4)
    )
    picks = (
        pick
        for others in kinds
        for pick in itertools.product(*([k for k in (0, *others) if k < len(each)] for each in choices))
        if {*others} <= {*pick}
    )
    for pick in itertools.islice(picks, _MOST_GUESSES):
        yield unbounded(tuple(each[k] for each, k in zip(choices, pick, strict=True)))


def surprises(definition: Definition, pattern: Pattern) -> int:
    """How many inputs do not have the shape that their names suggest."""
    axes, count = tuple(pattern.bounds), 0
    for parameter, group in zip(definition.inputs[1:], pattern.slots[1:], strict=True):
        if group and is_weight(parameter):
            count += group[0].shape not in (axes[-1:], axes[1:2])
        elif group and _PER_ROW.search(parameter.name):
            count += group[0].shape not in (axes[:-1], (*axes[:-1], 1), axes[1:2])
    return count


def is_weight(parameter: Parameter) -> bool:
    return bool(_PER_COLUMN.search(parameter.name))


def _choices(
    parameter: Parameter, axes: tuple[Size, ...], with_optional: bool, list_length: int
) -> list[tuple[Slot, ...]]:
    if parameter.optional and not with_optional:
        return [()]
    rank, count = len(axes), list_length if parameter.is_list else 1
    if parameter.values_read:
        # An axis, a count, a shape, a permutation or paddings.
        lists = [(rank - 1,), (1,), (0,), tuple(reversed(range(rank))), (1,) * rank, (1,) * 2 * rank, axes]
        if re.search("shape|size|dims", parameter.name, re.IGNORECASE):
            lists.insert(0, lists.pop())
        slots = [Slot((len(values),), None, values) for values in lists] + [Slot((), None, (1,))]
        slots += [Slot((rank, 2), None, (1,) * 2 * rank)]
    elif parameter.is_scalar or parameter.is_scalar_list:
        slots = [Slot((1 if parameter.is_scalar else list_length,))]
    else:
        shapes = (axes, *smaller_shapes(axes), (list_length,), (*axes[:-2], *axes[:-3:-1]))
        slots = [Slot(shape) for shape in dict.fromkeys(shapes)]  # the last is the right side of a product
    return [(slot,) * count for slot in slots]
