"""What the two printers say for a matrix product: the vendor's `Matmul` object, or a plain C routine."""

from collections.abc import Sequence

from tiling.codegen.names import tag
from tiling.codegen.vectors import Routine
from tiling.kernel import program as ir

TASK_TYPE = "KERNEL_TYPE_AIC_ONLY"
OBJECT, TILING = "matmul_", "cubeTiling_"


def matmul_of(program: ir.Program) -> ir.MatMul | None:
    return next((each for each in program.statements() if isinstance(each, ir.MatMul)), None)


def object_members(call: ir.MatMul) -> list[str]:
    def described(name: str, ref: ir.Ref, is_transposed: bool = False) -> str:
        parameters = f"TPosition::GM, CubeFormat::ND, {ref.dtype.ctype}{', true' * is_transposed}"
        return f"using {name} = MatmulType<{parameters}>;"

    # Without a bias its type is still checked against the others, and that of the sums always passes.
    sums = "int32_t" if call.a.dtype.is_int else "float"
    bias = call.bias.dtype.ctype if call.bias else sums
    return [
        described("AType", call.a, call.trans_a),
        described("BType", call.b, call.trans_b),
        described("CType", call.c),
        f"using BiasType = MatmulType<TPosition::GM, CubeFormat::ND, {bias}>;",
        f"Matmul<AType, BType, CType, BiasType, MATMUL_CONFIG> {OBJECT};",
        f"TCubeTiling {TILING};",
    ]


OBJECT_INIT = [
    f"CopyCubeTiling({TILING}, tiling);",
    f"REGIST_MATMUL_OBJ(pipe, GetSysWorkSpacePtr(), {OBJECT}, &{TILING});",
]


def object_calls(call: ir.MatMul, extent: str, addresses: Sequence[str]) -> list[str]:
    """`addresses` are those of C, A, B and any bias."""
    c, a, b, *bias = addresses
    return [
        f"{OBJECT}.SetTail({extent});",
        f"{OBJECT}.SetTensorA({a}{', true' * call.trans_a});",
        f"{OBJECT}.SetTensorB({b}{', true' * call.trans_b});",
        *(f"{OBJECT}.SetBias({each});" for each in bias),
        f"{OBJECT}.IterateAll({c});",
        f"{OBJECT}.End();",
    ]


def matmul_routine(call: ir.MatMul) -> Routine:
    """For one piece. It sums in double, and rounds once to the type of L0C and once to that of the result."""
    a, c = tag(call.a.dtype), tag(call.c.dtype)
    total = "int64_t" if call.a.dtype.is_int else "double"
    left = "at * m + row" if call.trans_a else "row * k + at"
    right = "column * k + at" if call.trans_b else "at * n + column"
    bias = [tag(ref.dtype) for ref in [call.bias] if ref]
    name = "_".join(["MatMul", "NT"[call.trans_a] + "NT"[call.trans_b], a, *bias, c])
    pointers = [
        "unsigned char *c",
        *(f"const unsigned char *{each}" for each in ("a", "b", *["bias"] * len(bias))),
    ]
    sizes = [f"int64_t {each}" for each in ("rows", "columns", "m", "n", "k")]
    body = (
        *["(void)m;"] * (not call.trans_a),
        "for (int64_t row = 0; row < rows; ++row) {",
        "    for (int64_t column = 0; column < columns; ++column) {",
        f"        {total} sum = 0;",
        "        for (int64_t at = 0; at < k; ++at) {",
        f"            sum += ({total})Load_{a}(a, {left}) * Load_{a}(b, {right});",
        "        }",
        *(f"        sum += Load_{each}(bias, column);" for each in bias),
        f"        Store_{c}(c, row * n + column, {'sum' if call.a.dtype.is_int else '(float)sum'});",
        "    }",
        "}",
    )
    return Routine(name, ", ".join([*pointers, *sizes]), body)
