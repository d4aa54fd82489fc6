"""The registry's entries: one for each function, and `fused` for an expression of them."""

from functools import lru_cache

from tiling.core.attrs import Attr
from tiling.core.dtypes import BOOL, FLOAT32, DType
from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import TensorSpec
from tiling.ops.elementwise import planning
from tiling.ops.elementwise.formula import Formula
from tiling.ops.elementwise.functions import ANY_COUNT, CASTABLE, FUNCTIONS, Function
from tiling.ops.elementwise.graph import Graph, Mistake
from tiling.ops.elementwise.parse import expression_text, parse
from tiling.ops.elementwise.views import Operands
from tiling.ops.operator import Operator, Tensors
from tiling.plans import Plan, Settings


@lru_cache(maxsize=256)
def formula(op: str, attrs: FrozenDict, dtypes: tuple[DType, ...]) -> Formula:
    g = Graph(dtypes)
    if op == "fused":
        expression = parse(attrs["expr"])
        try:
            nodes = g.finish(expression.build(g))
            return Formula(nodes, dtypes, Operands(tuple(g.transposed)), tuple(i for i, _ in g.transposed))
        except Mistake as mistake:
            expression.fail(expression.tree, str(mistake))
    try:
        nodes = g.finish(FUNCTIONS[op].build(g, g.inputs, attrs))
        return Formula(nodes, dtypes, Operands(axis=attrs.get("axis")))
    except Mistake as mistake:
        raise TilingError("dtype", f"{op} {mistake}") from None


def _plan(settings: Settings, inputs: Tensors) -> Plan:
    dtypes = tuple([spec.dtype for spec in inputs])
    return planning.plan(settings, formula(settings.op, settings.attrs, dtypes), inputs)


def _operator(function: Function) -> Operator:
    def shorthand(tensor: TensorSpec, attrs: FrozenDict) -> Tensors:
        """A condition is bool, a scale is one float, and a variadic operator gets two inputs."""
        if function.name == "where":
            return tensor._replace(dtype=BOOL), tensor, tensor
        if function.name.endswith("quantize_linear"):
            return tensor, TensorSpec((), tensor.dtype if tensor.dtype.is_float else FLOAT32)
        return (tensor,) * (2 if function.inputs == ANY_COUNT else function.inputs[0])

    f = function
    return Operator(f.name, f.summary, _plan, f.dtypes, f.inputs, f.attrs, f.aliases, shorthand=shorthand)


FUSED = Operator(
    "fused",
    "An expression of elementwise functions, as one kernel",
    _plan,
    CASTABLE,
    ANY_COUNT,
    (Attr("expr", "text", expression_text, 'an expression such as "relu(x0 + x1) * 0.5"', required=True),),
    shorthand=lambda tensor, attrs: (tensor,) * min(parse(attrs["expr"]).inputs, ANY_COUNT[1]),
)

OPERATORS = (*map(_operator, FUNCTIONS.values()), FUSED)
