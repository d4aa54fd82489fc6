"""A decoder of Qwen2's design with random weights, in the nodes that PyTorch's opset 17 exporter writes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def decoder(layers, heads=4, kv_heads=2, head=16, inner=96, dtype=np.float32):
    """Its dims are batch, seq, past and total. It takes embedded tokens, their angles' tables and a mask."""
    rng, hidden, nodes, weights = np.random.default_rng(0), heads * head, [], []
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def node(op, *inputs, name=None, **attrs):
        nodes.append(helper.make_node(op, inputs, [name or f"t{len(nodes)}"], **attrs))
        return nodes[-1].output[0]

    def constant(value, kind=np.int64):
        return node("Constant", value=numpy_helper.from_array(np.asarray(value, kind)))

    def weight(*shape):
        array = rng.standard_normal(shape, np.float32) / np.sqrt(shape[0] if len(shape) > 1 else 1)
        weights.append(numpy_helper.from_array(array.astype(dtype), f"w{len(weights)}"))
        return weights[-1].name

    def norm(x):
        x = node("Cast", x, to=TensorProto.FLOAT)
        mean = node("ReduceMean", node("Pow", x, constant(2, np.float32)), axes=[-1])
        root = node("Sqrt", node("Add", mean, constant(1e-6, np.float32)))
        scaled = node("Mul", x, node("Div", constant(1, np.float32), root))
        return node("Mul", weight(hidden), node("Cast", scaled, to=element))

    def projected(x, count):
        y = node("Add", weight(count * head), node("MatMul", x, weight(hidden, count * head)))
        return node("Transpose", node("Reshape", y, constant([0, 0, count, head])), perm=[0, 2, 1, 3])

    def rotated(x):
        low, high = (
            node("Slice", x, constant([start]), constant([end]), constant([3]), constant([1]))
            for start, end in ((0, head // 2), (head // 2, 2**63 - 1))
        )
        turned = node("Concat", node("Neg", high), low, axis=-1)
        return node("Add", node("Mul", x, "cos"), node("Mul", turned, "sin"))

    def cached(x, name):
        inputs.append(tensor(f"past_{name}", "batch", kv_heads, "past", head))
        outputs.append(tensor(name, "batch", kv_heads, "total", head))
        whole = node("Unsqueeze", node("Concat", f"past_{name}", x, axis=-2, name=name), constant([2]))
        shared = node("Expand", whole, constant([1, 1, heads // kv_heads, 1, 1]))
        return node("Reshape", shared, constant([0, heads, -1, head]))

    def tensor(name, *shape):
        return helper.make_tensor_value_info(name, element, shape)

    inputs = [tensor("x", "batch", "seq", hidden), tensor("mask", "batch", 1, "seq", "total")]
    inputs += [tensor(name, "batch", 1, "seq", head) for name in ("cos", "sin")]
    outputs, x = [tensor("y", "batch", "seq", hidden)], "x"
    for layer in range(layers):
        h = norm(x)
        q, k, v = (projected(h, count) for count in (heads, kv_heads, kv_heads))
        q, k, v = rotated(q), cached(rotated(k), f"key{layer}"), cached(v, f"value{layer}")
        scores = node("MatMul", q, node("Transpose", k, perm=[0, 1, 3, 2]))
        scores = node("Add", node("Mul", scores, constant(head**-0.5, dtype)), "mask")
        shares = node("Softmax", node("Cast", scores, to=TensorProto.FLOAT), axis=-1)
        mixed = node("Transpose", node("MatMul", node("Cast", shares, to=element), v), perm=[0, 2, 1, 3])
        x = node(
            "Add", x, node("MatMul", node("Reshape", mixed, constant([0, 0, -1])), weight(hidden, hidden))
        )
        h = norm(x)
        gate, up = (node("MatMul", h, weight(hidden, inner)) for _ in range(2))
        gated = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
        x = node("Add", x, node("MatMul", gated, weight(inner, hidden)))
    norm(x)
    nodes[-1].output[0] = "y"
    graph = helper.make_graph(nodes, "decoder", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
