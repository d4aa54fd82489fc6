"""An operator for each normalization, for the other layers of a model, and for Expand, Tile and Pad."""

from collections.abc import Callable, Sequence

from tiling.core.axes import axis_of
from tiling.core.dtypes import INT32
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import TensorSpec
from tiling.graph.graph import Function, Graph, Node
from tiling.graph.layers import LAYERS
from tiling.graph.norms import NORMS
from tiling.graph.repetition import REPETITIONS
from tiling.graph.statistics import STATISTICS
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator, Tensors
from tiling.ops.refusals import check_dtype

Shorthand = Callable[[TensorSpec, FrozenDict], TensorSpec]  # an input that goes with the first


def _whole(x: TensorSpec, attrs: FrozenDict) -> TensorSpec:
    return x


def _row(x: TensorSpec, attrs: FrozenDict) -> TensorSpec:
    axis = next((attrs[name] for name in ("axis", "begin_norm_axis") if attrs.get(name) is not None), -1)
    return x._replace(shape=x.shape[axis:])


def _one_size(x: TensorSpec, attrs: FrozenDict) -> TensorSpec:
    return TensorSpec((1,), INT32)


def _channels(x: TensorSpec, attrs: FrozenDict) -> TensorSpec:
    shape = x.shape
    return x._replace(shape=(shape[axis_of(attrs.get("axis", 1), shape)],) if len(shape) > 1 else (1,))


def _angles(x: TensorSpec, attrs: FrozenDict) -> TensorSpec:
    shape = x.shape
    if len(shape) not in (3, 4):
        return x
    head = shape[-1] // (max(attrs["num_heads"], 1) if len(shape) == 3 else 1)
    return x._replace(shape=(shape[0], shape[-2], (attrs["rotary_embedding_dim"] or head) // 2))


# The inputs of each operator that has more than `x`. Those with a shorthand are given by `shape` and `dtype`.
_INPUTS: dict[str, dict[str, Shorthand | None]] = {
    **{
        name: {"x": _whole, "gamma": _row, "beta": _row}
        for name in ("layer_normalization", "layer_norm", "layer_norm_v3")
    },
    "layer_norm_v4": {"x": _whole, "normalized_shape": _one_size, "gamma": _row, "beta": _row},
    **{name: {"x": _whole, "gamma": _row} for name in ("rms_normalization", "rms_norm")},
    "add_rms_norm": {"x1": _whole, "x2": _whole, "gamma": _row},
    **{
        name: {"x": _whole, "gamma": _channels, "beta": _channels}
        for name in ("group_normalization", "group_norm", "group_norm_v2")
    },
    "batch_normalization": {"x": _whole, **dict.fromkeys(("scale", "offset", "mean", "variance"), _channels)},
    "rotary_embedding": {"x": _whole, "cos_cache": _angles, "sin_cache": _angles, "position_ids": None},
    "swiglu": {"x": _whole, "value": None},
    "dynamic_quant": {"x": _whole, "smooth_scales": None},
    "pad": {"x": _whole, "constant_value": None},
}


def _operator(f: Function) -> Operator:
    inputs = _INPUTS.get(f.name, {"x": _whole})

    def describe(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
        check_dtype(f.name, g.inputs[0].dtype, f.dtypes)
        g.input_names = list(inputs)[: len(g.inputs)]
        numbers = [name for name in ("epsilon", "alpha") if name in attrs]
        numbers += ["momentum"] * attrs.get("training_mode", 0)
        outputs = g.called(f, g.inputs, g.attributes(attrs, numbers))
        assert isinstance(outputs, Node | list)
        return outputs if isinstance(outputs, list) else [outputs]

    def shorthand(x: TensorSpec, attrs: FrozenDict) -> Tensors:
        return tuple(spec(x, attrs) for spec in inputs.values() if spec)

    return Operator(
        f.name, f.summary, planner(describe), f.dtypes, f.inputs, f.attrs, f.aliases, shorthand=shorthand
    )


OPERATORS = tuple(map(_operator, (*NORMS, *LAYERS, *STATISTICS, *REPETITIONS)))
