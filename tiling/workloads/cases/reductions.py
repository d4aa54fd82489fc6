"""The vendor's operators that work along axes."""

from collections.abc import Callable

from tiling.core.axes import axes_of, axis_of, flag, integers, one_integer
from tiling.core.errors import TilingError
from tiling.workloads.cases import infer
from tiling.workloads.cases.calls import Call

_REDUCTIONS = ("sum", "mean", "max", "min", "sum_square", "l2", "log_sum_exp")
# By default, the kernels of the others reduce nothing when their axes are empty.
_EMPTY_MEANS_ALL = ("reduce_sum_square", "reduce_log_sum_exp")


def _reduce(call: Call) -> None:
    axes, keep = call.take("axes", "axis", "dim", "dims"), call.take("keep_dims", "keepdim")
    aclnn = call.vendor.startswith("aclnn")  # there, no axes means all; to a kernel it means none
    noop = call.take("noop_with_empty_axes", default=not aclnn and call.op not in _EMPTY_MEANS_ALL)
    if aclnn:
        call.discard("dtype")  # the output's, which is compared later
    if axes is None:
        axes, kept = infer.reduced_axes(call.input().shape, call.output_shapes("axes")[0])
        keep, noop = kept if keep is None else keep, True
    del call.inputs[1:]
    call.attrs |= {"axes": axes, "keepdims": keep or 0, "noop_with_empty_axes": noop if axes == [] else 0}


def _softmax(call: Call) -> None:
    """`half_to_float` widens the result. Several axes make one row."""
    shape, given = call.input().shape, integers(call.take_axis(-1, "axes", "axis", "dim"), "attrs.axes")
    widens = flag(call.take("half_to_float", default=0), "attrs.half_to_float")
    if len(given) == 1 and not widens:
        call.attrs["axis"] = given[0]
        return
    axes = list(axes_of(given, shape))
    shifted = f"x = {'cast(x0, float32)' if widens else 'x0'}; d = x - reduce_max(x, {axes})"
    total = f"reduce_sum(exp(d), {axes})"
    call.fuse(f"{shifted}; exp(d) / {total}" if call.op == "softmax" else f"{shifted}; d - log({total})")


def _position(call: Call) -> None:
    x, axis = call.input().shape, call.take("dimension", "dim", "axis")
    keep = call.take("keep_dims", "keepdim")
    call.discard("dtype")  # the output's, which is compared later
    if axis is None:
        axes, kept = infer.reduced_axes(x, call.output_shapes("axis")[0])
        # Where no longer axis is reduced, any of size 1 gives the same zeros.
        found = [each for each in axes if x[each] != 1] or (axes or [i for i, n in enumerate(x) if n == 1])[
            :1
        ]
        if len(found) != 1:
            raise TilingError("attrs.axis", f"is not recorded, and no one axis of {list(x)} fits the output")
        axis, keep = found[0], kept if keep is None else keep
    del call.inputs[1:]
    call.attrs |= {"axis": axis, "keepdims": keep or 0}


def _cumsum(call: Call) -> None:
    call.discard("dtype")  # the output's, which is compared later
    call.attrs["axis"] = call.take_axis(None, "axis", "dim")
    call.attrs |= {name: call.take_or_assume(0, name) for name in ("exclusive", "reverse")}
    del call.inputs[1:]


def _topk(call: Call) -> None:
    x, k, axis = call.input(), call.take("k"), call.take("dim", "axis", default=None if call.profiled else -1)
    call.discard("indices_dtype")  # the output's, which is compared later
    if axis is None:
        axis = infer.changed_axis(x.shape, call.output_shapes("axis")[0])
        call.notes.append("largest is not recorded; planned with 1")
    if k is None:
        y = call.output_shapes("k")[0]
        k = y[axis_of(one_integer(axis, "attrs.axis"), y)]
    call.inputs, call.attrs = [x], call.attrs | {"k": k, "axis": axis}


RULES: dict[str, Callable[[Call], None]] = {
    **{f"reduce_{what}": _reduce for what in _REDUCTIONS},
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    **dict.fromkeys(("argmax", "argmin"), _position),
    "cumsum": _cumsum,
    "topk": _topk,
}
