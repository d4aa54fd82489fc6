"""The vendor's operators that are one expression of ours, after their prototypes in ops-math and ops-nn."""

from tiling.core.attrs import finite_number
from tiling.workloads.cases.calls import Call

FORMULAS = {
    "addcdiv": "x0 + x1 / x2 * x3",
    "addcmul": "x0 + x1 * x2 * x3",
    "adds": "x0 + {}",
    "axpy": "x0 + x1 * {}",
    "axpyv2": "x0 + x1 * x2",
    "divnonan": "where(x1 == 0, 0, x0 / x1)",
    "fastgelu": "swish(x0, 1.702)",
    "fusedmuladdn": "x0 * reshape(x2, []) + x1",
    "isfinite": "abs(x0) < inf",
    "isinf": "abs(x0) == inf",
    "isnan": "x0 != x0",
    "l2loss": "reshape(reduce_sum(x0 * x0) / 2, [])",
    "lerp": "x0 + (x1 - x0) * x2",
    "logsigmoid": "-softplus(-x0)",
    "maskedfill": "where(x1, x2, x0)",
    "muls": "x0 * {}",
    "relugrad": "where(x1 > 0, x0, 0)",
    "sigmoidgrad": "(x0 - x0 * x0) * x1",
    "square": "x0 * x0",
    "squareddifference": "(x0 - x1) * (x0 - x1)",
    "squaresumall": "reshape(reduce_sum(x0 * x0), []), reshape(reduce_sum(x1 * x1), [])",
    "tanhgrad": "(1 - x0 * x0) * x1",
    "thresholdv2": "where(x0 > x1, x0, x2)",
}
# The names of the attribute that {} stands for.
_CONSTANTS = {"adds": ("value",), "muls": ("value", "other"), "axpy": ("alpha",)}
STAND_IN = 2  # for a constant that the kernel needs and the split does not


def formula(call: Call) -> None:
    if (expression := FORMULAS.get(call.name)) is None:
        return
    if names := _CONSTANTS.get(call.name):
        if (value := call.take(*names)) is None:
            call.notes.append(f"{names[0]} is not recorded; planned with {STAND_IN}")
        expression = expression.format(
            STAND_IN if value is None else finite_number(value, f"attrs.{names[0]}")
        )
    call.fuse(expression)
