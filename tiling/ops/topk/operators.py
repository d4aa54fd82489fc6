"""The attributes and refusals of TopK, ArgMax and ArgMin, and which step serves each."""

from functools import partial

from tiling.core.axes import axis_attr, axis_of, flag_attr, integer_attr
from tiling.core.dtypes import FLOATS, INT8, INT16, INT32, INT64, UINT8
from tiling.core.errors import TilingError
from tiling.graph.sizes import Dims, Size, product
from tiling.ops.operator import Operator
from tiling.ops.refusals import check_dtype
from tiling.ops.topk import search, sort
from tiling.ops.topk.ranking import Task
from tiling.ops.traced import Host, too_small, traced

SEARCHED = (*FLOATS, INT8, UINT8, INT16, INT32)


def _around_axis(host: Host, wanted: str) -> tuple[Dims, Size, Dims, str]:
    """The sizes before, along and after the axis, and the axis in words."""
    (dims,), sizes = host.sizes.inputs, host.sizes
    axis = axis_of(host.settings.attrs["axis"], tuple(sizes.shape(dims)))
    where = f"axis {axis} of {sizes.shape(dims)}"
    if not sizes.holds(dims[axis] > 0):
        argument = "attrs.k" if "k" in host.settings.attrs else "attrs.axis"
        raise TilingError(argument, f"{where} is empty, so it has no {wanted}")
    return dims[:axis], dims[axis], dims[axis + 1 :], where


def _check_length(host: Host, length: Size, most: int, where: str) -> None:
    if not host.sizes.holds(length <= most):
        reason = f"{where} is longer than the limit of {most:,}: the kernel works with 32-bit indices"
        raise TilingError("shape", reason)


@traced
def _topk(host: Host) -> None:
    attrs, (dtype,), k = host.settings.attrs, host.dtypes, host.settings.attrs["k"]
    check_dtype("topk", dtype, FLOATS)
    before, length, after, where = _around_axis(host, f"top {k}")
    if k < 1 or not host.sizes.holds(length >= k):
        wanted = f"at least 1 and at most {host.sizes.value(length)}, the length of {where}"
        raise TilingError("attrs.k", f"must be {wanted}, not {k}")
    _check_length(host, length, sort.MAX_LENGTH, where)
    host.outputs = [((*before, k, *after), each) for each in (dtype, INT64)]
    task = Task(dtype, product(before), length, product(after), bool(attrs["largest"]), k)
    if k == 1 and host.sizes.holds(length <= search.longest(task)):
        host.candidates = search.candidates(host, task)
    host.candidates = host.candidates or sort.candidates(host, task)


def _arg_extreme(largest: bool, host: Host) -> None:
    attrs, (dtype,) = host.settings.attrs, host.dtypes
    check_dtype(host.settings.op, dtype, SEARCHED)
    before, length, after, where = _around_axis(host, "largest element" if largest else "smallest element")
    last = bool(attrs["select_last_index"])
    task = Task(dtype, product(before), length, product(after), largest, last=last, values=False)
    _check_length(host, length, search.longest(task), where)
    host.outputs = [((*before, *[1] * attrs["keepdims"], *after), INT64)]
    host.candidates = search.candidates(host, task)
    if not host.candidates:
        raise too_small(host.settings)


_ARG_ATTRS = (
    axis_attr("the axis to search along", 0, "dim", "dimension"),
    flag_attr("keepdims", "whether the axis stays, with size 1", 1, "keep_dims", "keepdim"),
    flag_attr("select_last_index", "whether the last of equal elements is taken, not the first", 0),
)

OPERATORS = (
    Operator(
        "topk",
        "The k largest or smallest elements along an axis, and their int64 indices",
        _topk,
        FLOATS,
        attrs=(
            integer_attr("k", "how many elements to keep", None, "K", required=True),
            axis_attr("the axis to choose along", -1, "dim"),
            flag_attr("largest", "with 0, the smallest are kept", 1),
            flag_attr("sorted", "0 allows any order; the results are in order all the same", 1),
        ),
        aliases=("TopKV2",),
    ),
    Operator(
        "argmax",
        "The int64 index of the largest element along an axis",
        traced(partial(_arg_extreme, True)),
        SEARCHED,
        attrs=_ARG_ATTRS,
        aliases=("ArgMaxV2", "ArgMaxD"),
    ),
    Operator(
        "argmin",
        "The int64 index of the smallest element along an axis",
        traced(partial(_arg_extreme, False)),
        SEARCHED,
        attrs=_ARG_ATTRS,
        aliases=("ArgMinD",),
    ),
)
