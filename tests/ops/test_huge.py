"""Tensors too large to simulate: the first and last turn of each loop must keep within a copy's fields."""

import pytest

import tiling
from tiling.kernel import hardware
from tiling.kernel import program as ir
from tiling.kernel.expr import CORE, CORES, evaluator
from tiling.structs.layout import int_range


def edge_copies(block, scope):
    """Runs the scalar code alone, and yields each copy when `scope` is ready for it."""
    for step in block:
        match step:
            case ir.Let(name, value, ctype):
                scope[name] = evaluator(value)(scope)
                assert int_range(ctype) is None or int(scope[name]) in int_range(ctype), step
            case ir.GetValue(name):
                scope[name] = -1
            case ir.Stage(_, body):
                yield from edge_copies(body, scope)
            case ir.If(condition, then, otherwise):
                yield from edge_copies(then if evaluator(condition)(scope) else otherwise, scope)
            case ir.For(name, count, body):
                turns = range(evaluator(count)(scope))
                copies = any(isinstance(inner, ir.Copy) for inner in ir.walk(body))
                for scope[name] in sorted({*turns[:1], *turns[-1:]}) if copies else turns[:16]:
                    yield from edge_copies(body, scope)
            case ir.Copy():
                yield step


def check_copies(plan):
    program, limits = plan.variant.program, hardware.copy_limits(plan.platform, padded=True)
    fields, stores = plan.struct.unpack(plan.tiling_data), False
    for core in {0, plan.block_dim - 1}:
        scope = {"tiling": fields, CORE.args[0]: core, CORES.args[0]: plan.block_dim}
        for copy in edge_copies(sum(program.phases, ()), scope):
            gm = copy.src if copy.loads else copy.dst
            part, start, count, rows, gap = (
                evaluator(value)(scope) for value in (gm.part, gm.offset, copy.count, copy.rows, copy.gm_gap)
            )
            size, specs = gm.dtype.itemsize, plan.inputs if gm.base.role == "input" else plan.outputs
            nbytes = (
                plan.variant.workspace_size(plan)
                if gm.base.role == "workspace"
                else specs[gm.base.index + part].nbytes
            )
            assert 0 <= rows <= hardware.MAX_ROWS
            assert 0 <= rows * count * size <= plan.platform.ub_bytes
            assert rows < 2 or 0 <= gap * size <= limits.gm_gap_bytes
            assert not rows * count or 0 <= start <= nbytes // size - rows * count - (rows - 1) * gap
            stores |= gm.base.role == "output"
    assert stores


def requests(shape):
    x, rank = {"shape": shape, "dtype": "float32"}, len(shape)
    yield "transpose", [x], {}
    yield "fused", [x], {"expr": f"relu(transpose(x0, {[*range(1, rank), 0]}))"}
    yield "dropout", [x], {"training_mode": 1, "mask": 1}
    yield "random_uniform_like", [x], {}
    for axis, length in enumerate(shape):
        parts = [x | {"shape": [*shape[:axis], n, *shape[axis + 1 :]]} for n in (length - 1, 1)]
        yield "concat", parts, {"axis": axis}
        yield "split", [x], {"axis": axis, "split": [1, length - 1]}
        yield "slice", [x], {"axes": [axis], "starts": [-1], "ends": [0], "steps": [-2]}
        yield "gather", [x, {"shape": [length // 2], "dtype": "int64"}], {"axis": axis}
        yield "reduce_sum", [x], {"axes": [axis]}
        yield "softmax", [x], {"axis": axis}
        if length < 2**30:
            yield "topk", [x], {"axis": axis, "k": 2}


@pytest.mark.parametrize(
    ("shape", "platform"),
    [
        ([2**48], "Ascend910B2"),
        ([5, 2**33 + 1], "Ascend910B2"),
        ([2**24, 2**24], "Ascend910B2"),
        ([2**32 + 1, 70, 3], "Ascend910B2"),
        ([3, 2**41 + 1], "ascend950"),
        ([9, 2**31 + 1, 3], {"cores": 3, "ub_bytes": 4096}),
    ],
    ids=str,
)
def test_no_field_of_a_copy_overflows(shape, platform):
    for op, inputs, attrs in requests(shape):
        plan = tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform)
        assert plan.findings == []
        check_copies(plan)
