"""An operator for each normalization, for the other layers of a model, and for Expand, Tile and Pad."""

from collections.abc import Callable, Sequence

from tiling.core.axes import axis_of
from tiling.core.dtypes import INT32
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import Shape, TensorSpec
from tiling.graph.graph import Function, Graph, Node
from tiling.graph.layers import LAYERS
from tiling.graph.norms import NORMS
from tiling.graph.repetition import REPETITIONS
from tiling.graph.statistics import STATISTICS
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator, Tensors
from tiling.ops.refusals import check_dtype


def _row(shape: Shape, attrs: FrozenDict) -> Shape:
    axis = next((attrs[name] for name in ("axis", "begin_norm_axis") if attrs.get(name) is not None), -1)
    return shape[axis:]


def _channels(shape: Shape, attrs: FrozenDict) -> Shape:
    return (shape[axis_of(attrs.get("axis", 1), shape)],) if len(shape) > 1 else (1,)


def _angles(shape: Shape, attrs: FrozenDict) -> Shape:
    if len(shape) not in (3, 4):
        return shape
    head = shape[-1] // (max(attrs["num_heads"], 1) if len(shape) == 3 else 1)
    return shape[0], shape[-2], (attrs["rotary_embedding_dim"] or head) // 2


def _whole(shape: Shape, attrs: FrozenDict) -> Shape:
    return shape


# The inputs that `shape` and `dtype` stand for, after the first.
_OTHERS: dict[str, Sequence[Callable[[Shape, FrozenDict], Shape]]] = {
    **dict.fromkeys(("layer_normalization", "layer_norm", "layer_norm_v3", "layer_norm_v4"), (_row, _row)),
    **dict.fromkeys(("rms_normalization", "rms_norm"), (_row,)),
    "add_rms_norm": (_whole, _row),
    **dict.fromkeys(("group_normalization", "group_norm", "group_norm_v2"), (_channels,) * 2),
    "batch_normalization": (_channels,) * 4,
    "rotary_embedding": (_angles,) * 2,
}
_NAMES = {
    **dict.fromkeys(_OTHERS, "x gamma beta"),
    "layer_norm_v4": "x normalized_shape gamma beta",
    "add_rms_norm": "x1 x2 gamma",
    "batch_normalization": "x scale offset mean variance",
    "rotary_embedding": "x cos_cache sin_cache position_ids",
    "swiglu": "x value",
    "dynamic_quant": "x smooth_scales",
    "pad": "x constant_value",
}


def _operator(f: Function) -> Operator:
    def describe(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
        check_dtype(f.name, g.inputs[0].dtype, f.dtypes)
        g.input_names = _NAMES.get(f.name, "x").split()[: len(g.inputs)]
        numbers = [name for name in ("epsilon", "alpha") if name in attrs]
        numbers += ["momentum"] * attrs.get("training_mode", 0)
        outputs = g.called(f, g.inputs, g.attributes(attrs, numbers))
        assert isinstance(outputs, Node | list)
        return outputs if isinstance(outputs, list) else [outputs]

    def shorthand(x: TensorSpec, attrs: FrozenDict) -> Tensors:
        others = [x._replace(shape=shape(x.shape, attrs)) for shape in _OTHERS.get(f.name, ())]
        return x, *[TensorSpec((1,), INT32)] * (f.name == "layer_norm_v4"), *others

    return Operator(
        f.name, f.summary, planner(describe), f.dtypes, f.inputs, f.attrs, f.aliases, shorthand=shorthand
    )


OPERATORS = tuple(map(_operator, (*NORMS, *LAYERS, *STATISTICS, *REPETITIONS)))
