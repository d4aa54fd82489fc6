"""The vendor's operator calls as requests of ours.

Input orders, attribute names and defaults are those of the operator prototypes (`*_proto.h`) and the
`aclnn*.h` headers in hicann/ops-math.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from tiling import ops
from tiling.core import limits
from tiling.core.attrs import finite_number, fold_name
from tiling.core.axes import axis_of, integers, one_integer
from tiling.core.dtypes import FLOAT32, FLOATS
from tiling.core.errors import TilingError, show, whole
from tiling.core.shapes import TensorSpec
from tiling.graph.pointwise import POINTWISE
from tiling.workloads.cases import infer
from tiling.workloads.cases.calls import Call

# GE and ACL number their dtypes alike, and unlike ONNX.
_DTYPE_NUMBERS = {
    **dict(enumerate(("float32", "float16", "int8", "int32", "uint8"))),
    **dict(enumerate(("int16", "uint16", "uint32", "int64", "uint64", "float64", "bool"), 6)),
    **{16: "complex64", 17: "complex128", 27: "bfloat16", 33: "complex32"},
}

# Operators that are an expression of ours, with the names of the constant that {} stands for.
_FORMULAS = {
    "square": ("x0 * x0", ()),
    "squareddifference": ("(x0 - x1) * (x0 - x1)", ()),
    "adds": ("x0 + {}", ("value",)),
    "muls": ("x0 * {}", ("value", "other")),
    "axpy": ("x0 + x1 * {}", ("alpha",)),
}
_FILLS = {"zeroslike": 0, "oneslike": 1, "fills": None}

# Names that are no alias, since their inputs or attributes differ. None: the name misleads.
_OPERATORS: dict[str, str | None] = {
    **dict.fromkeys(_FORMULAS, "fused"),
    **dict.fromkeys(_FILLS, "constant_of_shape"),
    **dict.fromkeys(("sliced", "stridedslice", "stridedsliced", "stridedslicev2", "stridedslicev3"), "slice"),
    **dict.fromkeys(("aclnnsplittensor", "aclnnsplitwithsize"), "split"),
    **dict.fromkeys(("aclnnmax", "aclnnamax"), "reduce_max"),
    **dict.fromkeys(("aclnnmin", "aclnnamin"), "reduce_min"),
    **dict.fromkeys(("aclnnequal", "aclnngather", "aclnnadds", "aclnnslice"), None),
    "biasadd": "add",
    "aclnnmean": "reduce_mean",
    "aclnnswhere": "where",
    "aclnnindexselect": "gather",
    "aclnnpowtensorscalar": "pow",
    "aclnneqtensor": "equal",
    "aclnnnetensor": "not_equal",
    "aclnnlttensor": "less",
    "aclnnletensor": "less_or_equal",
    "aclnngttensor": "greater",
    "aclnngetensor": "greater_or_equal",
}


def operator_of(name: str) -> tuple[str, str]:
    """The vendor's name, folded, and the operator of ours that serves it."""
    if not name:
        raise TilingError("op", "missing; the row names no operator")
    folded = fold_name(unicodedata.normalize("NFKC", name[:200])).replace("aclnninplace", "aclnn")
    plain = folded.removeprefix("aclnn")
    if ours := _OPERATORS.get(folded, _OPERATORS.get(plain, plain)):
        try:
            return folded, ops.get(ours).name
        except TilingError:
            pass
    raise TilingError("op", f"{show(name)} is not among the operators; `ascend-tiling ops` lists them")


def translate(call: Call, formats: Iterable[str]) -> None:
    """Makes `call` a request of ours."""
    _check_formats(call, {name.strip().upper() for name in formats})
    call.discard("dynamic_shape", "is_contiguous", "N")  # settings of the test kit, and a count of inputs
    if rule := _RULES.get(call.op):
        rule(call)
    for attr in ops.get(call.op).attrs:
        if (value := call.take(attr.name, *attr.aliases)) is not None:
            call.attrs[attr.name] = value
        elif call.profiled and not rule and attr.default is not None:
            call.notes.append(f"{attr.name} is not recorded; planned with {attr.default}")


