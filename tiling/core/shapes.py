"""Shapes and tensors, and the ways people write them."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from platform_profiles.errors import integer, is_symbolic
from tiling.core import limits
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, mapping, show

Shape = tuple[int, ...]


class TensorSpec(NamedTuple):
    """The shape and dtype of a dense tensor."""

    shape: Shape
    dtype: DType

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.elements * self.dtype.itemsize

    def to_dict(self) -> dict[str, Any]:
        return {"shape": list(self.shape), "dtype": str(self.dtype)}

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def _parse(text: str, argument: str) -> list[int]:
    # NFKC turns the full-width commas, brackets and digits of a Chinese keyboard into ASCII.
    body = unicodedata.normalize("NFKC", text[:2000]).strip().strip("\"'").strip()
    if ";" in body:
        raise TilingError(argument, f"{show(text)} holds several tensors; give each as an input of its own")
    body = re.sub(r"^torch\.Size\((.*)\)$", r"\1", body)
    if body[:1] + body[-1:] in ("[]", "()", "{}"):
        body = body[1:-1].strip()
        if not body:
            return []
    parts = re.split(r"\s*[,xX*\u00d7\u3001]\s*|\s+", body.removesuffix(",").strip())
    if len(text) > 2000 or not all(re.fullmatch("-?[0-9]+", part) for part in parts):
        accepted = "8,2048 or [8, 2048] or 8x2048, and [] for a scalar"
        raise TilingError(argument, f"cannot read {show(text)} as a shape of whole numbers; write {accepted}")
    if any(re.fullmatch("0[0-9]{2}", part) for part in parts):
        raise TilingError(argument, f"{show(text)} seems to group digits; a comma separates dimensions here")
    return [int(part) for part in parts]


def _dimension(value: Any, argument: str) -> int:
    if is_symbolic(value):
        reason = f"the size {show(value)} is symbolic, and a tiling is for one real size"
        raise TilingError(argument, f"{reason}; plan when it is known, or fix it yourself with int()")
    size = integer(value)
    if size is None:
        raise TilingError(argument, f"a dimension must be a whole number of 0 or more, not {show(value)}")
    if size < 0:
        meaning = {-1: "marks an unknown dimension", -2: "marks an unknown rank"}.get(size, "is negative")
        raise TilingError(argument, f"{show(size)} {meaning}; a tiling needs the real size, 0 or more")
    return size


def usual_elements(value: object) -> int:
    """The element count of a list or tuple of positive ints within the limits, and 0 for anything else."""
    if (type(value) is not list and type(value) is not tuple) or len(value) > limits.RANK:
        return 0
    elements = 1
    for size in value:
        if type(size) is not int or size < 1 or (elements := elements * size) > limits.ELEMENTS:
            return 0
    return elements


def shape_of(value: Any, argument: str = "shape") -> Shape:
    """The shape for a sequence of sizes, one size, or text such as "8,2048"."""
    if usual_elements(value):
        return tuple(value)
    if not isinstance(value, list | tuple):
        if isinstance(value, str):
            value = _parse(value, argument)
        elif getattr(value, "ndim", None) == 1 or isinstance(value, Sequence):
            if isinstance(value, bytes | bytearray):
                raise TilingError(argument, f"must be a list of sizes, not {show(value)}")
        elif hasattr(value, "__index__"):
            value = (value,)
        else:
            raise TilingError(argument, f"must be a list of sizes such as [8, 2048], not {show(value)}")
    try:
        rank = len(value)
    except OverflowError:  # a range can be longer than `len` can say
        raise TilingError(argument, f"the rank is far above the limit of {limits.RANK}") from None
    if rank > limits.RANK:
        raise TilingError(argument, f"rank {rank:,} is above the limit of {limits.RANK}")
    shape = tuple([d if type(d) is int and d >= 0 else _dimension(d, argument) for d in value])
    if shape and (max(shape) > limits.ELEMENTS or math.prod(shape) > limits.ELEMENTS):
        limit = f"2^48 ({limits.ELEMENTS:,}) elements"
        raise TilingError(argument, f"{show(list(shape))} is above the limit of {limit}")
    return shape


def tensor_of(value: Any, argument: str) -> TensorSpec:
    """The tensor for `{"shape", "dtype"}`, or for anything that has those two attributes."""
    if isinstance(value, Mapping):
        mapping(value, argument, ("shape", "dtype"))
        if len(value) == 2:
            shape, dtype = value["shape"], value["dtype"]
            return TensorSpec(shape_of(shape, f"{argument}.shape"), dtype_of(dtype, f"{argument}.dtype"))
    elif hasattr(value, "shape") and hasattr(value, "dtype"):
        return TensorSpec(
            shape_of(value.shape, f"{argument}.shape"), dtype_of(value.dtype, f"{argument}.dtype")
        )
    raise TilingError(argument, f'must have a "shape" and a "dtype", not {show(value)}')


def tensors_of(values: Any, argument: str) -> tuple[TensorSpec, ...]:
    if not isinstance(values, list | tuple) or isinstance(values, TensorSpec):
        raise TilingError(argument, f'must be a list of {{"shape", "dtype"}}, not {show(values)}')
    if len(values) > limits.TENSORS:
        raise TilingError(argument, f"{len(values):,} tensors are above the limit of {limits.TENSORS:,}")
    return tuple([tensor_of(value, f"{argument}[{i}]") for i, value in enumerate(values)])


def is_strided(value: object) -> bool:
    """Whether a framework's tensor says that its elements do not lie densely, in row-major order."""
    if callable(is_contiguous := getattr(value, "is_contiguous", None)):
        return not is_contiguous()
    return not getattr(getattr(value, "flags", None), "c_contiguous", True)
