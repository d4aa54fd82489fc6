"""The vendor's operators that move elements. Their axes and sizes are often inputs, which are left out."""

import math
from collections.abc import Callable

from tiling.core import limits
from tiling.core.attrs import fold_name
from tiling.core.axes import axis_of, flag, integers, one_integer
from tiling.core.errors import TilingError, whole
from tiling.core.shapes import TensorSpec
from tiling.workloads.cases import infer
from tiling.workloads.cases.calls import Call

FILLS = {"zeroslike": 0, "oneslike": 1, "fills": None}


def _is_index(tensor: TensorSpec) -> bool:
    return tensor.dtype.is_int and tensor.shape in ((), (1,))


def _fill(call: Call) -> None:
    dtype: object
    if call.name in FILLS:
        shape, dtype = call.input()
    else:
        shape = call.take("dims", "shape")
        shape = call.output_shapes("shape")[0] if shape is None else shape
        dtype = call.inputs[1].dtype if len(call.inputs) == 2 else call.take_dtype("dtype")
    value = call.take("value", default=FILLS.get(call.name))
    if value is None:
        call.notes.append("value is not recorded; planned with 0")
    call.inputs, call.attrs = [], call.attrs | {"shape": shape, "dtype": dtype, "value": value}


def _transpose(call: Call) -> None:
    perm = call.take("perm", "dims")
    call.attrs["perm"] = (
        infer.permutation(call.input().shape, call.output_shapes("perm")[0]) if perm is None else perm
    )
    del call.inputs[1:]


def _concat(call: Call) -> None:
    at = {"concat": 0, "concatv2": -1}.get(call.vendor)  # where the axis is an input
    if at is not None and len(call.inputs) > 1 and _is_index(call.inputs[at]):
        joined = sum(tensor.elements for tensor in call.inputs)
        if not any(y.shape is not None and math.prod(y.shape) == joined for y in call.outputs):
            del call.inputs[at]
    axis = call.take("concat_dim", "axis", "dim")
    if axis is None:
        axis = infer.joined_axis([tensor.shape for tensor in call.inputs], call.output_shapes("axis")[0])
    call.attrs["axis"] = axis


def _split(call: Call) -> None:
    x = call.input(1 if call.vendor == "split" and len(call.inputs) == 2 and _is_index(call.input()) else 0)
    axis, count = call.take("split_dim", "axis", "dim"), call.take("num_split", "num_outputs")
    sizes, each = call.take("size_splits", "split_size", "split"), call.take("split_sections")
    if axis is None:
        axis = infer.joined_axis(call.output_shapes("axis"), x.shape)
    axis = axis_of(one_integer(axis, "attrs.axis"), x.shape)
    length = x.shape[axis]
    if each is not None:
        starts = range(0, length, whole(each, "attrs.splitSections", 1))
        sizes = [min(each, length - start) for start in starts[: limits.TENSORS + 1]]
    elif sizes is not None:  # -1 takes the rest
        sizes = integers(sizes, "attrs.size_splits", limits.TENSORS)
        sizes = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    elif count is None or call.vendor.startswith("splitv"):
        sizes = [shape[axis_of(axis, shape)] for shape in call.output_shapes("split")]
    call.inputs = [x]
    call.attrs |= {"axis": axis} | ({"num_outputs": count} if sizes is None else {"split": sizes})


def _gather(call: Call) -> None:
    if call.take("batch_dims"):
        raise TilingError("attrs.batch_dims", "gather has no batch dimensions; only 0 is planned")
    axis = call.take("axis", "dim", default=0 if call.vendor == "gather" and not call.profiled else None)
    if axis is None:
        axis = infer.gathered_axis(call.input(0).shape, call.input(1).shape, call.output_shapes("axis")[0])
    call.attrs["axis"] = axis
    del call.inputs[2:]


def _slice(call: Call) -> None:
    def given(*names: str) -> list[int]:
        if (value := call.take(*names)) is None:
            raise TilingError(f"attrs.{names[0]}", "is not recorded, and the output does not show it")
        return list(integers(value, f"attrs.{names[0]}"))

    starts, far = given("starts", "offsets", "begin"), 2**62
    if any(fold_name(name) == "size" for name in call.attrs):
        ends = [
            far if size == -1 else start + size for start, size in zip(starts, given("size"), strict=False)
        ]
    else:
        ends = given("ends", "end")
    steps = integers(call.take("strides", "steps", default=[1] * len(starts)), "attrs.strides")
    for name in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask"):
        if call.take(name):
            raise TilingError(f"attrs.{name}", "slice keeps the axes as they are; only 0 is planned")
    # A set bit stands for that end of the axis.
    for name, bounds, edge in (("begin_mask", starts, -far), ("end_mask", ends, far)):
        mask = one_integer(call.take(name, default=0), f"attrs.{name}")
        for i, step in enumerate(steps[: len(bounds)]):
            if mask >> i & 1:
                bounds[i] = edge if step > 0 else -edge
    del call.inputs[1:]
    call.attrs |= {"starts": starts, "ends": ends, "steps": steps}


def _expand(call: Call) -> None:
    """A size of -1 keeps the input's."""
    shape = call.take("shape", "size")
    sizes = call.output_shapes("shape")[0] if shape is None else integers(shape, "attrs.shape")
    call.attrs["shape"] = [1 if size == -1 else size for size in sizes]
    del call.inputs[1:]


def _tile(call: Call) -> None:
    x, repeats = call.input(), call.take("multiples", "repeats")
    if repeats is None:
        repeats = infer.repeats(x.shape, call.output_shapes("multiples")[0])
    counts = integers(repeats, "attrs.multiples")
    rank = max(len(counts), len(x.shape))
    call.inputs = [x._replace(shape=(1,) * (rank - len(x.shape)) + x.shape)]
    call.attrs["repeats"] = (1,) * (rank - len(counts)) + counts


def _pad(call: Call) -> None:
    """The vendor lists each axis's two ends together, and ONNX all the fronts first."""
    if not isinstance(given := call.take("paddings"), list):
        raise TilingError("attrs.paddings", "is not recorded, and the output does not show at which end")
    flat = [size for each in given for size in (each if isinstance(each, list) else [each])]
    sizes = integers(flat, "attrs.paddings", 2 * limits.RANK)
    paired = flag(call.take("paddings_contiguous", default=1), "attrs.paddings_contiguous")
    call.attrs["pads"] = sizes[::2] + sizes[1::2] if paired else sizes
    del call.inputs[1:2]
    if len(call.inputs) > 1:  # the attribute then only fixes the value of that tensor
        call.discard("constant_values")


RULES: dict[str, Callable[[Call], None]] = {
    "constant_of_shape": _fill,
    "transpose": _transpose,
    "concat": _concat,
    "split": _split,
    "gather": _gather,
    "slice": _slice,
    "expand": _expand,
    "tile": _tile,
    "pad": _pad,
}
