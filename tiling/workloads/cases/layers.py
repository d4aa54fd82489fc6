"""The vendor's norms, gates, rotary embedding and matrix products."""

from collections.abc import Callable

from tiling.core.attrs import finite_number
from tiling.core.axes import flag, integers, one_integer
from tiling.core.errors import TilingError, show, whole
from tiling.workloads.cases import infer
from tiling.workloads.cases.calls import Call, Recorded

_TRANSPOSES = {
    "transA": ("transpose_x1", "adj_x1", "transpose_a", "transA"),
    "transB": ("transpose_x2", "adj_x2", "transpose_b", "transB"),
}


def _epsilon(call: Call, default: float) -> int | float:
    return finite_number(call.take_or_assume(default, "epsilon", "eps"), "attrs.epsilon")


def _layer_norm(call: Call) -> None:
    """An aclnn call has its normalized shape as an attribute."""
    if (shape := call.take("normalized_shape")) is not None and call.op == "layer_norm":
        call.op, call.attrs["begin_norm_axis"] = (
            "layer_norm_v3",
            -len(integers(shape, "attrs.normalizedShape")),
        )
    if call.profiled:
        call.notes.append("epsilon is not recorded; planned with the default")


def _add_layer_norm(call: Call) -> None:
    """The sum is an output only if `additional_output` says so, but a file lists it anyway."""
    if not flag(call.take_or_assume(call.profiled, "additional_output"), "attrs.additional_output"):
        del call.outputs[3:]
        written = ""
    else:
        written = ", h"
    axis, epsilon = -len(call.input(2).shape), _epsilon(call, 1e-5)
    norm = f"layer_normalization(h, x2, x3, {axis}, {epsilon}, num_outputs=3)"
    call.fuse(
        f"h = x0 + x1{' + x4' * (len(call.inputs) > 4)}; y, mean, rstd = {norm}; y, mean, rstd{written}"
    )


def _add_rms_norm_cast(call: Call) -> None:
    norm = f"add_rms_norm(x0, x1, x2, {_epsilon(call, 1e-6)})"
    call.fuse(f"y, rstd, h = {norm}; cast(cast(y, {call.input().dtype}), float32), y, rstd, h")


def _groups(call: Call) -> int:
    """A profile shows them in the shape of the mean."""
    if (groups := call.take("num_groups", "group")) is None:
        shapes = call.output_shapes("num_groups")
        groups = shapes[1][-1] if len(shapes) > 1 and len(shapes[1]) == 2 else None
    return whole(groups, "attrs.num_groups", 1)


def _group_norm(call: Call) -> None:
    call.attrs |= {
        "num_groups": _groups(call),
        "epsilon": _epsilon(call, 1e-4 if call.op == "group_norm" else 1e-5),
    }


def _is_channels_last(call: Call, default: str) -> bool:
    """By the attribute, else by the first input's format, else by the axis that is as long as the scale."""
    layouts = [call.take("data_format"), *(name for name in call.formats[:1] if name != "ND")]
    if layout := next(filter(None, layouts), None if call.profiled else default):
        return str(layout).upper().endswith("C")
    x, channels = call.input(0).shape, call.input(1).elements
    if len(x) > 2 and x[1] == x[-1]:
        raise TilingError("attrs.data_format", f"is not recorded, and both NCHW and NHWC fit {list(x)}")
    return x[-1:] == (channels,)


def _batch_norm(call: Call) -> None:
    """BatchNorm and BatchNormV3 list their statistics as outputs, even in inference."""
    first = call.name == "batchnorm" and not call.vendor.startswith("aclnn")
    if call.name != "bninfer":
        training = call.take("is_training", "training", default=None if call.profiled else 1)
        if training is None or flag(training, "attrs.is_training"):
            raise TilingError("attrs.is_training", "is not recorded as false; only inference is planned")
        call.discard("exponential_avg_factor", "momentum")
        call.notes.append("planned without the outputs for the statistics")
        del call.outputs[1:]
    call.attrs["axis"] = -1 if _is_channels_last(call, "NHWC" if first else "NCHW") else 1
    call.attrs["epsilon"] = _epsilon(call, 1e-4 if first else 1e-5)


def _swiglu(call: Call) -> None:
    x, axis = call.input(), call.take("dim", "axis", default=None if call.profiled else -1)
    if call.outputs[:1] == [Recorded(*x)] and axis is not None:
        call.notes.append("the file gives the output the input's shape, but it is half as large")
        call.outputs[0] = Recorded(None, x.dtype)
    call.attrs["axis"] = infer.changed_axis(x.shape, call.output_shapes("axis")[0]) if axis is None else axis


def _rotary(call: Call) -> None:
    """Unlike ONNX's, the vendor's tables are as wide as a head."""
    mode = one_integer(call.take_or_assume(0, "mode"), "attrs.mode") if call.name != "rotarymul" else 0
    if mode not in (0, 1):
        raise TilingError("attrs.mode", f"only 0 (halves) and 1 (neighbours) are planned, not {show(mode)}")
    shape = call.input().shape
    if mode == 0:
        call.fuse("a, b = split(x0, 2, -1); x0 * x1 + concat([-b, a], -1) * x2")
        return
    x, cos, sin = (f"reshape(x{i}, {[0] * (len(call.input(i).shape) - 1) + [-1, 2]})" for i in range(3))
    call.fuse(f"a, b = split({x}, 2, -1); reshape({x} * {cos} + concat([-b, a], -1) * {sin}, {list(shape)})")


def _matmul(call: Call) -> None:
    if call.name == "addmm":  # the bias comes first
        call.inputs = [call.input(1), call.input(2), call.input(0)]
    flags = {name: call.take(*names) for name, names in _TRANSPOSES.items()}
    if call.profiled:
        first, *others = infer.transposes(
            call.input(0).shape, call.input(1).shape, call.output_shapes("transA")[0]
        )
        flags = dict(zip(flags, first, strict=True))
        if others:
            call.notes.append(f"the transposes are not recorded, and several fit; planned with {flags}")
    call.attrs |= flags
    if call.output_dtype():
        call.attrs["output_dtype"] = call.output_dtype()


# Operators of the vendor's that are planned as an expression.
EXPRESSIONS: dict[str, Callable[[Call], None]] = {
    "addlayernorm": _add_layer_norm,
    "addrmsnormcast": _add_rms_norm_cast,
    "rotarymul": _rotary,
    "rotarypositionembedding": _rotary,
}
RULES: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("layer_norm", "layer_norm_v4"), _layer_norm),
    **dict.fromkeys(("group_norm", "group_norm_v2"), _group_norm),
    "batch_normalization": _batch_norm,
    "swiglu": _swiglu,
    "matmul": _matmul,
}
