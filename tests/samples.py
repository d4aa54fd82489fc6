"""Plans on which generated source is held to the NumPy engine. A new family adds one function."""

from contextlib import suppress

import tiling
from tiling.graph.activations import ACTIVATIONS
from tiling.graph.pointwise import CASTABLE, POINTWISE

TINY = {"cores": 3, "ub_bytes": 16384}  # so that a small tensor takes several cores and passes
RAGGED = [9001]
ATTRS = {
    "clip": [{"min": -1, "max": 2}],
    "pow": [{"exponent": 3}, {"exponent": 0.7}],
    "cast": [{"to": dtype} for dtype in CASTABLE],
}


def plan(op, *tensors, platform=TINY, **attrs):
    inputs = [{"shape": shape, "dtype": dtype} for shape, dtype in tensors]
    return tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform)


def each_dtype(op, shape, platform=TINY, count=None, **attrs):
    """For every dtype of the operator that the chip can run."""
    plans = []
    for dtype in tiling.ops.get(op).dtypes:
        with suppress(tiling.TilingError):
            given = (
                {"inputs": [{"shape": shape, "dtype": dtype}] * count}
                if count
                else {"shape": shape, "dtype": dtype}
            )
            plans.append(tiling.plan(op, attrs=attrs, platform=platform, **given))
    assert plans, op
    return plans


def is_redundant(op, dtype):
    """Whether the kernel has no step that other samples lack, and would only make the build longer."""
    if op in (function.name for function in ACTIVATIONS):
        return dtype != "float32"
    own_steps = ("add", "sub", "mul", "div", "max", "less", "equal", "where", "cast", "identity")
    own_steps += ("quantize_linear", "dequantize_linear")
    return op in POINTWISE and op not in own_steps and dtype in ("int8", "uint8", "int64")


def elementwise():
    return [
        each
        for op in POINTWISE
        for attrs in ATTRS.get(op, [{}])
        for each in each_dtype(op, RAGGED, **attrs)
        if not is_redundant(op, each.inputs[-1].dtype)
    ]


def broadcast():
    pairs = [
        ([70, 33], [70, 1]),
        ([70, 33], [33]),
        ([5, 1, 7], [5, 90, 1]),
        ([3, 3001], [3001]),
        ([4001], []),
    ]
    return [
        *(plan("sub", (a, dtype), (b, dtype)) for a, b in pairs for dtype in ("float16", "int32")),
        plan("where", ([40, 1], "bool"), ([40, 51], "bfloat16"), ([], "bfloat16")),
        plan("quantize_linear", ([9, 20, 7], "float32"), ([20], "float32"), ([20], "int8"), axis=1),
        plan("add", ([0, 3], "float32"), ([3], "float32")),
        plan("add", ([], "float32"), ([], "float32")),
    ]


# Each as the attributes of `fused`. The first input is rows by columns.
ROW_WISE = {
    "add and RMSNorm": {
        "expr": "h = x + r; h * rsqrt(reduce_mean(h * h, -1) + eps) * gamma, h",
        "args": ["x", "r", "gamma"],
        "params": {"eps": 1e-6},
    },
    "LayerNorm": {"expr": "d = x0 - reduce_mean(x0, -1); d * rsqrt(reduce_mean(d * d, -1) + 1e-5) * x1 + x2"},
    "masked softmax": {"expr": "softmax(where(x1 > -1, x0 * 0.125, -10000.0), -1)"},
    "SwiGLU": {"expr": "a, b = split(x0, 2, -1); a * sigmoid(a) * b"},
    "RoPE": {"expr": "a, b = split(x0, 2, -1); x0 * x1 + concat([-b, a], -1) * x2"},
    "quantization": {"expr": "s = reduce_max(abs(x0), -1) / 127; x0 / s, s"},
    "log-sum-exp": {"expr": "m = reduce_max(x0, -1); m + log(reduce_sum(exp(x0 - m), -1))"},
}


def row_wise_shapes(name, rows, columns):
    columns += columns % 2 * ("split" in ROW_WISE[name]["expr"])
    whole, row = [rows, columns], [columns]
    others = {
        "add and RMSNorm": [whole, row],
        "LayerNorm": [row, row],
        "masked softmax": [row],
        "RoPE": [row, row],
    }
    return [whole, *others.get(name, [])]


def row_wise():
    """In each way to reduce."""
    sizes = [("float16", 70, 33), ("bfloat16", 4, 3001), ("float32", 1, 9001)]
    return [
        plan("fused", *((shape, dtype) for shape in row_wise_shapes(name, rows, columns)), **attrs)
        for name, attrs in ROW_WISE.items()
        for dtype, rows, columns in sizes
    ]


def fused():
    row = ([37, 61], "float16")
    return [
        plan("fused", row, ([37, 1], "float16"), expr="relu(x0 + x1) * 0.5"),
        plan("fused", *[row] * 7, expr="x0 + x1 * x2 - x3 + max(x4, x5) * x6"),
        plan("fused", row, row, expr="where(x1 > 1, x1, -1e999)"),
        plan("fused", row, ([61, 37], "float16"), expr="x0 - transpose(x1, [1, 0])"),
    ]


def flat():
    whole_repeats = each_dtype("real", [64 * 150])
    return [
        *each_dtype("real", RAGGED),
        *whole_repeats,
        *each_dtype("custom", RAGGED, ub_bytes_per_element=40),
    ]


