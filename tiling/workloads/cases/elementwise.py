"""The vendor's elementwise operators, where their inputs or attributes are not ONNX's."""

import math
from collections.abc import Callable

from tiling.core.attrs import finite_number
from tiling.core.dtypes import FLOAT32, FLOATS
from tiling.core.errors import TilingError
from tiling.workloads.cases.calls import Call


def _align_bias(call: Call) -> None:
    """The bias runs along the channels, which are the second axis or the last."""
    x, bias = call.input(0).shape, call.input(1)
    first = str(call.take("data_format", default="NHWC")).upper().startswith("NC")
    if call.profiled and len(x) > 2:
        if x[1] == x[-1]:
            raise TilingError("attrs.data_format", f"is not recorded, and both NCHW and NHWC fit {list(x)}")
        first = x[1] == bias.elements
    if first:
        call.inputs[1] = bias._replace(shape=bias.shape + (1,) * (len(x) - 2))


def _arithmetic(call: Call) -> None:
    """The vendor widens a 16-bit float beside a float32, and its aclnn calls scale the second operand."""
    if call.vendor == "biasadd":
        _align_bias(call)
    dtypes = {tensor.dtype for tensor in call.inputs}
    mixed = len(dtypes) > 1 and dtypes <= set(FLOATS)
    alpha = finite_number(call.take("alpha", default=1), "attrs.alpha") if call.op in ("add", "sub") else 1
    if len(call.inputs) == 2 and (mixed or alpha != 1):
        a, b = (
            f"cast(x{i}, float32)" if mixed and tensor.dtype != FLOAT32 else f"x{i}"
            for i, tensor in enumerate(call.inputs)
        )
        call.fuse(f"{call.op}({a}, {b}{'' if alpha == 1 else f' * {alpha}'})")


def _scaled(call: Call) -> None:
    """Exp, Log and Power apply to `scale * x + shift`, the first two with any base; -1 stands for e."""
    defaults = {"scale": 1, "shift": 0, "base": -1}
    scale, shift, base = (finite_number(call.take(n, default=v), f"attrs.{n}") for n, v in defaults.items())
    if base != -1 and (base <= 0 or base == 1 or call.op == "pow"):
        raise TilingError("attrs.base", f"{call.op} cannot have the base {base}")
    x = "x0" + f" * {scale}" * (scale != 1) + f" + {shift}" * (shift != 0)
    if call.op == "pow":
        power = call.take(
            "exponent", "power", default=1 if call.vendor == "power" and not call.profiled else None
        )
        if power is None and len(call.inputs) == 2 and x == "x0":
            return
        if power is None:
            raise TilingError("attrs.exponent", "is not recorded")
        del call.inputs[1:]
        if x == "x0":
            call.attrs["exponent"] = power
        else:
            call.fuse(f"pow({x}, {finite_number(power, 'attrs.power')})")
    elif base != -1:
        call.fuse((f"exp(({x}) * {{}})" if call.op == "exp" else f"log({x}) / {{}}").format(math.log(base)))
    elif x != "x0":
        call.fuse(f"{call.op}({x})")


def _cast(call: Call) -> None:
    call.attrs["to"] = call.take_dtype("dst_type", "dtype", "to")


def _clip(call: Call) -> None:
    if len(call.inputs) > 1:  # the attributes then only fix the values of those tensors
        call.discard("clip_value_min", "clip_value_max")
    elif not call.attrs:
        raise TilingError("attrs", "the bounds of the clip are not recorded")
    else:
        call.attrs |= {name: call.take(name, f"clip_value_{name}") for name in ("min", "max")}


def _where(call: Call) -> None:
    condition = call.input(0)
    if call.vendor == "select" and condition.elements > 1 and len(condition.shape) < len(call.input(1).shape):
        raise TilingError("inputs", "Select is planned for a condition of its inputs' rank; see SelectV2")


def _prelu(call: Call) -> None:
    """The slope is one element, or runs along the second axis."""
    x, slope = call.input(0), call.input(1)
    if len(slope.shape) == 1:
        call.inputs[1] = slope._replace(shape=slope.shape + (1,) * (len(x.shape) - 2))


def _hard_sigmoid(call: Call) -> None:
    call.attrs |= {"alpha": call.take_or_assume(1 / 6, "alpha"), "beta": call.take_or_assume(0.5, "beta")}


def _softplus(call: Call) -> None:
    if call.vendor != "softplus":
        call.attrs |= {name: call.take_or_assume(v, name) for name, v in (("beta", 1), ("threshold", 20))}


RULES: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("add", "sub", "mul", "div"), _arithmetic),
    **dict.fromkeys(("exp", "log", "pow"), _scaled),
    "cast": _cast,
    "real": lambda call: call.discard("Tout"),  # the output's dtype, which is compared later
    "clip": _clip,
    "where": _where,
    "prelu": _prelu,
    "hard_sigmoid": _hard_sigmoid,
    "softplus": _softplus,
}
