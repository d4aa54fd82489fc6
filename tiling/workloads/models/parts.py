"""A node that has no operator here, as several standard nodes that do: its parts."""

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import ArrayLike
from onnx import NodeProto, helper

from tiling.workloads.models.nodes import Node, Refusal, alone, first_line, subgraphs
from tiling.workloads.models.values import Values

OPSET = 23  # of the parts that are written here


class Body:
    """Collects the parts of one node. `body("Add", a, b)` adds one, and gives the name of its output."""

    def __init__(self, node: Node, values: Values) -> None:
        self.node, self.values, self.attrs = node, values, node.attrs()
        self.parts: list[Node] = []

    def name(self) -> str:
        """For a tensor between two parts."""
        return self.values.new_name(self.node.name)

    def add(self, proto: NodeProto, opset: int) -> None:
        self.parts.append(Node(self.node.name, proto, "", opset, [], self.node.listed_op))

    def __call__(self, op: str, *inputs: str, **attrs: object) -> str:
        """A part with the node's own operator has its opset too."""
        proto = helper.make_node(op, inputs, [name := self.name()], **attrs)  # type: ignore[arg-type]
        self.add(proto, self.node.opset if op == self.node.op else OPSET)
        return name

    def constant(self, value: ArrayLike, like: str = "") -> str:
        """With `like`, of that tensor's type."""
        name = self("Constant", value=onnx.numpy_helper.from_array(np.asarray(value)))
        return self("CastLike", name, like) if like else name

    def inputs(self, count: int, required: int) -> list[str]:
        """Their names, with an empty one for each that is left out."""
        names = [self.node.input(index) for index in range(count)]
        if not all(names[:required]) or not self.output(0):
            raise Refusal(f"it lacks an input or an output that {self.node.op} requires")
        for name in filter(None, names):
            self.values.fixed_shape(name)
        return names

    def output(self, index: int) -> str:
        return str(self.node.proto.output[index]) if index < len(self.node.proto.output) else ""

    def result(self, name: str, index: int = 0) -> None:
        """Makes a part's output one of the node's, if the node names that one."""
        if wanted := self.output(index):
            for names in (side for part in self.parts for side in (part.proto.input, part.proto.output)):
                names[:] = [wanted if each == name else each for each in names]

    def needed(self) -> list[Node]:
        """The parts that lead to an output which the node names."""
        wanted, parts = set(self.node.writes), []
        for part in reversed(self.parts):
            if wanted.intersection(part.writes):
                wanted.update(part.reads)
                parts.append(part)
        return parts[::-1]


def by_schema(body: Body) -> None:
    """ONNX defines many of its operators as functions of others."""
    node, values, opset = body.node, body.values, function_opset(body.node)
    model = alone(node, values.source.proto, values.types, opset)
    model.graph.output.extend(onnx.ValueInfoProto(name=name, type=values.types[name]) for name in node.writes)
    try:
        model = onnx.inliner.inline_selected_functions(model, [("", node.op)], inline_schema_functions=True)
    except (onnx.checker.ValidationError, onnx.defs.SchemaError, RuntimeError, ValueError) as error:
        raise Refusal(f"ONNX cannot expand it: {first_line(error)}") from None
    names = {name: name for name in ("", *node.reads, *node.writes)}
    for proto in model.graph.node:
        if proto.domain or proto.op_type == node.op or any(subgraphs(proto)):
            raise Refusal(f"there is no operator for {node.op}")
        names |= {name: body.name() for name in proto.output if name not in names}
        proto.input[:], proto.output[:] = ([names[n] for n in side] for side in (proto.input, proto.output))
        body.add(proto, opset)


def function_opset(node: Node) -> int:
    """The first opset, from the node's own on, in which ONNX has a function for its operator; else 0."""
    if node.domain or not onnx.defs.has(node.op):
        return 0
    schema = onnx.defs.get_schema(node.op, node.opset)
    versions: list[int] = schema.function_opset_versions  # type: ignore[attr-defined]
    versions += schema.context_dependent_function_opset_versions  # type: ignore[attr-defined]
    return max(node.opset, min(versions)) if versions else 0
