"""MatMul and Gemm on the cube unit, through the vendor's `Matmul` object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.attrs import dtype_attr, number_attr
from tiling.core.axes import flag_attr, integer_attr
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType
from tiling.core.errors import TilingError, Unsupported
from tiling.core.findings import Finding
from tiling.core.integers import ceil_div
from tiling.cube import kernel, repair
from tiling.cube.choosing import choose
from tiling.cube.cycles import batch_groups
from tiling.cube.drawing import Drawing, drawing, writer
from tiling.cube.product import RESULTS, Cut, Form, Memories, Product, bias_types, cube_fields
from tiling.cube.rates import Rates
from tiling.cube.rules import INT32_MAX
from tiling.flat.partition import Partition, Share
from tiling.graph.sizes import Dims, Size, Sizes, product
from tiling.kernel.program import Program
from tiling.ops.operator import Operator
from tiling.ops.refusals import check_dtype
from tiling.ops.traced import CORES, CUBE_CORES, Candidate, Host, traced
from tiling.plans import Plan, Settings, Variant, Verdict
from tiling.schedule.keys import tiling_key
from tiling.structs.cube import CUBE_FIELDS

if TYPE_CHECKING:
    from numpy import generic
    from numpy.typing import NDArray

MOST_PRODUCTS = 2**56  # multiply-adds, so that the host's cost stays within 64 bits
# From one number of a type to the next: relative to their size, and at the least.
SPACING = {FLOAT16: (2.0**-10, 2.0**-24), BFLOAT16: (2.0**-7, 2.0**-133), FLOAT32: (2.0**-23, 2.0**-149)}
KIND = 92  # of the key: the cube unit, with two buffers


class CubeVariant(Variant):
    buffering, unit, cores_field = 2, "pieces of the result", "usedCoreNum"

    def __init__(self, form: Form, batch_axes: int, platform: Platform) -> None:
        self.form, self.batch_axes, self.platform = form, batch_axes, platform
        operands = [(form.dtype, 9 * form.trans_a), (form.dtype, 9 * form.trans_b)]
        self.key = tiling_key(KIND, batch_axes, operands + [(t, 0) for t in [form.bias] if t], form.result)

    @property
    def program(self) -> Program:
        return kernel.program(self.form, self.batch_axes, self.platform)

    def product(self, plan: Plan) -> Product:
        values, counts = plan.values, [1, 1, 1]
        for axis in kernel.batch_names(self.batch_axes):
            size, *strides = (values[name] for name in axis)
            counts = [
                count * size if moves else count for count, moves in zip(counts, (1, *strides), strict=True)
            ]
        return Product(self.form, values["M"], values["N"], values["Ka"], *counts)

    def findings(self, plan: Plan) -> list[Finding]:
        return self.launch_findings(plan, plan.values, plan.block_dim)

    def launch_findings(self, plan: Plan, fields: Mapping[str, int], block_dim: int) -> list[Finding]:
        own = {name: fields[name] for name in CUBE_FIELDS}
        found = repair.findings(self.product(plan), own, plan.platform, True, Cut.of(plan.values))
        if block_dim != (used := fields["usedCoreNum"]):
            text = f"block_dim is {block_dim:,}, but the tiling is for {used:,} cores"
            found.append(Finding("block_dim", "error", text, "block_dim", used))
        return found

    def cube(self, plan: Plan) -> Drawing:
        return drawing(self.product(plan), Cut.of(plan.values), Memories.of(plan.platform))

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        return writer(self.product(plan), Cut.of(plan.values), index)

    def verdicts(
        self, plan: Plan, inputs: Sequence[NDArray[generic]], outputs: Sequence[NDArray[generic]]
    ) -> list[Verdict]:
        import numpy as np

        (actual,), (a, b, *bias) = outputs, (x.astype(np.float64) for x in inputs)
        flags = plan.attrs["transA"], plan.attrs["transB"]
        a, b = (
            x.swapaxes(-1, -2) if flag and x.ndim > 1 else x for x, flag in zip((a, b), flags, strict=True)
        )
        added = sum(x.reshape(-1 if b.ndim > 1 else ()) for x in bias)
        exact = np.asarray(a @ b + added)
        if self.form.result.is_int:
            wrapped = exact.astype(np.int64).astype(np.int32)
            return [Verdict(wrapped, wrapped != actual)]
        # The cube adds in float32, in an order of its own, and then rounds to the result's type.
        summing = (4 + a.shape[-1] ** 0.5) * 2.0**-24 * (np.abs(a) @ np.abs(b) + np.abs(added))
        (relative, least), expected = SPACING[self.form.result], exact.astype(actual.dtype)
        allowed = summing + relative * np.abs(exact) + least
        wide = actual.astype(np.float64)
        is_close = (np.abs(wide - exact) <= allowed) & np.isfinite(exact)
        return [Verdict(expected, ~(is_close | (actual == expected) | (np.isnan(wide) & np.isnan(exact))))]


class Request(NamedTuple):
    product: Product
    batch: list[kernel.BatchAxis]
    output: Dims


def read(settings: Settings, sizes: Sizes, dtypes: Sequence[DType], fold: bool = True) -> Request:
    """NumPy's rules. With `fold`, matrices of A that all meet the same B are taken as one tall matrix."""
    a, b, *bias = sizes.inputs
    shapes = f"{sizes.shape(a)} and {sizes.shape(b)}"
    if not (a and b):
        raise TilingError("inputs", f"matmul takes no scalar, and the shapes are {shapes}; use mul")
    # A vector on the right is one row of a transposed B, which loads in one piece.
    trans_a, trans_b = (
        bool(settings.attrs["transA"]) and len(a) > 1,
        bool(settings.attrs["transB"]) or len(b) < 2,
    )
    (m, k), (other_k, n) = (
        (1, *dims)[-2:][:: -1 if flag else 1] for dims, flag in ((a, trans_a), (b, trans_b))
    )
    if not sizes.equate(k, other_k):
        reason = (
            f"A has K = {sizes.value(k):,} and B has K = {sizes.value(other_k):,}, for the shapes {shapes}"
        )
        raise TilingError("inputs", f"{reason}; an operand that lies transposed needs transA or transB")
    pairs = list(zip_longest(a[-3::-1], b[-3::-1], fillvalue=1))[::-1]
    if not all(1 in pair or sizes.equate(*pair) for pair in pairs):
        raise TilingError("inputs", f"the batch axes of {shapes} do not broadcast")
    batch = tuple(y if x == 1 else x for x, y in pairs)
    output = (*batch, *[m] * (len(a) > 1), *[n] * (len(b) > 1))
    form = _form(settings, dtypes, trans_a, trans_b)
    for dims in bias:
        if (
            len(dims) > len(output)
            or any(size != 1 for size in dims[:-1])
            or not sizes.equate((1, *dims)[-1], n)
        ):
            reason = (
                f"the cube adds one row of {sizes.value(n):,} to every row, not a bias of {sizes.shape(dims)}"
            )
            raise Unsupported("inputs[2]", f"{reason}; plan that as an add of its own")

    for size in (m, n, k, *batch):
        if not sizes.holds(size > 0):
            raise Unsupported(
                "inputs", f"the Matmul object takes no empty matrix, and the shapes are {shapes}"
            )
        if not sizes.holds(size <= INT32_MAX):
            raise Unsupported(
                "inputs", f"TCubeTiling holds sizes up to {INT32_MAX:,}, not {sizes.value(size):,}"
            )
    most = limits.ELEMENTS // product(batch)
    if not (sizes.holds(m * n <= most) and sizes.holds(product(batch) * m * n <= MOST_PRODUCTS // k)):
        raise Unsupported(
            "inputs", f"the product of {shapes} is above the limit of 2^48 results or 2^56 terms"
        )

    merged = [
        (product([y if x == 1 else x for x, y in run]), *moves)
        for moves, run in groupby(
            (pair for pair in pairs if pair != (1, 1)), lambda p: (p[0] != 1, p[1] != 1)
        )
    ]
    may_fold = fold and merged and merged[-1][1:] == (True, False) and not trans_a
    if may_fold and sizes.holds(merged[-1][0] * m <= INT32_MAX):
        m = merged.pop()[0] * m
    axes: list[kernel.BatchAxis] = []
    of_a: Size = 1
    of_b: Size = 1
    for size, moves_a, moves_b in reversed(merged):
        axes.insert(0, (size, of_a if moves_a else 0, of_b if moves_b else 0))
        of_a, of_b = of_a * size if moves_a else of_a, of_b * size if moves_b else of_b
    return Request(Product(form, m, n, k, product([axis[0] for axis in axes]), of_a, of_b), axes, output)


def _form(settings: Settings, dtypes: Sequence[DType], trans_a: bool, trans_b: bool) -> Form:
    (dtype, other, *bias), attrs, platform = dtypes, settings.attrs, settings.platform
    Memories.of(platform)
    if dtype != other:
        raise Unsupported(
            "inputs", f"A is {dtype} and B is {other}, and matmul takes one dtype; cast one of them"
        )
    check_dtype("matmul", dtype, list(RESULTS), "inputs")
    result = attrs["output_dtype"] or RESULTS[dtype][0]
    check_dtype(f"the result of {dtype} matrices", result, RESULTS[dtype], "attrs.output_dtype")
    for each in bias:
        what = f"on {platform.name}, the bias of {dtype} matrices"
        check_dtype(what, each, bias_types(dtype, platform.arch), "inputs[2]")
    for name, plain in (
        ("alpha", 1),
        ("beta", 1 if bias else attrs["beta"]),
        ("offset_x", 0),
        ("enable_hf32", 0),
    ):
        if attrs[name] != plain:
            reason = f"the kernel computes A B + bias and no more, so this must be {plain}, not {attrs[name]}"
            raise Unsupported(f"attrs.{name}", reason)
    return Form(dtype, result, bias[0] if bias else None, trans_a, trans_b)


def _write(host: Host) -> None:
    settings, m = host.settings, host.math
    if settings.tile or settings.buffering == 1:
        reason = "matmul chooses its own blocks and buffers; give a TCubeTiling of your own to `check`"
        raise TilingError("tile" if settings.tile else "buffering", reason)
    whole, batch, output = read(settings, host.sizes, host.dtypes)
    whole = Product(
        whole.form, *map(m.named, ("m", "n", "k", "batches", "matricesA", "matricesB"), whole[1:])
    )
    cores, platform = m.named("usableCores", m.minimum(CORES, CUBE_CORES)), settings.platform
    cut = choose(m, whole, platform, cores, Rates.of(platform, whole.form.dtype))
    # Each core has one piece of each result that falls to its group.
    groups = batch_groups(m, whole, cut)
    shares = (Share(turns, turns, 1) for turns in (ceil_div(whole.batches, groups), whole.batches // groups))
    split = Partition(cut.usedCoreNum, whole.batches % groups * (cut.usedCoreNum // groups), 1, *shares)
    values = cube_fields(whole, cut)
    for names, axis in zip(kernel.batch_names(len(batch)), batch, strict=True):
        values |= zip(names, axis, strict=True)
    host.outputs.append((output, whole.form.result))
    host.candidates.append(Candidate(CubeVariant(whole.form, len(batch), settings.platform), split, values))


OPERATOR = Operator(
    "matmul",
    "a @ b + bias, on the cube unit",
    traced(_write),
    tuple(RESULTS),
    inputs=(2, 3),
    attrs=(
        flag_attr("transA", "A lies as [K, M]", 0, "trans_a", "transpose_a", "transpose_x1", "adj_x1"),
        flag_attr("transB", "B lies as [N, K]", 0, "trans_b", "transpose_b", "transpose_x2", "adj_x2"),
        dtype_attr(
            "output_dtype", "the inputs' by default, and int32 for int8; float32 keeps the sums as they are"
        ),
        number_attr("alpha", "Gemm's factor of the product; only 1", 1),
        number_attr("beta", "Gemm's factor of the bias; only 1", 1),
        integer_attr("offset_x", "the vendor's offset of int8 inputs; only 0", 0),
        flag_attr("enable_hf32", "the vendor's shorter float32; only 0", 0),
        integer_attr("opImplMode", "the vendor's hint, which is ignored", 1),
    ),
    aliases=("Gemm", "MatMulV2", "MatMulV3", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"),
    is_tuned=True,
)
