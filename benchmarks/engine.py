"""Planning against bare arithmetic, and simulation against NumPy."""

import subprocess
import sys
from functools import partial

import numpy as np

import tiling
from benchmarks.measure import fresh, peak_bytes, time_ratio

CUSTOM = {"ub_bytes_per_element": 12}
ELEMENTS = 2**24


def bare(n, cores=48, ub=196_352, size=4):
    """The vendor's arithmetic for complex64 `Real` on several cores, and nothing else."""
    unit = 128 // size
    tile = (ub - 256) // 4 // 2 // 128 * unit
    blocks = -(-n // unit)
    used = 1 if n <= tile else min(cores, blocks)
    each, big_cores = divmod(blocks, used)
    small, big = each * unit, (each + 1) * unit if big_cores else 0
    small_loops, big_loops = -(-small // tile), -(-big // tile)
    return {
        "totalUsedCoreNum": used,
        "tailBlockNum": big_cores,
        "ubPartDataNum": tile,
        "smallCoreDataNum": small,
        "smallCoreLoopNum": small_loops,
        "smallCoreTailDataNum": small - (small_loops - 1) * tile,
        "bigCoreDataNum": big,
        "bigCoreLoopNum": big_loops,
        "bigCoreTailDataNum": big - (big_loops - 1) * tile if big else 0,
        "tilingKey": 2,
        "useNonInplace": 0,
    }


def all_bare(sizes):
    for size in sizes:
        bare(size)


def one_by_one(op, dtype):
    def run(sizes):
        for size in sizes:
            _ = tiling.plan(op, shape=[size], dtype=dtype, platform="Ascend910B2").fields

    return time_ratio(run, all_bare, partial(fresh, 20_000))


def new_shapes(op, by_inputs, *others, **attrs):
    """`others` are further inputs, each the last so many axes of the first."""

    def run(sizes):
        for size in sizes:
            shape = [size % 4093 + 2, size // 4093 + 2]
            if by_inputs:
                inputs = [{"shape": shape[-rank:], "dtype": "float16"} for rank in (2, *others)]
                _ = tiling.plan(op, inputs=inputs, attrs=attrs).fields
            else:
                _ = tiling.plan(op, shape=shape, dtype="float16", attrs=attrs).fields

    return time_ratio(run, all_bare, partial(fresh, 3_000))


def new_products():
    def run(sizes):
        for size in sizes:
            m, n, k = size % 4093 + 2, size // 4093 + 2, size % 1021 + 2
            inputs = [{"shape": shape, "dtype": "float16"} for shape in ([m, k], [k, n])]
            _ = tiling.plan("matmul", inputs=inputs).fields

    return time_ratio(run, all_bare, partial(fresh, 1_000))


def at_once(op, dtype, attrs=None):
    def both_forms():
        sizes = fresh(100_000)
        return sizes, np.array(sizes)

    return 1 / time_ratio(
        lambda sizes: tiling.plan_many(op, sizes[1], dtype, attrs=attrs),
        lambda sizes: all_bare(sizes[0]),
        both_forms,
    )


def simulation(memory):
    x, y = np.ones(ELEMENTS, np.float32), np.ones(ELEMENTS, np.float32)
    run = partial(tiling.simulate, tiling.plan("add", inputs=[x, y]), [x, y], compare=False)
    if memory:
        return (peak_bytes(run) + 2 * x.nbytes) / (3 * x.nbytes)
    return time_ratio(lambda _: run(), lambda _: x + x)


def compiled_simulation():
    x, y = np.ones(ELEMENTS, np.float32), np.ones(ELEMENTS, np.float32)
    run = partial(tiling.simulate, tiling.plan("add", inputs=[x, y]), [x, y], compare=False)
    return time_ratio(lambda _: run(engine="cpp"), lambda _: run(), rounds=3)


def compiled_memory():
    """In a process of its own, since the system keeps only a process's peak."""
    script = f"""
import numpy as np, tiling
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
x, y = np.ones({ELEMENTS}, "float32"), np.ones({ELEMENTS}, "float32")
tiling.simulate(tiling.plan("add", inputs=[x, y]), [x, y], compare=False, engine="cpp")
print(getrusage(RUSAGE_SELF).ru_maxrss + getrusage(RUSAGE_CHILDREN).ru_maxrss)"""
    return int(subprocess.check_output([sys.executable, "-c", script])) * 1024 / (3 * 4 * ELEMENTS)


def softmax_simulation():
    x = np.random.default_rng(0).random((4096, 1024), np.float32)
    plan = tiling.plan("softmax", inputs=[x])

    def softmax(_):
        powers = np.exp(x - x.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)

    return time_ratio(lambda _: tiling.simulate(plan, [x], compare=False), softmax)


ROWS = [
    ('`plan("real").fields`, time over bare arithmetic', partial(one_by_one, "real", "complex64"), "<=", 8),
    ('`plan("add").fields`, the same', partial(one_by_one, "add", "float16"), "<=", 12),
    ("A new shape of softmax, the same", partial(new_shapes, "softmax", False), "<=", 60),
    ("A new shape of softmax by `inputs`, the same", partial(new_shapes, "softmax", True), "<=", 60),
    ("A new shape of a row sum, the same", partial(new_shapes, "reduce_sum", True, axes=[1]), "<=", 60),
    ("A new shape of a transpose, the same", partial(new_shapes, "transpose", True), "<=", 60),
    ("A new shape of a bias add, the same", partial(new_shapes, "add", True, 1), "<=", 60),
    ("A new shape of a matrix product, the same", new_products, "<=", 150),
    ('`plan_many("real")`, speed-up over bare arithmetic', partial(at_once, "real", "complex64"), ">=", 6),
    ('`plan_many("custom")`, the same', partial(at_once, "custom", "float16", CUSTOM), ">=", 6),
    ('`plan_many("add")`, the same', partial(at_once, "add", "float16"), ">=", 6),
    ("`simulate` of a 2^24 float32 add, time over `x + x`", partial(simulation, False), "<=", 15),
    ("The same, peak memory over the three tensors'", partial(simulation, True), "<=", 3),
    ("That add on the C++ engine, cached, time over the NumPy engine's", compiled_simulation, "<=", 12),
    ("That add on the C++ engine, peak memory of both processes over the tensors'", compiled_memory, "<=", 4),
    ("`simulate` of a float32 [4096, 1024] softmax, time over NumPy's", softmax_simulation, "<=", 20),
]
