"""One node at a time: its name, what it reads, and ONNX's own shape inference and evaluation of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, helper

from tiling.core.errors import TilingError, show

# The evaluator has these from that opset on only; the earlier forms mean the same.
_EVALUATED_FROM = {"QuantizeLinear": 19, "DequantizeLinear": 19}
# onnxruntime writes this one into models of any opset.
_BEFORE_THEIR_OPSET = {"LayerNormalization": 17}
# Before opset 13, the evaluator departs from the specification of these.
_MISREAD = ("Softmax", "LogSoftmax", "Hardmax", "Unsqueeze")


class Refusal(Exception):
    """Why a node is skipped."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    proto: NodeProto
    domain: str
    opset: int
    captured: list[str]  # what its subgraphs read from the model's graph
    part_of: str = ""  # the operator of the model's node, if this is one of several that stand for it

    @property
    def listed_op(self) -> str:
        return self.part_of or self.op

    @property
    def op(self) -> str:
        """With its domain, unless that is ONNX's own."""
        return f"{self.domain}.{self.proto.op_type}".removeprefix(".")

    @property
    def reads(self) -> list[str]:
        return [name for name in (*self.proto.input, *self.captured) if name]

    @property
    def writes(self) -> list[str]:
        return [name for name in self.proto.output if name]

    def input(self, index: int) -> str:
        """The name of an input, empty if it is left out."""
        return str(self.proto.input[index]) if index < len(self.proto.input) else ""

    def attrs(self) -> dict[str, Any]:
        given = {each.name: helper.get_attribute_value(each) for each in self.proto.attribute}
        return {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in given.items()}


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _captured(node: NodeProto) -> Iterator[str]:
    for graph in subgraphs(node):
        own = {"", *(value.name for value in graph.input), *(tensor.name for tensor in graph.initializer)}
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        for inner in graph.node:
            yield from (name for name in (*inner.input, *_captured(inner)) if name not in own)
            own.update(inner.output)
        yield from (value.name for value in graph.output if value.name not in own)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(model: ModelProto) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in model.opset_import}


def nodes_of(model: ModelProto) -> list[Node]:
    """A node without a name, or with an earlier node's, is called after its place in the graph."""
    opsets, nodes, used = _opsets(model), [], set()
    given = {proto.name for proto in model.graph.node}
    for index, proto in enumerate(model.graph.node):
        name = proto.name
        if not name or name in used:
            name = f"{name or proto.op_type}_{index}"
            while name in given or name in used:
                name += "_"
        used.add(name)
        domain = _domain(proto.domain)
        opset = max(opsets.get(domain, 0), 0 if domain else _BEFORE_THEIR_OPSET.get(proto.op_type, 0))
        nodes.append(Node(name, proto, domain, opset, list(dict.fromkeys(_captured(proto)))))
    return nodes


def alone(node: Node, model: ModelProto, types: Mapping[str, TypeProto], opset: int) -> ModelProto:
    """A model of this node only, so that the work on it does not grow with the graph or its weights."""
    single = ModelProto(ir_version=max(model.ir_version, 4))
    for domain, version in (_opsets(model) | {node.domain: opset}).items():
        single.opset_import.add(domain=domain, version=version)
    if node.domain or node.captured:
        single.functions.extend(model.functions)
    single.graph.node.append(node.proto)
    single.graph.node[0].domain = node.domain
    for name in dict.fromkeys(node.reads):
        single.graph.input.add(name=name, type=types[name])
    return single


def infer(
    node: Node, model: ModelProto, types: Mapping[str, TypeProto], arrays: Mapping[str, Any]
) -> dict[str, TypeProto]:
    """The types of the outputs, as far as they follow from the inputs' types and from `arrays`."""
    try:
        single = alone(node, model, types, node.opset)
        single.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in arrays.items())
        inferred = onnx.shape_inference.infer_shapes(single, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError) as e:
        raise Refusal(
            f"ONNX's shape inference rejects it: {first_line(e).rpartition('Error] ')[2]}"
        ) from None
    return {value.name: value.type for value in inferred.graph.value_info}


def evaluate(
    node: Node, model: ModelProto, types: Mapping[str, TypeProto], arrays: Mapping[str, Any]
) -> Sequence[Any]:
    """The values of `node.writes`, from the reference evaluator."""
    from onnx.reference import ReferenceEvaluator

    single = alone(node, model, types, max(node.opset, _EVALUATED_FROM.get(node.op, 0)))
    results: Any
    try:
        with np.errstate(all="ignore"):
            if node.op in _MISREAD and node.opset < 13:
                results = [_before_opset_13(node, arrays[node.input(0)])]
            else:
                feeds = {name: arrays[name] for name in node.reads}
                results = ReferenceEvaluator(single).run(node.writes, feeds)
            if node.op == "Clip" and (dtype := arrays[node.input(0)].dtype).kind not in "iu":
                bounds = omitted_bounds(node, dtype)
                results = [np.clip(results[0], bounds.get("min", -np.inf), bounds.get("max", np.inf))]
        return [_typed(result, types[name]) for name, result in zip(node.writes, results, strict=True)]
    except Exception as error:  # its operators are plain NumPy code, and raise whatever that does
        reason = f"ONNX's reference evaluator cannot run node {show(node.name)} ({node.op})"
        raise TilingError("model", f"{reason}: {first_line(error)}") from None


def omitted_bounds(node: Node, dtype: np.dtype[np.generic]) -> dict[str, float]:
    """Those of a Clip are its type's largest finite values, though the evaluator lets infinities through."""
    largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
    attrs = node.attrs()
    sides = (1, "min", -largest), (2, "max", largest)
    return {side: bound for index, side, bound in sides if not node.input(index) and side not in attrs}


def _before_opset_13(node: Node, x: Any) -> Any:
    """Unsqueeze's axes are the output's, in any order. The others' row is all the axes from `axis` on."""
    from onnx.reference import ReferenceEvaluator

    if node.op == "Unsqueeze":
        return np.expand_dims(x, tuple(node.attrs()["axes"]))
    axis = node.attrs().get("axis", 1)
    rows = x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
    results: Any = ReferenceEvaluator(helper.make_node(node.op, ["x"], ["y"], axis=-1)).run(None, {"x": rows})
    return results[0].reshape(x.shape)


def _typed(result: Any, declared: TypeProto) -> Any:
    """Some of the evaluator's operators return scalars, or let NumPy widen the type."""
    if element := declared.tensor_type.elem_type:
        return np.asarray(result, helper.tensor_dtype_to_np_dtype(element))
    return np.asarray(result) if isinstance(result, np.generic) else result
