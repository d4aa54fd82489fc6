"""The normalizations: ONNX's, and the vendor's where they have other outputs."""

from functools import partial
from typing import NamedTuple

from tiling.core import limits
from tiling.core.attrs import Attr, choice_attr, number_attr
from tiling.core.axes import axis_attr, axis_of, flag_attr, integer_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT32, INT64, DType, onnx_dtype
from tiling.core.errors import TilingError, Unsupported, whole
from tiling.graph.composed import axes_from, composed, shape_of, spread_over
from tiling.graph.graph import Graph, Node, Term, is_tensor, tensor
from tiling.graph.reshapes import reshaped
from tiling.graph.sizes import Dims, product


class Normalized(NamedTuple):
    """The result, and the statistics, whose reduced axes have size 1."""

    y: Node
    mean: Node
    variance: Node
    rstd: Node


def _affine(g: Graph, x: Node, normalized: Node, scale: Term | None, bias: Term | None = None) -> Node:
    """The result has the type of `x`, whatever those of the scale and the bias."""
    for op, term, role in (("mul", scale, "scale"), ("add", bias, "bias")):
        if term is not None:
            normalized = g.call(op, normalized, spread_over(g, x, term, role))
    return g.typed(normalized, x.dtype)


def _standardized(
    g: Graph, x: Node, axes: range | list[int], epsilon: Term, scale: Term | None, bias: Term | None
) -> Normalized:
    """The variance is that of the centred values, since a difference of two means would cancel."""
    mean = g.call("reduce_mean", x, axes=axes)
    centred = g.call("sub", x, mean)
    variance = g.call("reduce_mean", g.call("mul", centred, centred), axes=axes)
    rstd = g.call("rsqrt", g.call("add", variance, epsilon))
    return Normalized(_affine(g, x, g.call("mul", centred, rstd), scale, bias), mean, variance, rstd)


def _root_mean_square(g: Graph, x: Node, axes: range, epsilon: Term, scale: Term) -> list[Node]:
    """The result, and in float32 the factor for each row."""
    rstd = g.call("rsqrt", g.call("add", g.call("reduce_mean", g.call("mul", x, x), axes=axes), epsilon))
    return [_affine(g, x, g.call("mul", x, rstd), scale), g.typed(rstd, FLOAT32)]


def _axes_of_scale(g: Graph, x: Node, scale: Term) -> range:
    rank = len(scale.shape) if isinstance(scale, Node) else 1
    return axes_from(g, x, -max(min(rank, len(x.shape)), 1), "inputs")


def _layer_normalization(
    g: Graph,
    x: Node,
    scale: Term,
    bias: Term | None = None,
    *,
    axis: int,
    epsilon: Term,
    stash_type: DType,
    num_outputs: int,
) -> list[Node]:
    y, mean, _, rstd = _standardized(g, x, axes_from(g, x, axis), epsilon, scale, bias)
    return [y, g.typed(mean, stash_type), g.typed(rstd, stash_type)][:num_outputs]


def _layer_norm(
    third: str,
    g: Graph,
    x: Node,
    gamma: Term,
    beta: Term,
    begin_norm_axis: int | None,
    begin_params_axis: int | None,
    epsilon: Term,
) -> list[Node]:
    """The vendor's defaults of 0 suit only a gamma with all axes, so gamma decides if neither is given."""
    axes = _axes_of_scale(g, x, gamma)
    if (begin_norm_axis, begin_params_axis) != (None, None):
        axes = axes_from(g, x, begin_norm_axis or 0, "attrs.begin_norm_axis")
    found = _standardized(g, x, axes, epsilon, gamma, beta)
    dtype = gamma.dtype if isinstance(gamma, Node) and is_tensor(gamma) else x.dtype
    return [found.y, g.typed(found.mean, dtype), g.typed(getattr(found, third), dtype)]


def _layer_norm_v4(
    g: Graph,
    x: Node,
    normalized_shape: Term,
    gamma: Term | None = None,
    beta: Term | None = None,
    *,
    epsilon: Term,
) -> list[Node]:
    """The second input lists the last sizes of `x`, so its length says all, and it is not read."""
    length = product(tensor(normalized_shape, (INT32, INT64), " as normalized_shape").shape)
    g.sizes.equate(length, count := g.sizes.value(length))
    if not 1 <= count <= len(x.shape):
        reason = (
            f"normalized_shape must list 1 to {len(x.shape)} sizes of {list(shape_of(g, x))}, not {count:,}"
        )
        raise TilingError("inputs", reason)
    y, mean, _, rstd = _standardized(g, x, axes_from(g, x, -count), epsilon, gamma, beta)
    return [y, g.typed(mean, FLOAT32), g.typed(rstd, FLOAT32)]


