"""ONNX's own test cases for the operators that we have, through plan_model and simulate_model."""

import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import tiling

VIEWS = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "CastLike", "Size"}
OURS = {name.replace("_", "") for name in tiling.ops.names()} | {"gemm"} | {op.lower() for op in VIEWS}
# Their inputs after the first are made initializers.
CONSTANT_OPERANDS = {"Clip", "Pow", "Slice", "Split", "TopK", "Dropout", *VIEWS - {"CastLike"}}
CONSTANT_OPERANDS |= {"CumSum", "Expand", "Pad", "Tile"}
REQUIRED_DTYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BOOL}


def prepared(case):
    """The model with its constant operands as initializers, its feeds, and the expected outputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    (node,), graph = model.graph.node, model.graph
    given, expected = (
        [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in side]
        for side in case.data_sets[0]
    )
    feeds = {value.name: x for value, x in zip(graph.input, given, strict=True)}
    if node.op_type in CONSTANT_OPERANDS or node.op_type.startswith("Reduce"):
        for name in filter(None, node.input[1:]):
            graph.initializer.append(numpy_helper.from_array(np.asarray(feeds.pop(name)), name))
    return model, feeds, expected


def is_required(model):
    """Whether the data is float32, float16 or bool (float32 for a reduction), and the case is not exempt."""
    (node,), graph = model.graph.node, model.graph
    dtypes = {value.type.tensor_type.elem_type for value in (graph.input[0], graph.output[0])}
    if "gemm_linear_empty" in graph.name:  # the Matmul object takes no empty matrix
        return False
    if node.op_type == "Where":
        dtypes = {graph.output[0].type.tensor_type.elem_type}
    if any(each.name == "mode" and each.s != b"constant" for each in node.attribute):
        return False
    if node.op_type == "Shape":
        dtypes.discard(TensorProto.INT64)
    return dtypes <= ({TensorProto.FLOAT} if node.op_type.startswith("Reduce") else REQUIRED_DTYPES)


def outcome(case):
    """ "passed", "random", or the reason for which the node is skipped."""
    model, feeds, expected = prepared(case)
    planned = tiling.plan_model(model)
    if planned.skipped:
        assert not is_required(model), planned.skipped
        return planned.skipped[0].reason
    result = tiling.simulate_model(planned, feeds)
    assert result.ok, result.findings
    assert "reference" not in result.ran.values()
    random = any(k.plan.attrs.get("training_mode") and k.plan.attrs.get("ratio") for k in planned.kernels)
    for actual, wanted in zip(result.outputs, map(np.asarray, expected), strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        if random:
            continue
        if actual.dtype.kind in "iubO":
            np.testing.assert_array_equal(actual, wanted)
        else:
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), case.rtol, case.atol)
    return "random" if random else "passed"


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = collect_testcases(None)
    return [
        case
        for case in every
        if len(nodes := case.model.graph.node) == 1
        and not nodes[0].domain
        and nodes[0].op_type.lower() in OURS
        and "_expanded" not in case.name
    ]


def test_onnx_node_cases(cases):
    """With -s this prints the counts that docs/models.md gives."""
    outcomes, failures = {}, {}
    for case in cases:
        try:
            outcomes[case.name] = outcome(case)
        except (AssertionError, tiling.TilingError) as error:
            failures[case.name] = str(error)
    print(f"\n{len(cases)} cases in onnx {onnx.__version__}")
    for text, count in Counter(outcomes.values()).most_common():
        print(f"{count:4} {text}")
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    assert Counter(outcomes.values())["passed"] >= 170
