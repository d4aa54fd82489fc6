"""The kernel of a product: each core finds its piece, and hands it to the vendor's `Matmul` object."""

from functools import lru_cache

from platform_profiles import Platform
from tiling.core.integers import Number, ceil_div
from tiling.cube.product import Form
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Scalar, field, minimum
from tiling.kernel.program import MatMul, Program
from tiling.structs.cube import CUBE_TILING
from tiling.structs.layout import Field, Struct

# Along an axis of the batch: its size, and how many matrices of A and of B a step moves on. 0 broadcasts.
BatchAxis = tuple[Number, Number, Number]


def batch_names(batch_axes: int) -> list[tuple[str, str, str]]:
    """The fields that follow `TCubeTiling` in the struct of a batched product. Axis 0 is the outermost."""
    return [(f"batchSize{i}", f"batchStrideA{i}", f"batchStrideB{i}") for i in range(batch_axes)]


@lru_cache(maxsize=256)
def program(form: Form, batch_axes: int, platform: Platform) -> Program:
    k = Builder(platform)
    a, b = k.tensor("a", "input", form.dtype), k.tensor("b", "input", form.dtype)
    bias = k.tensor("bias", "input", form.bias) if form.bias else None
    c = k.tensor("c", "output", form.result)
    k.tensor("workspace", "workspace", form.result)  # the object needs the framework's part

    m, n, ka, kb = (k.let(name.lower(), field(name)) for name in ("M", "N", "Ka", "Kb"))
    height, width = field("singleCoreM"), field("singleCoreN")
    down = k.let("piecesDown", ceil_div(m, height))
    pieces = k.let("pieces", down * ceil_div(n, width))
    piece = k.let("piece", CORE % pieces) if batch_axes else CORE
    row, column = k.let("row", piece % down * height), k.let("column", piece // down * width)
    rows, columns = k.let("rows", minimum(height, m - row)), k.let("columns", minimum(width, n - column))

    def multiply(in_a: Scalar, in_b: Scalar, in_c: Scalar) -> None:
        left = a[in_a * m * ka + (row if form.trans_a else row * ka)]
        right = b[in_b * n * kb + (column * kb if form.trans_b else column)]
        result = c[(in_c * m + row) * n + column]
        added = bias[column] if bias else None
        k.emit(MatMul(result, left, right, added, rows, columns, form.trans_a, form.trans_b))

    if not batch_axes:
        with k.when(columns > 0):
            multiply(0, 0, 0)
        return k.program("MatMul", CUBE_TILING)

    axes = [tuple(map(field, names)) for names in batch_names(batch_axes)]
    batches: Scalar = 1
    for size, _, _ in axes:
        batches *= size
    groups, group = k.let("groups", field("usedCoreNum") // pieces), k.let("group", CORE // pieces)
    with k.when(group < groups), k.loop("turn", ceil_div(batches - group, groups)) as turn:
        rest: Scalar = (batch := k.let("batch", group + turn * groups))
        in_a: Scalar = 0
        in_b: Scalar = 0
        for size, stride_a, stride_b in axes[:0:-1]:
            in_a, in_b, rest = in_a + rest % size * stride_a, in_b + rest % size * stride_b, rest // size
        multiply(k.let("inA", in_a + rest * axes[0][1]), k.let("inB", in_b + rest * axes[0][2]), batch)
    own = (Field(name, "int64_t") for names in batch_names(batch_axes) for name in names)
    return k.program("BatchMatMul", Struct("BatchMatMulTilingData", (*CUBE_TILING.fields, *own)))