def movement():
    return [
        *each_dtype("concat", [37, 11], count=3, axis=1),
        *each_dtype("split", [37, 11], axis=1, split=[3, 8]),
        plan("concat", ([9001], "float16"), axis=0),
        *(plan("gather", ([50, 13], dtype), ([7, 9], "int64")) for dtype in tiling.ops.get("gather").dtypes),
        plan("gather", ([9, 300], "float16"), ([211], "int32"), axis=1),
        *each_dtype("gather_nd", [5, 13]),
        plan("gather_nd", ([3, 5, 6, 13], "float16"), ([3, 41, 2], "int32"), batch_dims=1),
        plan("split", ([37, 11], "float16"), axis=1, num_outputs=3),
        *(plan("shape", (shape, "float16")) for shape in ([3, 4, 5], [])),
        *each_dtype("constant_of_shape", RAGGED, value=1),
        *each_dtype("transpose", [5, 37, 21], perm=[2, 0, 1]),
        *each_dtype("slice", [50, 41], starts=[3, 40], ends=[47, 1], steps=[2, -3]),
    ]


def reduction():
    ops = ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
    shapes = ([37, 45], 1), ([300, 45], 0), ([40001], 0)
    return [
        *(each for op in ops for each in each_dtype(op, [37, 45], axes=[1])),
        *(plan("reduce_sum", (shape, "float16"), axes=[axis]) for shape, axis in shapes),
        *(plan("softmax", (shape, "float32"), axis=axis) for shape, axis in shapes),
        *each_dtype("softmax", [37, 45]),
        *(plan("cumsum", (shape, "float32"), axis=axis, reverse=axis) for shape, axis in shapes),
        *each_dtype("cumsum", [5, 9, 20], axis=1, exclusive=1),
        plan("reduce_sum", ([0, 3], "float32"), axes=[0]),
    ]


def layers():
    """These are written with other functions, so one dtype of each will do."""
    x, row, image, channel = [9, 70], [70], [2, 6, 35], [6]
    shapes = {
        "layer_normalization": ([x, row, row], {"num_outputs": 3}),
        "add_rms_norm": ([x, x, row], {}),
        "group_norm": ([image, channel, channel], {"num_groups": 2}),
        "batch_normalization": ([image, *[channel] * 4], {}),
        "rotary_embedding": ([[2, 3, 5, 12], [2, 5, 4], [2, 5, 4]], {"rotary_embedding_dim": 8}),
        "pad": ([image], {"pads": [0, 1, 2, 1, 0, -3], "constant_value": 1.5}),
        "tile": ([x], {"repeats": [2, 3]}),
        **{op: ([x], {}) for op in ("swiglu", "dynamic_quant", "log_softmax", "reduce_log_sum_exp")},
    }
    return [
        *(plan(op, *((shape, "float16") for shape in each), **attrs) for op, (each, attrs) in shapes.items()),
        plan("rotary_embedding", ([2, 3, 5, 12], "float32"), *[([7, 6], "float32")] * 2, ([2, 5], "int64")),
        *(
            plan("rotary_embedding", ([2, 3, 5, 12], t), *[([2, 5, 6], t)] * 2, interleaved=1)
            for t in ("bfloat16", "float32")
        ),
        plan("softplus", (x, "float32"), beta=2, threshold=3),
        plan("expand", ([9, 1], "int64"), shape=[2, 9, 5]),
        plan("pow", (x, "float32"), (row, "float16")),
        plan("pow", (x, "int8"), (row, "int8")),
        plan("fused", ([9, 1], "int64"), (row, "int64"), expr="where(x0 < x1, x0 - 2**40, -2**63)"),
    ]


def random():
    return [
        *each_dtype("topk", [5, 301], k=7),
        plan("topk", ([9001], "float16"), k=5),
        plan("topk", ([40001], "float16"), k=1),
        *each_dtype("argmax", [5, 301], axis=1, select_last_index=1),
        *each_dtype("argmin", [9, 7, 21], axis=1),
        *each_dtype("random_uniform", [3001], seed=3),
        *each_dtype("random_uniform_like", [3001], seed=4),
        *each_dtype("dropout", [3001], seed=5, ratio=0.3, training_mode=True),
    ]


def matmul():
    """Ragged, with several blocks and loads; batched; and with a single row."""
    two = {"cube_cores": 2, "l0a_bytes": 4096, "l0b_bytes": 4096, "l0c_bytes": 8192, "l1_bytes": 32768}
    return [
        plan("matmul", ([70, 301], "float16"), ([301, 131], "float16"), ([131], "float16"), platform=two),
        plan("matmul", ([45, 99], "float32"), ([77, 45], "float32"), platform=two, transA=1, transB=1),
        plan("matmul", ([2, 1, 9, 33], "int8"), ([5, 33, 17], "int8"), ([17], "int32"), platform=two),
        plan("matmul", ([1, 200], "bfloat16"), ([90, 200], "bfloat16"), ([90], "float32"), transB=1),
    ]


def on(chip):
    """What differs by chip: copies of whole blocks, missing instructions, and wider types."""
    return lambda: [
        *(each for op in ("div", "less", "where", "real") for each in each_dtype(op, RAGGED, chip)),
        plan("mul", ([70, 32], "float16"), ([70, 1], "float16"), platform=chip),
    ]


FAMILIES = {
    family.__name__: family
    for family in (elementwise, broadcast, fused, row_wise, flat, movement, reduction, layers, random, matmul)
}
FAMILIES |= {chip: on(chip) for chip in ("Ascend310P3", "Ascend310B4", "Ascend950PR_9599")}