def _check_formats(call: Call, formats: set[str]) -> None:
    """In a blocked format, axes are not the shape's own. That is harmless if all tensors are alike."""
    blocked = sorted(name for name in formats if "FRACTAL" in name or "C0" in name)
    alike = len(formats) == 1 and len({tensor.shape for tensor in call.inputs}) == 1
    if blocked and not (alike and (call.op in POINTWISE or call.op == "fused")):
        raise TilingError("inputs", f"the format {show(blocked[0])} is blocked; {call.op} is planned for ND")


def _is_index(tensor: TensorSpec) -> bool:
    return tensor.dtype.is_int and tensor.shape in ((), (1,))


def _constant(call: Call, *names: str) -> int | float:
    """A number that the kernel needs and the split does not."""
    value = call.take(*names)
    if value is None:
        call.notes.append(f"{names[0]} is not recorded; planned with 2")
    return 2 if value is None else finite_number(value, f"attrs.{names[0]}")


def _dtype(call: Call, *names: str) -> Any:
    value = call.take(*names, default=call.output_dtype())
    if type(value) is int and value not in _DTYPE_NUMBERS:
        raise TilingError(f"attrs.{names[0]}", f"GE data type {show(value)} is not supported")
    return _DTYPE_NUMBERS[value] if type(value) is int else value


def _fuse(call: Call, expression: str) -> None:
    call.op, call.attrs["expr"] = "fused", expression
    call.notes.append(f"planned as {expression}")


def _formula(call: Call) -> None:
    if formula := _FORMULAS.get(call.vendor.removeprefix("aclnn")):
        expression, names = formula
        _fuse(call, expression.format(_constant(call, *names)) if names else expression)


def _align_bias(call: Call) -> None:
    """The bias runs along the channels, which are the second axis or the last."""
    x, bias = call.input(0).shape, call.input(1)
    first = str(call.take("data_format", default="NHWC")).upper().startswith("NC")
    if call.profiled and len(x) > 2:
        if x[1] == x[-1]:
            raise TilingError("attrs.data_format", f"is not recorded, and both NCHW and NHWC fit {list(x)}")
        first = x[1] == bias.elements
    if first:
        call.inputs[1] = bias._replace(shape=bias.shape + (1,) * (len(x) - 2))


def _arithmetic(call: Call) -> None:
    """The vendor widens a 16-bit float beside a float32, and its aclnn calls scale the second operand."""
    if call.vendor == "biasadd":
        _align_bias(call)
    dtypes = {tensor.dtype for tensor in call.inputs}
    mixed = len(dtypes) > 1 and dtypes <= set(FLOATS)
    alpha = finite_number(call.take("alpha", default=1), "attrs.alpha") if call.op in ("add", "sub") else 1
    if len(call.inputs) == 2 and (mixed or alpha != 1):
        a, b = (
            f"cast(x{i}, float32)" if mixed and tensor.dtype != FLOAT32 else f"x{i}"
            for i, tensor in enumerate(call.inputs)
        )
        _fuse(call, f"{call.op}({a}, {b}{'' if alpha == 1 else f' * {alpha}'})")


def _scaled(call: Call) -> None:
    """Exp, Log and Power apply to `scale * x + shift`, the first two with any base; -1 stands for e."""
    defaults = {"scale": 1, "shift": 0, "base": -1}
    scale, shift, base = (finite_number(call.take(n, default=v), f"attrs.{n}") for n, v in defaults.items())
    if base != -1 and (base <= 0 or base == 1 or call.op == "pow"):
        raise TilingError("attrs.base", f"{call.op} cannot have the base {base}")
    x = "x0" + f" * {scale}" * (scale != 1) + f" + {shift}" * (shift != 0)
    if call.op == "pow":
        power = call.take(
            "exponent", "power", default=1 if call.vendor == "power" and not call.profiled else None
        )
        if power is None:
            raise TilingError("attrs.exponent", "is a tensor or is not recorded; pow takes a constant")
        del call.inputs[1:]
        if x == "x0":
            call.attrs["exponent"] = power
        else:
            _fuse(call, f"pow({x}, {finite_number(power, 'attrs.power')})")
    elif base != -1:
        _fuse(call, (f"exp(({x}) * {{}})" if call.op == "exp" else f"log({x}) / {{}}").format(math.log(base)))
    elif x != "x0":
        _fuse(call, f"{call.op}({x})")