def _rms_normalization(g: Graph, x: Node, scale: Term, axis: int, epsilon: Term, stash_type: DType) -> Node:
    return _root_mean_square(g, x, axes_from(g, x, axis), epsilon, scale)[0]


def _rms_norm(g: Graph, x: Node, gamma: Term, epsilon: Term, axis: int | None) -> list[Node]:
    axes = _axes_of_scale(g, x, gamma) if axis is None else axes_from(g, x, axis)
    return _root_mean_square(g, x, axes, epsilon, gamma)


def _add_rms_norm(g: Graph, x1: Node, x2: Term, gamma: Term, epsilon: Term, axis: int | None) -> list[Node]:
    total = g.call("add", x1, tensor(x2, FLOATS))
    return [*_rms_norm(g, total, gamma, epsilon, axis), total]


def _per_channel(g: Graph, term: Term, role: str, *shapes: Dims) -> Node:
    """A 1-D operand, in the first of these shapes that has as many elements."""
    node = tensor(term, FLOATS, f" as its {role}")
    for shape in shapes:
        if len(node.shape) == 1 and g.sizes.equate(node.shape[0], product(shape)):
            return reshaped(g, node, shape)
    wanted = f"[{g.sizes.value(product(shapes[0]))}], a value for each channel"
    raise TilingError("inputs", f"the {role} must have the shape {wanted}, not {list(shape_of(g, node))}")