def _cast(call: Call) -> None:
    call.attrs["to"] = _dtype(call, "dst_type", "dtype", "to")


def _clip(call: Call) -> None:
    if len(call.inputs) > 1:  # the attributes then only fix the values of those tensors
        call.discard("clip_value_min", "clip_value_max")
    elif not call.attrs:
        raise TilingError("attrs", "the bounds of the clip are not recorded")
    else:
        call.attrs |= {name: call.take(name, f"clip_value_{name}") for name in ("min", "max")}


def _where(call: Call) -> None:
    condition = call.input(0)
    if call.vendor == "select" and condition.elements > 1 and len(condition.shape) < len(call.input(1).shape):
        raise TilingError("inputs", "Select is planned for a condition of its inputs' rank; see SelectV2")


def _fill(call: Call) -> None:
    name = call.vendor.removeprefix("aclnn")
    if name in _FILLS:
        shape, dtype = call.input()
    else:
        shape = call.take("dims", "shape")
        shape = call.output_shapes("shape")[0] if shape is None else shape
        dtype = call.inputs[1].dtype if len(call.inputs) == 2 else _dtype(call, "dtype")
    value = call.take("value", default=_FILLS.get(name))
    if value is None:
        call.notes.append("value is not recorded; planned with 0")
    call.inputs, call.attrs = [], call.attrs | {"shape": shape, "dtype": dtype, "value": value}


def _reduce(call: Call) -> None:
    axes, keep = call.take("axes", "axis", "dim", "dims"), call.take("keep_dims", "keepdim")
    aclnn = call.vendor.startswith("aclnn")  # there, no axes means all; to a kernel it means none
    noop = call.take("noop_with_empty_axes", default=not aclnn)
    if aclnn:
        call.discard("dtype")  # the output's, which is compared later
    if axes is None:
        axes, kept = infer.reduced_axes(call.input().shape, call.output_shapes("axes")[0])
        keep, noop = kept if keep is None else keep, True
    del call.inputs[1:]
    call.attrs |= {"axes": axes, "keepdims": keep or 0, "noop_with_empty_axes": noop if axes == [] else 0}


def _softmax(call: Call) -> None:
    call.attrs["axis"] = call.take("axes", "axis", "dim")
    if call.profiled and len(call.input().shape) > 1:
        raise TilingError("attrs.axis", "is not recorded, and the output of a softmax does not show it")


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
    call.discard("validate_indices", "negative_index_support")
    axis = call.take("axis", "dim", default=0 if call.vendor == "gather" and not call.profiled else None)
    if axis is None:
        axis = infer.gathered_axis(call.input(0).shape, call.input(1).shape, call.output_shapes("axis")[0])
    call.attrs["axis"] = axis
    del call.inputs[2:]


def _topk(call: Call) -> None:
    x, k, axis = call.input(), call.take("k"), call.take("dim", "axis", default=None if call.profiled else -1)
    call.discard("indices_dtype")  # the output's, which is compared later
    if axis is None:
        axis = infer.changed_axis(x.shape, call.output_shapes("axis")[0])
        call.notes.append("largest is not recorded; planned with 1")
    if k is None:
        y = call.output_shapes("k")[0]
        k = y[axis_of(one_integer(axis, "attrs.axis"), y)]
    call.inputs, call.attrs = [x], call.attrs | {"k": k, "axis": axis}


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


_RULES: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("add", "sub", "mul", "div"), _arithmetic),
    **dict.fromkeys(("exp", "log", "pow"), _scaled),
    **dict.fromkeys(("reduce_sum", "reduce_mean", "reduce_max", "reduce_min"), _reduce),
    "fused": _formula,
    "cast": _cast,
    "real": lambda call: call.discard("Tout"),  # the output's dtype, which is compared later
    "clip": _clip,
    "where": _where,
    "constant_of_shape": _fill,
    "softmax": _softmax,
    "transpose": _transpose,
    "concat": _concat,
    "split": _split,
    "gather": _gather,
    "topk": _topk,
    "slice": _slice,
}