def _grouped(g: Graph, x: Node, scale: Term, bias: Term, groups: int, epsilon: Term) -> Normalized:
    """Before opset 21, ONNX has a scale and a bias for each group."""
    if len(x.shape) < 2:
        raise TilingError("inputs", f"the first input is [batch, channels, ...], not {list(shape_of(g, x))}")
    batch, channels, *rest = x.shape
    if not g.sizes.holds(channels % groups < 1):
        reason = f"{g.sizes.value(channels):,} channels cannot be cut into {groups:,} equal groups"
        raise TilingError("attrs.num_groups", reason)
    members = g.sizes.derived(channels // groups)
    shapes = (groups, members, 1), (groups, 1, 1)
    scale, bias = _per_channel(g, scale, "scale", *shapes), _per_channel(g, bias, "bias", *shapes)
    y, *statistics = _standardized(
        g, reshaped(g, x, (batch, groups, members, product(rest))), [2, 3], epsilon, scale, bias
    )
    return Normalized(reshaped(g, y, x.shape), *(reshaped(g, each, (batch, groups)) for each in statistics))


def _group_normalization(
    g: Graph, x: Node, scale: Term, bias: Term, num_groups: int, epsilon: Term, stash_type: DType
) -> Node:
    return _grouped(g, x, scale, bias, num_groups, epsilon).y


def _group_norm(
    third: str,
    g: Graph,
    x: Node,
    gamma: Term,
    beta: Term,
    num_groups: int,
    epsilon: Term,
    data_format: str,
    is_training: int,
) -> list[Node]:
    found = _grouped(g, x, gamma, beta, num_groups, epsilon)
    return [found.y, found.mean, getattr(found, third)]


def _batch_normalization(
    g: Graph, x: Node, *others: Term, epsilon: Term, momentum: Term, training_mode: int, axis: int
) -> list[Node]:
    """A 1-D input has one channel."""
    place = 1 if len(x.shape) == axis == 1 else axis_of(axis, shape_of(g, x))
    shape = (*x.shape[place : place + 1], *[1] * (len(x.shape) - place - 1))
    roles = ("scale", "bias", "mean", "variance")
    scale, bias, mean, variance = (_per_channel(g, *pair, shape) for pair in zip(others, roles, strict=True))
    if not training_mode:
        factor = g.call("div", scale, g.call("sqrt", g.call("add", variance, epsilon)))
        return [_affine(g, x, g.call("sub", x, mean), factor, bias)]
    axes = [each for each in range(len(x.shape)) if each != place]
    found, running = _standardized(g, x, axes, epsilon, scale, bias), []
    for old, new in ((mean, found.mean), (variance, found.variance)):
        mixed = g.call("add", g.call("mul", old, momentum), g.call("mul", new, g.call("sub", 1, momentum)))
        running.append(reshaped(g, g.typed(mixed, old.dtype), (product(shape),)))
    return [found.y, *running]


def _epsilon(default: float) -> Attr:
    return number_attr("epsilon", "added to the variance or the mean square", default, "eps")


def _stash_type(value: object, argument: str) -> DType:
    if (dtype := onnx_dtype(value, argument)) not in FLOATS:
        raise Unsupported(argument, f"the statistics are worked out in float32, so this cannot be {dtype}")
    return dtype


_STASH = Attr(
    "stash_type", "dtype", _stash_type, "the statistics' type as outputs; all sums are float32", FLOAT32
)
_AXIS = axis_attr("the first of the axes that are normalized together", -1)
_RMS_NORM = (
    _epsilon(1e-6),
    integer_attr("axis", "the first normalized axis; as gamma has it if not given", None),
)
_BEGIN = (
    integer_attr("begin_norm_axis", "the first normalized axis; as gamma has it if not given", None, "axis"),
    integer_attr("begin_params_axis", "the first axis of gamma and beta, which their shapes say too", None),
)
_GROUPS = Attr(
    "num_groups", "integer", lambda v, at: whole(v, at, 1, limits.ELEMENTS), "of channels", required=True
)
_GROUP_NORM = (
    choice_attr(
        "data_format", "as in the vendor's kernel, the channels are axis 1 in any case", "NCHW", "NHWC", "ND"
    ),
    flag_attr("is_training", "has no effect", 1),
)
TWO, THREE = (2, 2), (3, 3)

NORMS = (
    composed(
        "layer_normalization",
        "(x - mean) / sqrt(variance + epsilon) * scale + bias, over the last axes",
        _layer_normalization,
        _AXIS,
        _epsilon(1e-5),
        _STASH,
        Attr("num_outputs", "integer", lambda v, at: whole(v, at, 1, 3), "2 adds Mean, and 3 InvStdDev", 1),
        inputs=(2, 3),
    ),
    composed(
        "layer_norm",
        "The vendor's layer normalization: y, mean and variance",
        partial(_layer_norm, "variance"),
        *_BEGIN,
        _epsilon(1e-7),
        inputs=THREE,
    ),
    composed(
        "layer_norm_v3",
        "The vendor's layer normalization: y, mean and rstd",
        partial(_layer_norm, "rstd"),
        *_BEGIN,
        _epsilon(1e-5),
        inputs=THREE,
    ),
    composed(
        "layer_norm_v4",
        "The vendor's layer normalization of x, normalized_shape, gamma and beta: y, mean and rstd",
        _layer_norm_v4,
        _epsilon(1e-5),
        inputs=(2, 4),
    ),
    composed(
        "rms_normalization",
        "x / sqrt(mean(x * x) + epsilon) * scale, over the last axes",
        _rms_normalization,
        _AXIS,
        _epsilon(1e-5),
        _STASH,
        inputs=TWO,
    ),
    composed("rms_norm", "The vendor's RMS normalization: y and rstd", _rms_norm, *_RMS_NORM, inputs=TWO),
    composed(
        "add_rms_norm",
        "RMS normalization of x1 + x2: y, rstd and the sum",
        _add_rms_norm,
        *_RMS_NORM,
        inputs=THREE,
    ),
    composed(
        "group_normalization",
        "Normalizes each group of channels of each sample",
        _group_normalization,
        _GROUPS,
        _epsilon(1e-5),
        _STASH,
        inputs=THREE,
    ),
    composed(
        "group_norm",
        "The vendor's group normalization: y, mean and variance",
        partial(_group_norm, "variance"),
        _GROUPS,
        _epsilon(1e-4),
        *_GROUP_NORM,
        inputs=THREE,
    ),
    composed(
        "group_norm_v2",
        "The vendor's group normalization: y, mean and rstd",
        partial(_group_norm, "rstd"),
        _GROUPS,
        _epsilon(1e-5),
        *_GROUP_NORM,
        inputs=THREE,
    ),
    composed(
        "batch_normalization",
        "(x - mean) / sqrt(variance + epsilon) * scale + bias, with those four given for each channel",
        _batch_normalization,
        _epsilon(1e-5),
        number_attr("momentum", "in training, the weight of the given mean and variance", 0.9),
        flag_attr(
            "training_mode", "1 uses the batch's own statistics, and adds the running ones as outputs", 0
        ),
        axis_attr("the axis of the channels", 1),
        inputs=(5, 5),
        aliases=("BNInfer", "BatchNorm", "BatchNormV3"),
    ),
)
